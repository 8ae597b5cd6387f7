"""Finding `ext://NAME`: in a declared repository, among ours, or in Tilt's public one."""

import importlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from devloop.devfile.context import Context
from devloop.devfile.modules import run_module
from devloop.diagnostics import Diagnostic, Problem, nearest
from devloop.model.events import Downloading
from devloop.process.files import cache_folder
from devloop.render.scan.remote import Repository, Unreachable, clone, home_of, last_copy

PUBLIC_REPO = "https://github.com/tilt-dev/tilt-extensions"
_ENTRY_FILES = ("Devfile.py", "Tiltfile")


@dataclass(frozen=True)
class ExtensionRepo:
    url: str
    ref: str = ""
    load_host: str = ""
    subpath: str = ""
    # Whether a file:// URL names a working folder to read in place, as it does in Tilt.
    in_place: bool = True


@dataclass(frozen=True)
class Extension:
    repo: str
    path: str
    # Stands among the load's notes until something loads the extension.
    reminder: Diagnostic


@dataclass
class DeclaredExtensions:
    repos: dict[str, ExtensionRepo] = field(default_factory=dict)
    extensions: dict[str, Extension] = field(default_factory=dict)
    # The names that one of ours has answered.
    bundled: set[str] = field(default_factory=set)


def load_extension(context: Context, name: str) -> dict[str, Any]:
    """The names that the extension defines."""
    if {"", ".", ".."} & set((name := name.rstrip("/")).split("/")):
        _fail(context, f"`ext://{name}` names no extension", 'write it like "ext://namespace"')
    declared = context.state(DeclaredExtensions)
    repo, path = _declared_place(context, declared, name)
    default = declared.repos.get("default")
    if repo is None:
        entry = default and _entry(_root(context, default) / name)
        if not entry and name in bundled_names():
            declared.bundled.add(name)
            return bundled(name)
        url = os.environ.get("DEVLOOP_EXTENSIONS_REPO") or PUBLIC_REPO
        repo = default or ExtensionRepo(url, in_place=False)
    root = _root(context, repo)
    # A clone made earlier may be older than the extension.
    entry = _entry(root / path) or _entry((root := _root(context, repo, again=True)) / path)
    if entry is None:
        context.inputs.add(root / path / "Tiltfile")
        known = [*bundled_names(), *(folder.name for folder in root.glob("*/"))]
        guess = nearest(path, known)
        fix = f"did you mean `ext://{guess}`?" if guess else f"it needs a file {path}/Tiltfile"
        _fail(context, f"there is no extension {name} in {_shown(repo.url)}", fix)
    return dict(run_module(context, entry))


def bundled_names() -> list[str]:
    folders = importlib.import_module("devloop.extensions").__path__
    return [file.parent.name for folder in folders for file in Path(folder).glob("*/__init__.py")]


def bundled(name: str) -> dict[str, Any]:
    module = importlib.import_module(f"devloop.extensions.{name}")
    return {member: getattr(module, member) for member in module.__all__}


def _declared_place(
    context: Context, declared: DeclaredExtensions, name: str
) -> tuple[ExtensionRepo | None, str]:
    if extension := declared.extensions.get(name.replace("/", "_")):
        if extension.reminder in context.notes:
            context.notes.remove(extension.reminder)
        if extension.repo not in declared.repos:
            message = f"ext://{name} is in the repository `{extension.repo}`, which is not declared"
            _fail(context, message, "call v1alpha1.extension_repo() with that name first")
        return declared.repos[extension.repo], extension.path.strip("/")
    for repo in declared.repos.values():
        if repo.load_host and name.startswith(repo.load_host + "/"):
            return repo, name.removeprefix(repo.load_host + "/")
    return None, name


def _entry(folder: Path) -> Path | None:
    return next((folder / name for name in _ENTRY_FILES if (folder / name).is_file()), None)


def _root(context: Context, repo: ExtensionRepo, again: bool = False) -> Path:
    is_local = repo.url.startswith(("file://", "/"))
    if is_local and repo.in_place and not repo.ref:
        return context.path(repo.url.removeprefix("file://")) / repo.subpath.strip("/")
    repository, fresh = Repository(repo.url, repo.ref), context.session.extension_clones
    home, key = home_of(repository, cache_folder("extensions")), (repo.url, repo.ref)
    root, offline = last_copy(home), context.session.settings.offline
    if root is None and offline:
        message = f"{_shown(repo.url)} has not been cloned, and devloop is offline"
        _fail(context, message, "run once without --offline")
    if root is None or (again and not offline and key not in fresh):
        root = fresh[key] = _clone(context, repository, home)
    return root / repo.subpath.strip("/")


def _clone(context: Context, repository: Repository, home: Path) -> Path:
    shown = _shown(repository.url)
    context.session.emit(Downloading(shown))
    try:
        root = clone(repository, home, context.scope, os.environ)
    except (Unreachable, OSError) as error:
        fix = "check the URL, its ref and your access to it"
        _fail(context, f"cannot clone {shown}", fix, _shown(str(error)))
    finally:
        context.session.emit(Downloading(shown, finished=True))
    message = f"cloned {shown}, whose extensions run with your rights"
    fix = f"to get a newer copy, delete {home.parent}"
    context.notes.append(Diagnostic("extension-cloned", message, context.site().span(), help=fix))
    return root


def _shown(text: str) -> str:
    from devloop.toolchain.http import without_credentials

    return without_credentials(text)


def _fail(context: Context, message: str, fix: str, *notes: str) -> NoReturn:
    span = context.site().argument("path", 0)
    raise Problem(Diagnostic("load-failed", message, span, notes=notes, help=fix)) from None
