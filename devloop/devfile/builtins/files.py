"""Reading and watching files."""

import os
from collections.abc import Sequence

from devloop.devfile.blob import Blob
from devloop.devfile.builtin import as_list, builtin, context
from devloop.model.ignore_rules import rules_of
from devloop.render.scan.tree import yaml_file
from devloop.watch.inputs import files_under

PathLike = str | os.PathLike[str]


@builtin
def blob(input: str) -> Blob:
    """Text, for the builtins that would take a string for a path."""
    return Blob(context(), input.encode(errors="surrogateescape"), "blob")


@builtin
def read_file(paths: PathLike, default: str | None = None) -> Blob:
    """The file's content, or `default` if it is missing. A change reloads the Devfile."""
    current = context()
    path = current.path(paths)
    if default is not None and current.read(path) is None:
        return Blob(current, default.encode(), str(path))
    current.require(path)
    return Blob(current, yaml_file(path, current.inputs.add(path)), str(path))


@builtin
def watch_file(paths: PathLike) -> None:
    """Reload the Devfile when this file, or anything in this folder, changes."""
    current = context()
    current.inputs.add_tree(current.path(paths), current.unwatched)


@builtin
def listdir(dir: PathLike, recursive: bool = False) -> list[str]:
    """The absolute paths of the files in a folder. A new or removed one reloads the Devfile."""
    current = context()
    root = current.path(dir)

    (current.inputs.add_tree if recursive else current.inputs.add_listing)(root, current.unwatched)
    found = files_under(root, lambda _, is_folder: is_folder and not recursive)
    return [str(path) for path in found]


@builtin
def watch_settings(ignore: str | Sequence[str] = ()) -> None:
    """Changes to these paths, in .dockerignore syntax, trigger nothing."""
    current = context()
    span = current.site().argument("ignore", 0)
    current.ignores.append(rules_of(current.folder, as_list(ignore), span))
