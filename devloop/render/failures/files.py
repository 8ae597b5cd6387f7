"""An entry names the wrong thing: nothing, a file for a folder, or something out of bounds."""

import os
import re
from dataclasses import replace
from pathlib import Path

from devloop.diagnostics import Diagnostic, Problem, Span, listing, nearest, relative
from devloop.manifests.yaml_file import YamlFile
from devloop.render.failures.failure import Failure, Rules
from devloop.render.missing import unreadable
from devloop.render.scan.tree import KUSTOMIZATION_NAMES, Kustomization, Reference, Tree
from devloop.render.warnings import joined_entry

rules = Rules()


def no_kustomization(tree: Tree, folder: Path, span: Span) -> Diagnostic:
    state = tree.states[folder]
    if state.kind == "absent":
        return unreadable(folder, state, span)
    if state.kind != "folder":
        message, fix = f"{relative(folder)} is a file", "name the folder of the kustomization"
        return Diagnostic("no-kustomization", message, span, help=fix)
    names = os.listdir(folder) if os.access(folder, os.R_OK) else []
    inner = sorted(path.parent for path in folder.glob("*/[kK]ustomization*"))
    fix = "add one, or list the files themselves"
    if similar := nearest(KUSTOMIZATION_NAMES[0], names):
        fix = f"rename `{similar}` to kustomization.yaml"
    elif inner:
        fix = f"name one of the folders in it that has one: {listing(map(relative, inner))}"
    message = f"{relative(folder)} has no kustomization.yaml"
    return Diagnostic("no-kustomization", message, span, help=fix)


def unusable_output(tree: Tree, output: YamlFile) -> Diagnostic:
    """Kustomize passed on something that kubectl would refuse."""
    for file in [*tree.read("resource"), output]:
        try:
            _ = file.objects
        except Problem as problem:
            return problem.diagnostic
    raise AssertionError("the output was readable after all")


@rules.on(r"no such file|evalsymlink|permission denied|not a valid directory|doesn't exist")
def _missing(failure: Failure, _: re.Match[str]) -> Diagnostic | None:
    absent = [
        (owner, reference)
        for owner, reference in failure.references()
        if failure.tree.states[reference.path].kind in ("absent", "unreadable")
    ]
    for owner, reference in sorted(absent, key=lambda x: x[1].written not in failure.stderr):
        if joined := joined_entry(reference):
            message = "a stray space joins this entry to the one above"
            return Diagnostic("bad-entry", message, joined, help="line the two dashes up")
        state, span = failure.tree.states[reference.path], reference.place.span()
        if reference.is_url:
            message = f"the repository has no folder {reference.path.name} at this ref"
            return Diagnostic("file-missing", message, span, help="correct the path or the ref")
        found = unreadable(reference.path, state, span, owner.folder)
        return replace(
            found, message=found.message.replace(relative(reference.path), _named(reference), 1)
        )
    return None


def _named(reference: Reference) -> str:
    name = relative(reference.path)
    return name if name.endswith(reference.written) else f"{reference.written} ({name})"


@rules.on(r"security; file '(.*?)' is not in or below")
def _outside_root(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    for owner, reference in failure.references():
        real = Path(os.path.realpath(reference.path))
        if match[1] in (
            str(real),
            str(reference.path),
            reference.written,
        ) and not real.is_relative_to(owner.folder):
            link = f"it is a link to {relative(real)}"
            return Diagnostic(
                "file-outside-root",
                f"{reference.written} lies outside {relative(owner.folder)}, "
                "and kustomize reads only files at or below their kustomization",
                reference.place.span(),
                notes=(link,) if real != reference.path else (),
                help="move it inside, give its folder a kustomization and list that, "
                'or pass flags=["--load-restrictor", "LoadRestrictionsNone"]',
            )
    return None


@rules.on(r"unable to find one of|[Nn]o kustomization file|missing kustomization file")
def _no_kustomization(failure: Failure, _: re.Match[str]) -> Diagnostic | None:
    for _owner, reference in failure.references():
        if (child := failure.tree.included(reference)) and not child.paths:
            return no_kustomization(failure.tree, reference.path, reference.place.span())
    return None


@rules.on(r"[Ff]ound multiple kustomization file")
def _several_kustomizations(failure: Failure, _: re.Match[str]) -> Diagnostic | None:
    for owner in (suspect for suspect in failure.suspects if len(suspect.paths) > 1):
        names = listing(path.name for path in owner.paths)
        message = f"{relative(owner.folder)} has both {names}"
        span = failure.tree.files[owner.paths[0]].line_span(1)
        return Diagnostic("bad-kustomization", message, span, help="keep one and delete the other")
    return None


@rules.on(r"cycle detected")
def _cycle(failure: Failure, _: re.Match[str]) -> Diagnostic | None:
    tree = failure.tree
    for owner, reference in failure.references():
        child = tree.included(reference)
        if child is None:
            continue
        if owner in tree.below(child):
            ring = [k for k in tree.below(child) if owner in tree.below(k)]
            message = "these bases form a cycle: " + " → ".join(_names([*ring, child]))
            fix = "remove this entry: a base cannot include what includes it"
        elif owner.folder.is_relative_to(child.folder):
            message = f"a base cannot be a parent folder of its overlay, as {_names([child])[0]} is"
            fix = "move the base into a folder of its own, beside the overlay"
        else:
            continue
        return Diagnostic("base-cycle", message, reference.place.span(), help=fix)
    return None


def _names(kustomizations: list[Kustomization]) -> list[str]:
    return [relative(kustomization.folder) for kustomization in kustomizations]


@rules.on(
    r"expected kind|must build at dir|must resolve to a file|must be a file|new root|in object"
    r"|Resource metadata"
)
def _wrong_sort_of_entry(failure: Failure, _: re.Match[str]) -> Diagnostic | None:
    for _owner, reference in failure.references():
        name, role, child = reference.written, reference.role, failure.tree.included(reference)
        is_component = child is not None and child.get("kind") == "Component"
        if not name:
            message, fix = "this entry is empty", "remove it"
        elif reference.path == reference.place.file.path:
            message, fix = "a kustomization cannot list itself", "remove this entry"
        elif role == "resource" and is_component:
            message, fix = f"{name} is a Component", "list it under `components`"
        elif role == "component" and child and not is_component:
            message = f"{name} is not a Component"
            fix = "list it under `resources`, or give it `kind: Component`"
        elif reference.folder and role not in ("resource", "component", "plugin"):
            message, fix = f"{name} is a folder, but a file is needed", "list each file in it"
        elif child and os.path.isabs(name):
            message, fix = "a base cannot have an absolute path", "make the path relative"
        elif not child and (role == "component" or reference.path.name in KUSTOMIZATION_NAMES):
            message, fix = f"{name} is a file, but a folder is needed", "name its folder"
        else:
            continue
        return Diagnostic("bad-entry", message, reference.place.span(), help=fix)
    for entry in failure.select("resources.*", "bases.*", "components.*"):
        if entry.value is None:
            span = replace(entry.span(), column=1, width=0)
            return Diagnostic("bad-entry", "this entry is empty", span, help="remove it")
    return None
