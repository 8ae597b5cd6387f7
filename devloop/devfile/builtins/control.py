"""Loading other files, and ending a load."""

import sys
from typing import Any, NoReturn

from devloop.devfile.builtin import builtin, context, refuse
from devloop.devfile.context import Exit
from devloop.devfile.dialect.text import to_repr, to_str
from devloop.devfile.extensions import PUBLIC_REPO, DeclaredExtensions, load_extension
from devloop.devfile.modules import LOADED_NAMES, run_module
from devloop.diagnostics import Diagnostic, Problem, listing, nearest


@builtin
def fail(msg: object) -> NoReturn:
    """End the load with an error."""
    raise Problem(Diagnostic("devfile-failed", to_str(msg), help="the Devfile called fail() here"))


@builtin
def warn(msg: object) -> None:
    """Show a warning and go on."""
    current, fix = context(), "the Devfile called warn() here"
    current.notes.append(
        Diagnostic("devfile-warning", to_str(msg), current.site().span(), help=fix)
    )


@builtin
def exit(code: object = None) -> NoReturn:
    """End the load here, successfully whatever `code` is. What was declared so far stands."""
    if code is not None:
        context().log(to_repr(code))
    raise Exit


@builtin
def load_dynamic(path: str) -> dict[str, Any]:
    """Run a file or an `ext://` extension, once in a load, and return the names that it defines."""
    current = context()
    if path.startswith("ext://"):
        return load_extension(current, path.removeprefix("ext://"))
    return dict(run_module(current, current.path(path)))


@builtin
def include(path: str) -> None:
    """Run another file, once in a load."""
    load_dynamic(path)


@builtin
def load(path: str, /, *names: str, **aliases: str) -> None:
    """Run a file or an `ext://` extension, and bind some of its names here."""
    caller, exports = sys._getframe(2).f_globals, load_dynamic(path)
    public = [name for name in exports if not name.startswith("_")]
    for position, (alias, name) in enumerate(
        [*zip(names, names, strict=True), *aliases.items()], 1
    ):
        if name not in public:
            refuse(alias, *_not_exported(path, str(name), public), position)
        caller[alias] = exports[name]
        caller.get(LOADED_NAMES, set()).add(alias)


def _not_exported(path: str, name: str, public: list[str]) -> tuple[str, str]:
    guess = nearest(name, public)
    fix = f"did you mean `{guess}`?" if guess else f"it defines {listing(public, 12)}"
    if name.startswith("_"):
        fix = "names with leading underscores are not exported"
    elif (
        path.startswith("ext://")
        and path[len("ext://") :] in context().state(DeclaredExtensions).bundled
    ):
        path = f"devloop's own {path}"
        redirect = f'v1alpha1.extension_repo("default", url="{PUBLIC_REPO}")'
        fix += f" (for Tilt's version, first call {redirect})"
    return f"{path} does not export `{name}`", fix
