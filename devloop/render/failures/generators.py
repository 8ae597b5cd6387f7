"""A ConfigMap or Secret generator cannot do what it is told."""

import re
from pathlib import PurePosixPath

from devloop.diagnostics import Diagnostic
from devloop.manifests.objects import ObjectId
from devloop.manifests.yaml_file import Place
from devloop.render.failures.failure import Failure, Rules, did_you_mean
from devloop.render.scan.locate import definitions, name_span
from devloop.render.scan.tree import Kustomization
from devloop.render.versions.detectors import component_order

rules = Rules()

_ID = r'Kind:"(\w+)".*?[Nn]ame:"(.*?)",.*?[Nn]amespace:"(.*?)"'
_LITERALS = ("configMapGenerator.*.literals.*", "secretGenerator.*.literals.*")


def _entries(failure: Failure, kind: str, name: str) -> list[tuple[Kustomization, Place]]:
    return [
        (owner, entry)
        for owner in failure.suspects
        for generated, entry in owner.generators
        if (generated, entry.get("name")) == (kind, name)
    ]


@rules.on(_ID + r".*does not exist; cannot merge or replace")
def _nothing_to_merge(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    kind, name, namespace = match.groups()
    tree, entries = failure.tree, _entries(failure, kind, name)
    for owner, entry in (pair for pair in entries if pair[1].get("behavior")):
        message = f"there is no {kind} {name} for this generator to {entry.get('behavior')}"
        made = [e for k in tree.below(owner) for g, e in k.generators if g == kind]
        made = [e for e in made if not e.get("behavior")] + tree.objects(kind, owner)
        names = [e.get("name") or e.get("metadata.name") for e in made]
        fix = did_you_mean(
            name, names, "remove `behavior` to create it, or add the base that has it"
        )
        twin = next(iter(definitions(tree, ObjectId("", kind, namespace, name))), None)
        if twin and name in (twin.get("name"), twin.get("metadata.name")):
            home = next((k for k in failure.suspects if k.top and k.top.file is twin.file), None)
            theirs = twin.get("namespace") or twin.get("metadata.namespace")
            theirs = theirs or (home and home.get("namespace")) or ""
            if theirs != namespace and name in names:
                fix = f"add `namespace: {theirs}` here" if theirs else "remove its `namespace`"
            if any(component_order(tree)) and "Component" in (
                owner.get("kind"),
                home and home.get("kind"),
            ):
                fix = (
                    "since kustomize 5.1.0 a kustomization's generators run before its components, "
                    "and earlier after them: create the object in a base, so that either order works"
                )
        found = Diagnostic("generator-merge", message, entry.at("name").span(), help=fix)
        return found.citing(name_span(twin, "the nearest one") if twin else None)
    return None


@rules.on(_ID + r".*exists; .*merge or replace")
def _already_there(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    kind, name, namespace = match.groups()
    entries = [
        entry for owner, entry in _entries(failure, kind, name) if owner is failure.innermost
    ]
    for entry in reversed(entries or [entry for _, entry in _entries(failure, kind, name)]):
        behavior = entry.get("behavior")
        if behavior in ("merge", "replace"):
            continue
        fix = did_you_mean(behavior, ["merge", "replace"], "add `behavior: merge` or `replace`")
        span = entry.at("behavior" if behavior else "name").span()
        found = Diagnostic("generator-merge", f"{kind} {name} exists already", span, help=fix)
        for other in definitions(failure.tree, ObjectId("", kind, namespace, name))[:3]:
            if (other.file, other.path) != (entry.file, entry.path):
                found = found.citing(name_span(other, "defined here"))
        return found
    return None


@rules.on(r"invalid literal source")
def _bad_literal(failure: Failure, _: re.Match[str]) -> Diagnostic | None:
    for literal in failure.select(*_LITERALS):
        if "=" not in str(literal.value)[1:]:
            message, fix = "this literal has no key", "write it as `key=value`"
            return Diagnostic("bad-generator", message, literal.span(), help=fix)
    return None


@rules.on(r"(?:repeats the key|cannot add key) `?([^\s`,]+)")
def _repeated_key(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    for owner in failure.suspects:
        for _, generator in owner.generators:
            spans = [
                entry.span()
                for entry in (*generator.select("literals.*"), *generator.select("files.*"))
                if PurePosixPath(str(entry.value).partition("=")[0]).name == match[1]
            ]
            for env in (r for r in owner.references if r.role == "env"):
                line = rb"(?m)^\s*" + re.escape(match[1].encode()) + b"="
                if env.place.path[:2] == generator.path:
                    repeats = re.findall(line, failure.tree.states[env.path].data or b"")
                    spans += [env.place.span()] * len(repeats)
            if len(spans) > 1:
                message = f"generator {generator.get('name')} sets the key `{match[1]}` twice"
                fix = "remove one, or give a file another key with `key=path`"
                found = Diagnostic("bad-generator", message, spans[1], help=fix)
                return found.citing(spans[0].labelled("first set here"))
    return None


@rules.on(r"must have a name")
def _nameless(failure: Failure, _: re.Match[str]) -> Diagnostic | None:
    for entry in failure.select("configMapGenerator.*", "secretGenerator.*"):
        if not entry.get("name"):
            message = "this generator has no name"
            return Diagnostic("bad-generator", message, entry.span(), help="add `name`")
    return None


@rules.on(r"(?:env source files?|file sources): \[?(.*?)\]?: (.*)")
def _bad_source(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    for _, reference in failure.references():
        data = failure.tree.states[reference.path].data or b""
        if reference.role not in ("env", "data") or reference.place.value not in match[1]:
            continue
        if reference.role == "data" and reference.place.value.count("=") > 1:
            message, fix = "this entry has more than one `=`", "write `key=path` or `path`"
        elif "utf8" in match[2] and data.decode(errors="ignore").encode() != data:
            message, fix = f"{reference.written} is not valid UTF-8", "save it as UTF-8"
        elif "valid key name" in match[2]:
            message = f"{reference.written} has a line that does not start with a valid name"
            fix = "write each line as NAME=value, without `export` or spaces"
        else:
            continue
        return Diagnostic("bad-generator", message, reference.place.span(), help=fix)
    return None
