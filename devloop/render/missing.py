"""A path that cannot be read, with the name that was probably meant."""

import os
from pathlib import Path

from devloop.diagnostics import Diagnostic, Span, nearest, relative
from devloop.watch.state import State


def nearest_path(path: Path) -> Path | None:
    """An existing path that differs by a slip in one name, or by one `../` too many or too few."""
    missing = path
    while not os.path.isdir(missing.parent):
        missing = missing.parent
    rest = path.relative_to(missing)
    try:
        names = os.listdir(missing.parent)
    except OSError:
        return None
    similar = nearest(missing.name, names)
    moved = [missing.parent.parent, *(missing.parent / name for name in sorted(names)[:200])]
    options = [missing.parent / similar / rest] if similar else []
    options += [folder / missing.name / rest for folder in moved]
    return next((option for option in options if os.path.exists(option)), None)


def unreadable(path: Path, state: State, span: Span | None, base: Path | None = None) -> Diagnostic:
    """A suggestion is written relative to `base`, as the user would write it there."""
    name = relative(path)
    if state.kind == "folder":
        fix = "name the files in it one by one, or use kustomize() for a kustomization"
        return Diagnostic("file-unreadable", f"{name} is a folder, not a file", span, help=fix)
    if state.kind == "unreadable":
        message = f"{name} cannot be read: {state.digest.partition(' (')[0]}"
        return Diagnostic("file-unreadable", message, span, help="check the file's type and rights")
    fix = "create it, or correct the path"
    if os.path.islink(path):
        fix = f"it is a link to {os.readlink(path)}, which is missing; restore that or the link"
    elif any(sign in path.name for sign in "*?"):
        fix = "patterns are not expanded here: list each file"
    elif guess := nearest_path(path):
        fix = f"did you mean `{os.path.relpath(guess, base) if base else relative(guess)}`?"
    return Diagnostic("file-missing", f"{name} does not exist", span, help=fix)
