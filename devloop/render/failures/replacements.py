"""A replacement, a var or a `replicas` entry points at something that is not there."""

import re
from collections.abc import Iterator

from devloop.diagnostics import Diagnostic, listing
from devloop.manifests.objects import ObjectId, dig
from devloop.manifests.yaml_file import Place
from devloop.render.failures.failure import Failure, Rules, did_you_mean
from devloop.render.failures.identity import ID, near_miss, parse_id
from devloop.render.scan.patches import selects
from devloop.render.scan.tree import Kustomization
from devloop.render.versions.detectors import replacements_of

rules = Rules()

_SCALABLE = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")
_STEP = re.compile(r"\[[^\]]*\]|[^.]+")


def _replacements(failure: Failure) -> Iterator[tuple[Kustomization, Place]]:
    return ((k, found) for k in failure.suspects for found in replacements_of(failure.tree, k))


def _selected(failure: Failure, selector: Place) -> list[Place]:
    candidates = failure.tree.objects(str(selector.get("kind")))
    return [found for found in candidates if selects(selector.value, found.value)]


@rules.on(rf"(nothing selected by|multiple matches for selector) ({ID})")
def _bad_source(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    wanted, version = parse_id(re.sub(r"(\.[^.:]+):\.?[a-z]+(\.\S*)?$", r"\1", match[2]))
    for owner, replacement in _replacements(failure):
        source = replacement.at("source")
        if (source.get("kind") or "", source.get("name") or "") != (wanted.kind, wanted.name):
            continue
        span = source.at("name").span() if wanted.name else source.span()
        if match[1].startswith("multiple"):
            names = listing(str(o.get("metadata.name")) for o in _selected(failure, source))
            message = "the source of this replacement matches several objects"
            fix = "add `name` or `namespace` to pick one" + (names and f" of {names}")
            return Diagnostic("bad-replacement", message, span, help=fix)
        miss = near_miss(failure.tree, owner, wanted, version)
        message = f"the source of this replacement, {wanted}, matches no object"
        fix = miss.fix if miss else "add that object, or correct the selector"
        return Diagnostic("bad-replacement", message, span, help=fix).citing(
            miss.span if miss else None
        )
    return None


@rules.on(
    r'fieldPath `(.*?)` is missing|unable to find (?:or create )?field "(.*?)" in replacement'
)
def _missing_field(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    for _, replacement in _replacements(failure):
        uses = [(replacement.at("source"), p) for p in replacement.select("source.fieldPath")]
        if match[2]:
            targets = replacement.select("targets.*")
            uses = [(t.at("select"), p) for t in targets for p in t.select("fieldPaths.*")]
        for selector, path in (use for use in uses if use[1].value == (match[1] or match[2])):
            side = "target" if match[2] else "source"
            message = f"the {side} of this replacement has no field {path.value}"
            fix = "correct the path" + (", or add `options: {create: true}`" if match[2] else "")
            return _at_missing_step(failure, selector, path, message, fix)
    return None


def _at_missing_step(
    failure: Failure, selector: Place, path: Place, message: str, fix: str
) -> Diagnostic:
    for place in _selected(failure, selector):
        for step in _STEP.findall(path.value):
            key, is_match, value = step.strip("[]").partition("=")
            if is_match:
                items = {str(dig(item.value, key)): item for item in place.select("*")}
                inner, wanted, present = items.get(value), value, list(items)
            else:
                inner = place.at(int(key) if key.isdigit() else 0 if key == "*" else key)
                wanted, present = key, list(place.value) if isinstance(place.value, dict) else []
            if inner is None or inner.value is None:
                fix = did_you_mean(wanted, present, fix)
                found = Diagnostic("bad-replacement", message, path.span(), help=fix)
                return found.citing(place.key_span(f"there is no `{wanted}` in here"))
            place = inner
    return Diagnostic("bad-replacement", message, path.span(), help=fix)


@rules.on(r"target must specify resources to select|must specify a source and at least one target")
def _incomplete(failure: Failure, _: re.Match[str]) -> Diagnostic | None:
    for _owner, replacement in _replacements(failure):
        has_source = replacement.get("source") or replacement.get("sourceValue")
        lacking = [t for t in replacement.select("targets.*") if not t.get("select")]
        for place in lacking if has_source and replacement.get("targets") else [replacement]:
            fix = "give it a `source`, and `targets` that each have `select` and `fieldPaths`"
            return Diagnostic(
                "bad-replacement", "this replacement is incomplete", place.span(), help=fix
            )
    return None


@rules.on(r"cannot decode !!\w+ `.*` as a !!(\w+)|options.index \d+ is out of bounds")
def _unfit_value(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    for _, replacement in _replacements(failure):
        for index in replacement.select("source.options.index") if not match[1] else []:
            message = "the source has fewer parts than this index needs"
            return Diagnostic("bad-replacement", message, index.span(), help="count from 0")
        for target in replacement.select("targets.*") if match[1] else []:
            for path in target.select("fieldPaths.*"):
                objects = _selected(failure, target.at("select"))
                values = [dig(o.value, *_STEP.findall(str(path.value))) for o in objects]
                if any(type(value).__name__ == match[1] for value in values):
                    message = f"the source's value is no {match[1]}, but this field must be one"
                    fix = "check the source's `fieldPath`, which is metadata.name by default"
                    return Diagnostic("bad-replacement", message, path.span(), help=fix)
    return None


@rules.on(r"var '\{(\S+) .*?' (cannot be mapped|not found)|var '(\S+)' already encountered")
def _bad_var(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    name = match[1] or match[3]
    for owner in failure.suspects:
        for var in (var for var in owner.select("vars.*") if var.get("name") == name):
            if match[3]:
                message, fix = f"var {name} is declared twice", "keep one declaration"
                found = Diagnostic("bad-var", message, var.at("name").span(), help=fix)
                twins = [v for v in failure.select("vars.*.name") if v.value == name]
                return found.citing(twins[-1].span("also here"))
            if match[2] == "not found":
                message = f"the object of var {name} has no such field"
                return Diagnostic(
                    "bad-var", message, var.at("fieldref").span(), help="correct the path"
                )
            group, _, version = str(var.get("objref.apiVersion") or "").rpartition("/")
            fields = (str(var.get(f"objref.{key}") or "") for key in ("kind", "namespace", "name"))
            wanted = ObjectId(str(var.get("objref.group") or group), *fields)
            miss = near_miss(failure.tree, owner, wanted, version)
            message = f"var {name} refers to {wanted}, which matches no object"
            fix = miss.fix if miss else "add that object, or remove the var"
            found = Diagnostic("bad-var", message, var.at("objref", "name").span(), help=fix)
            return found.citing(miss.span if miss else None)
    return None


@rules.on(r"resource with name (\S+) does not match a config")
def _nothing_to_scale(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    for name in (name for name in failure.select("replicas.*.name") if name.value == match[1]):
        names = [o.get("metadata.name") for kind in _SCALABLE for o in failure.tree.objects(kind)]
        fix = did_you_mean(match[1], names, "name a Deployment, StatefulSet or ReplicaSet")
        message = f"`replicas` names {match[1]}, but no workload has that name"
        return Diagnostic("bad-kustomization", message, name.span(), help=fix)
    return None
