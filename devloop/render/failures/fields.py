"""A kustomization's own fields are misspelt, misplaced or of the wrong type."""

import re
from collections.abc import Iterator

from devloop.diagnostics import Diagnostic, listing, relative
from devloop.manifests.objects import walk
from devloop.manifests.yaml_file import Place
from devloop.render.failures.failure import Failure, Rules, did_you_mean
from devloop.render.scan.schema import Field, schema

rules = Rules()

_FOUND_TYPES = {"string": str, "number": int | float, "bool": bool, "object": dict, "array": list}
_TYPE_WORDS = {"object": "a mapping", "array": "a list", "bool": "a boolean"}


def _places(top: Place) -> Iterator[Place]:
    return (top.at(*path) for path, _ in walk(top.value) if path)


def _homes(name: str, field: Field, path: str = "") -> Iterator[str]:
    for key, child in field.children.items():
        if key == name.lower():
            yield f"under `{path}`" if path else "at the top level"
        yield from _homes(name, child, path if key == "*" else f"{path}.{child.name}".lstrip("."))


@rules.on(r'unknown field "(.*?)"')
def _unknown_field(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    name = match[1]
    for place, parent in (entry for owner in failure.suspects for entry in owner.unknown):
        if place.path[-1] != name:
            continue
        fields = [child.name for child in parent.children.values()]
        fix = f"the fields here are {listing(fields, 12)}"
        if parent is schema():
            fix = "remove it, or use a newer kustomize if the field is a recent one"
        fix = did_you_mean(name, fields, "") or next(
            (f"check its indentation: it belongs {home}" for home in _homes(name, schema())), fix
        )
        return Diagnostic("unknown-field", f"unknown field `{name}`", place.key_span(), help=fix)
    for file in [*failure.tree.read("setting", "plugin"), *failure.tree.files.values()]:
        for place in (p for top in file.matching(re.escape(name)) for p in _places(top)):
            if place.path[-1] == name:
                message, fix = f"unknown field `{name}`", "correct its spelling, or remove it"
                return Diagnostic("unknown-field", message, place.key_span(), help=fix)
    return None


@rules.on(r"cannot unmarshal (\w+)[^\n]*? into Go (?:struct field ([\w.]+)|value) of type (\S+)")
def _wrong_type(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    found, wanted = match[1], match[3]
    # The Go path mixes the names of types with those of fields, which start in lower case.
    steps = [step.lower() for step in (match[2] or "").split(".")[1:] if step[:1].islower()]
    tops = (owner.top for owner in failure.suspects if owner.top)
    for place in (place for top in tops for place in _places(top)) if steps else []:
        keys = [step.lower() for step in place.path if isinstance(step, str)]
        own_key = keys[-1] == steps[-1] or (keys[-2:-1] == steps[-1:] and wanted == "string")
        is_found_type = isinstance(place.value, _FOUND_TYPES.get(found, ()))
        if not (own_key and is_found_type and set(steps) <= set(keys)):
            continue
        is_item = isinstance(place.path[-1], int)
        if (wanted.startswith("[]") and is_item) or _is_right_container(place, wanted):
            continue
        want, fix = _expected(wanted, found)
        name = next(step for step in reversed(place.path) if isinstance(step, str))
        subject = f"an entry of `{name}`" if is_item else f"`{name}`"
        message = f"{subject} must be {want}, not {_TYPE_WORDS.get(found, f'a {found}')}"
        return Diagnostic("wrong-type", message, place.span(), help=fix)
    return None


def _is_right_container(place: Place, wanted: str) -> bool:
    """Go names the field for a wrong item too, so pass over the list or mapping that holds it."""
    key = str(place.path[-1]).lower()
    container = dict if key.endswith(("labels", "annotations", "pairs")) else list
    return wanted == "string" and key.endswith("s") and isinstance(place.value, container)


def _expected(go_type: str, found: str) -> tuple[str, str]:
    if go_type.startswith("[]"):
        return "a list", "start each entry with `- `"
    if go_type == "string":
        return "a string", "write it as `key=value`" if found == "object" else "put it in quotes"
    if go_type.startswith(("int", "bool")):
        return "a number" if go_type[0] == "i" else "true or false", "write it without quotes"
    return "a mapping", "write it as `key: value` lines"


@rules.on(r"(kind) should be (.*)|(apiVersion) for \w+ should be (\S+)")
def _wrong_header(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    field, expected = match[1] or match[3], (match[2] or match[4]).partition("\n")[0]
    named_first = sorted(failure.suspects, key=lambda k: f"{k.folder}:" not in failure.cause)
    for place in (place for owner in named_first for place in owner.select(field)):
        if place.value not in expected.split():
            message = f"`{field}` of a kustomization cannot be {place.value}"
            return Diagnostic("bad-kustomization", message, place.span(), help=f"write {expected}")
    return None


@rules.on(r"kustomization.yaml is empty")
def _empty(failure: Failure, _: re.Match[str]) -> Diagnostic | None:
    for owner in failure.suspects:
        fields = owner.top.value if owner.top else {}
        if owner.paths and all(v is None or k in ("apiVersion", "kind") for k, v in fields.items()):
            span = failure.tree.files[owner.paths[0]].line_span(1)
            message, fix = f"{relative(span.path)} is empty", "list something, or `resources: []`"
            return Diagnostic("bad-kustomization", message, span, help=fix)
    return None


@rules.on(r"the field '([\w.]+)' must be one of \[(.*?)\]")
def _wrong_option(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    for place in failure.select(match[1]):
        message = f"`{match[1]}` cannot be {place.value}"
        return Diagnostic("bad-kustomization", message, place.span(), help=f"use one of {match[2]}")
    return None


@rules.on(r"error parsing regexp: (.*?): `(.*?)`")
def _bad_pattern(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    for selector in failure.select("patches.*.target", "replacements.*.targets.*.select"):
        for place in _places(selector):
            try:
                re.compile(str(place.value))
            except re.error:
                message = f"a selector is a regular expression, and this is not one: {match[1]}"
                fix = "write `.*` for any text"
                return Diagnostic("bad-kustomization", message, place.span(), help=fix)
    return None
