"""Running a Devfile, and the files that it loads, each in its own dialect."""

import builtins
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from devloop.devfile import dialect
from devloop.devfile.context import Context
from devloop.diagnostics import Diagnostic, Problem, relative
from devloop.manifests.reader import YamlError, decode
from devloop.manifests.syntax import explain_syntax
from devloop.model.ignore_rules import rules_in_file
from devloop.render.missing import unreadable

# In a module's globals: the names that it took from others, and so does not pass on.
LOADED_NAMES = "__loaded__"


@dataclass
class Modules:
    # The names in scope in every file.
    api: Mapping[str, Any] = field(default_factory=dict)
    # None while the file is still running.
    exports: dict[Path, dict[str, Any] | None] = field(default_factory=dict)


def run_main(context: Context, api: Mapping[str, Any]) -> None:
    context.state(Modules).api = api
    devfile = context.session.settings.devfile
    tiltignore = devfile.with_name(".tiltignore")
    data = context.inputs.add(tiltignore).data or b""
    context.ignores.append(rules_in_file(tiltignore, data, devfile.parent, confined=False))
    run_module(context, devfile)


def run_module(context: Context, path: Path) -> dict[str, Any]:
    """Each file runs once in a load. Returns the names that it defines."""
    exports = context.state(Modules).exports
    if path in exports:
        if (found := exports[path]) is not None:
            return found
        ring = [*(p for p, done in exports.items() if done is None), path]
        message = "these files load each other: " + " → ".join(map(relative, ring))
        raise Problem(
            Diagnostic("load-failed", message, help="move what they share to a third file")
        )

    state = context.inputs.add(path)
    if state.data is None:
        raise Problem(unreadable(path, state, None, context.folder))
    try:
        source = context.code[str(path)] = decode(state.data)
    except YamlError as error:
        fault = explain_syntax(error, path, state.data.decode(errors="replace"))
        raise SyntaxError(
            f"{error.problem}: {fault.help}", (str(path), error.line, 1, "")
        ) from None
    is_python = path.suffix == ".py"
    code = dialect.compile_module(source, str(path), is_python)
    scope = {**vars(builtins), **context.state(Modules).api, **dialect.names(is_python)}
    name = "__main__" if not exports else os.path.splitext(path.name)[0]
    namespace = {
        "__builtins__": scope,
        "__file__": str(path),
        "__name__": name,
        LOADED_NAMES: set(),
    }

    exports[path] = None
    context.folders.append(path.parent)
    was_inside, context.in_builtin = context.in_builtin, False
    try:
        exec(code, namespace)
    except BaseException:
        del exports[path]
        raise
    finally:
        context.in_builtin = was_inside
        context.folders.pop()
    taken = namespace[LOADED_NAMES]
    assert isinstance(taken, set)
    defined = {k: v for k, v in namespace.items() if not k.startswith("__") and k not in taken}
    exports[path] = defined
    return defined
