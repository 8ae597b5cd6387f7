"""devloop setters: the `setters` extension, on the files themselves."""

import contextlib
import importlib
import os
from pathlib import Path
from typing import Any, NoReturn

from devloop.cli.invocation import Invocation, UsageError
from devloop.diagnostics import Diagnostic, Problem, count, listing, relative
from devloop.manifests.masking import HIDDEN, secrets
from devloop.manifests.scalars import spell
from devloop.process.files import rewrite_file
from devloop.render.missing import unreadable
from devloop.view.lines import Line
from devloop.watch.inputs import files_under, is_scratch
from devloop.watch.state import look

# Extensions are built on this package, so it cannot name them in an import statement.
extension = importlib.import_module("devloop.extensions.setters")


def run(invocation: Invocation) -> int:
    arguments = invocation.arguments
    if not arguments.marker.strip():
        _usage("the marker is empty", "give a word, such as kpt-set")
    root = Path(arguments.folder)
    files = _manifests(root)
    if arguments.action == "list":
        lines = _list(files, arguments.marker)
    else:
        changed = _filled(files, extension.Setters(_values(arguments.values), arguments.marker))
        objections = {path: _objection(path, root) for path in changed}
        invocation.report(filter(None, objections.values()))
        allowed = {path: data for path, data in changed.items() if not objections[path]}
        _write(allowed, files)
        lines = [[(f"changed {count(len(allowed), 'file')}", "bold")]]
        lines += [[(f"  {relative(path)}", "")] for path in allowed]
    invocation.result.print(lines)
    return 0


def _manifests(root: Path) -> dict[Path, bytes]:
    """By real path, so that a link stays a link and no file is changed twice."""

    def passed_over(path: Path, is_folder: bool) -> bool:
        if is_folder:
            return path.name.startswith(".") or path.name == "node_modules"
        is_yaml = path.suffix in (".yaml", ".yml") or path.name == "Kustomization"
        return not is_yaml or is_scratch(path) or not path.is_file()

    if not root.exists():
        _usage(f"{root} does not exist", "name a folder of manifests, or one file")
    files = {}
    for path in map(Path.resolve, files_under(root, passed_over) if root.is_dir() else [root]):
        if (state := look(path)).data is None:
            raise Problem(unreadable(path, state, None))
        files[path] = state.data
    return files


def _list(files: dict[Path, bytes], marker: str) -> list[Line]:
    places: dict[tuple[str, str], list[str]] = {}
    for path, data in files.items():
        marks = extension.marks_in(path, extension.decoded(data)[0], marker)
        known = extension.marks.whole_values(marks)
        for mark in marks:
            for pair in _shown_values(mark, known).items():
                places.setdefault(pair, []).append(f"{relative(path)}:{mark.span.line}")
    if not places:
        return [[(f"no field is marked with `# {marker}:`", "")]]
    rows = [("NAME", "VALUE", "WHERE"), *((*k, ", ".join(places[k])) for k in sorted(places))]
    names, values = (max(len(row[column]) for row in rows) + 2 for column in (0, 1))
    return [[(n.ljust(names), "bold"), (v.ljust(values), ""), (at, "dim")] for n, v, at in rows]


def _shown_values(mark: Any, known: dict[str, str]) -> dict[str, str]:
    shown = secrets.mask_diagnostic(Diagnostic("usage", "", mark.span, help="")).span
    if shown and HIDDEN in shown.text:
        return dict.fromkeys(mark.names, HIDDEN)
    if isinstance(items := mark.field.value, list):
        return dict.fromkeys(mark.names, f"[{', '.join(map(spell, items))}]")
    parts = mark.parts(known) or dict.fromkeys(mark.names, "(does not fit its pattern)")
    return {name: value.replace("\n", "\\n") for name, value in parts.items()}


def _filled(files: dict[Path, bytes], setters: Any) -> dict[Path, bytes]:
    """Nothing is written until every file has been filled in without a fault."""
    changed = {}
    for path, data in files.items():
        text, order_mark, encoding = extension.decoded(data)
        if (filled := setters(path, text)) != text:
            changed[path] = order_mark + filled.encode(encoding, "surrogateescape")
    setters.finish()
    return changed


def _objection(real: Path, root: Path) -> Diagnostic | None:
    if not real.is_relative_to(root.resolve()):
        reason = f"it lies outside {root}, where only a link to it is"
        fix = "to change it too, name it or its own folder"
    # The mode counts for root as well, who may write to anything.
    elif not real.stat().st_mode & 0o222 or not os.access(real, os.W_OK):
        reason, fix = "it is read-only", "to change it too, make it writable and run this again"
    else:
        return None
    return Diagnostic("file-left-alone", f"{relative(real)} was not changed: {reason}", help=fix)


def _write(new: dict[Path, bytes], old: dict[Path, bytes]) -> None:
    """All or nothing, also on Ctrl-C."""
    begun: list[Path] = []
    try:
        for path, data in new.items():
            begun.append(path)
            rewrite_file(path, data)
    except BaseException as error:
        damaged = [relative(path) for path in begun if not _restore(path, old[path])]
        if not isinstance(error, OSError):
            raise
        result = f"{listing(damaged)} could not be restored" if damaged else "no file was changed"
        message = f"{relative(begun[-1])} cannot be written ({error.strerror}), and {result}"
        fix = "check the file's rights and the disk"
        raise Problem(Diagnostic("output-refused", message, help=fix)) from None


def _restore(path: Path, data: bytes) -> bool:
    with contextlib.suppress(OSError):
        rewrite_file(path, data)
    return look(path).data == data


def _values(pairs: list[str]) -> dict[str, str]:
    for number, pair in enumerate(pairs, 1):
        if pair.find("=") < 1:
            _usage(f"value {number} is not NAME=VALUE", "write it like tag=1.2 or 'args=[a, b]'")
    return dict(pair.split("=", 1) for pair in pairs)


def _usage(message: str, fix: str) -> NoReturn:
    raise UsageError(Diagnostic("usage", message, help=fix))
