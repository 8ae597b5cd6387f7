"""What an extension may use besides the builtins. Like them, it is public and stable."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NoReturn

from devloop.devfile.builtin import as_list, builtin, context, refuse
from devloop.devfile.builtins.system import os
from devloop.diagnostics import Diagnostic, Problem, Span, listing, nearest
from devloop.manifests import comments
from devloop.manifests.comments import Commented
from devloop.manifests.masking import secrets
from devloop.manifests.reader import YamlError
from devloop.manifests.syntax import explain_syntax

__all__ = [
    "Commented",
    "Problem",
    "Span",
    "as_list",
    "builtin",
    "commented_values",
    "hide",
    "hide_settings",
    "listing",
    "nearest",
    "refuse",
    "reject",
    "setenv",
]


def reject(message: str, help: str, span: Span | None = None) -> NoReturn:
    """End the load with an error about a value or a file. The Devfile's call is cited as well."""
    raise Problem(Diagnostic("extension-input", message, span, help=help))


def setenv(name: str, value: str) -> None:
    """As `os.putenv`, but for this load and its commands only: the next load starts without it."""
    context().shadow(name)
    os.putenv(name, value)


def hide(values: Iterable[str] | Mapping[str, str]) -> None:
    """Mask these values in all later diagnostics and logs. A mapping is the entries of a Secret."""
    if isinstance(values, Mapping):
        secrets.learn_entries(values.items())
    else:
        secrets.learn(values)


def hide_settings(settings: Mapping[str, str]) -> None:
    """Mask those values that their name or their shape marks as secret, and leave the rest."""
    secrets.learn_settings(settings.items())


def commented_values(path: Path, text: str) -> list[Commented]:
    """The scalars and lists of a YAML text that carry a comment."""
    try:
        return list(comments.commented_values(text))
    except YamlError as error:
        raise Problem(explain_syntax(error, path, text)) from None
