"""devloop tilt: one kustomize() call for a Tiltfile, answered as JSON."""

import json
import keyword
from pathlib import Path
from typing import Any

from devloop.cli.invocation import Invocation, UsageError
from devloop.devfile.builtins.yaml_sources import kustomize
from devloop.devfile.context import Context, active
from devloop.devfile.dialect.text import to_repr
from devloop.devfile.errors import explain_exception
from devloop.devfile.session import Session
from devloop.diagnostics import Diagnostic, Problem, merged
from devloop.manifests.masking import secrets
from devloop.manifests.objects import join
from devloop.model.settings import Settings
from devloop.view.diagnostic_text import diagnostic_lines
from devloop.view.lines import plain

_DEFAULTS: dict[str, Any] = {"flags": [], "fallback": True}


def run(invocation: Invocation) -> int:
    folder, cache = Path.cwd(), not invocation.arguments.no_cache
    settings = Settings(folder / "Tiltfile", offline=invocation.offline, cache=cache)
    context = Context(Session(settings, lambda event: None), [folder])
    # The call is written out and run, so that diagnostics can underline its arguments.
    name = str(folder / "(the Tiltfile's call)")
    source = context.code[name] = _written_out(invocation.arguments.call)
    active.set(context)
    yaml, found = "", []
    try:
        eval(compile(source, name, "eval"), {"kustomize": kustomize})
        yaml = join(context.sources[0].output().manifests)
    except Problem as problem:
        found.append(explain_exception(problem, context))
    found = merged([*found, *(note for s in context.sources for note in s.attempt.notes)])
    answer = {
        "yaml": yaml,
        "watch": _watch_list(context),
        "warnings": [_text(each) for each in found if each.severity != "error"],
        "errors": [_text(each) for each in found if each.severity == "error"],
    }
    print(json.dumps(answer), file=invocation.stdout, flush=True)
    return 0


def _written_out(call: str) -> str:
    try:
        arguments = json.loads(call)
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict) or not all(map(_is_name, arguments)):
        fix = """write them like '{"path": "app", "min_version": "5.1"}'"""
        raise UsageError(Diagnostic("usage", "the arguments are not a JSON object", help=fix))
    given = [to_repr(path)] if (path := arguments.pop("path", None)) is not None else []
    given += [f"{k}={to_repr(v)}" for k, v in arguments.items() if v != _DEFAULTS.get(k)]
    return f"kustomize({', '.join(given)})"


def _is_name(key: str) -> bool:
    return key.isidentifier() and not keyword.iskeyword(key)


def _watch_list(context: Context) -> list[str]:
    """Tilt watches all that is in a folder, so only those that count as a whole are listed."""
    paths: set[Path] = set()
    for inputs in (source.attempt.inputs for source in context.sources):
        paths.update(path for path, state in inputs.files.items() if state.kind != "folder")
        paths.update(inputs.trees)
    return sorted(map(str, paths))


def _text(diagnostic: Diagnostic) -> str:
    return "\n".join(map(plain, diagnostic_lines(secrets.mask_diagnostic(diagnostic))))
