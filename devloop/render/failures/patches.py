"""A patch cannot be read, finds no object, or does not fit the object."""

import re

from devloop.diagnostics import Diagnostic, count, listing
from devloop.manifests.objects import dig, identify
from devloop.manifests.yaml_file import Place
from devloop.render.failures.failure import Failure, Rules, did_you_mean
from devloop.render.failures.identity import ID, near_miss, parse_id
from devloop.render.scan.patches import Patch, selects
from devloop.render.versions.detectors import renamed_json_target
from devloop.toolchain.announce import install_command

rules = Rules()

_OPERATIONS = ["add", "remove", "replace", "move", "copy", "test"]


@rules.on(rf"couldn't find target ({ID}) for json patch")
def _renamed_target(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    wanted, _ = parse_id(match[1])
    binary = failure.choice.binary
    for namespace in renamed_json_target(failure.tree):
        if namespace.value != wanted.namespace or not binary:
            continue
        mover = next(p for p in failure.select("namespace") if p.file is not namespace.file)
        return Diagnostic(
            "patch-no-match",
            f"kustomize {binary.engine} is too old to find {wanted} for this patch",
            namespace.span("the namespace as the manifest writes it"),
            related=(mover.span("a base has moved it here by then"),),
            notes=("kustomize 4 and 5 also match the namespace that an object had before",),
            help=f'{install_command(failure.choice)}, and pass min_version="4.0" to keep it so',
        )
    return None


@rules.on(rf"(?:no matches for \w*Id|find (?:unique )?target(?: for patch)?|an object with) ({ID})")
def _no_match(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    wanted, version = parse_id(match[1])
    for patch in failure.patches():
        names = [m.at("metadata", "name") for m in patch.merges if identify(m.value) == wanted]
        if patch.target:
            names = [n for n in patch.target.select("name") if "json patch" in failure.cause]
        for name in (name for name in names if name.value == wanted.name):
            several = "multiple matches" in failure.cause
            message = f"this patch is for {wanted}, and {'several' if several else 'no'} object"
            message += "s match" if several else " matches"
            miss = near_miss(failure.tree, patch.owner, wanted, version)
            fix = miss.fix if miss else "add that object to `resources`, or remove the patch"
            found = Diagnostic("patch-no-match", message, name.span(), help=fix)
            return found.citing(miss.span if miss else None)
    return None


@rules.on(
    r"""missing (?:path|key|destination path|from path): "?([^"\s]*?)"?:"""
    r"|for path: '(.*?)'|testing value (\S+) failed"
)
def _missing_path(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    pointer = next(filter(None, match.groups()))
    for patch in failure.patches():
        for operation in patch.operations:
            for field in (operation.at("path"), operation.at("from")):
                if field.value == pointer:
                    return _explain_pointer(failure, patch, operation, field)
    return None


def _explain_pointer(failure: Failure, patch: Patch, operation: Place, at: Place) -> Diagnostic:
    selector = patch.target.value if patch.target else {}
    objects = failure.tree.objects(str(dig(selector, "kind")))
    message = f"this `{operation.get('op')}` fails: the object has no {at.value}"
    fix = "correct the path, or add its parent first"
    if "testing value" in failure.cause:
        message, fix = (
            f"this `test` fails: {at.value} has another value",
            "update or remove the test",
        )
        return Diagnostic("patch-path", message, at.span(), help=fix)
    if not at.value.startswith("/"):
        return Diagnostic(
            "patch-path", "a path must start with `/`", at.span(), help=f"write /{at.value}"
        )
    steps = [s.replace("~1", "/").replace("~0", "~") for s in at.value.split("/")[1:]]
    for place in (found for found in objects if selects(selector, found.value)):
        for index, step in enumerate(steps):
            inner = place.at(
                int(step) if step.isdigit() and isinstance(place.value, list) else step
            )
            if inner.value is not None:
                place = inner
                continue
            parent = "/" + "/".join(steps[:index])
            if isinstance(place.value, list):
                fix = (
                    f"{parent} has {count(len(place.value), 'item')}, numbered from 0; `-` appends"
                )
            elif isinstance(place.value, dict) and "/".join(steps[index:]) in place.value:
                fix = "write a `/` inside a key as `~1`"
            else:
                keys = listing(place.value, 6) if isinstance(place.value, dict) else "no fields"
                fix = did_you_mean(step, place.value, f"add `{step}` first; {parent} has {keys}")
            found = Diagnostic("patch-path", message, at.span(), help=fix)
            return found.citing(place.key_span(f"there is no `{step}` in here"))
    return Diagnostic("patch-path", message, at.span(), help=fix)


@rules.on(r"Unexpected kind|unsupported operation|invalid operation")
def _unknown_operation(failure: Failure, _: re.Match[str]) -> Diagnostic | None:
    for operation in (each for patch in failure.patches() for each in patch.operations):
        if (name := operation.get("op")) not in _OPERATIONS:
            fix = did_you_mean(name, _OPERATIONS, f"`op` is one of {listing(_OPERATIONS, 6)}")
            message = f"`{name}` is not a JSON patch operation" if name else "`op` is missing"
            return Diagnostic("bad-patch", message, operation.at("op").span(), help=fix)
    return None


@rules.on(r"must specify (a|the) target|can't be set at the same time|must specify one of patch")
def _incomplete_entry(failure: Failure, _: re.Match[str]) -> Diagnostic | None:
    for entry in failure.select("patches.*"):
        if bool(entry.get("path")) == bool(entry.get("patch")) and isinstance(entry.value, dict):
            message = "a patch needs either `path` or `patch`"
            return Diagnostic("bad-patch", message, entry.span(), help="give exactly one of them")
    for patch in failure.patches():
        needs_name = patch.field == "patchesjson6902"
        if patch.operations and not (patch.target and (patch.target.get("name") or not needs_name)):
            message = "a JSON patch must say which object it is for"
            fix = "add `target:` with the object's `kind` and `name`"
            return Diagnostic("bad-patch", message, patch.entry.span(), help=fix)
    return None


@rules.on(r"unable to parse SM or JSON patch|Multiple Strategic-Merge Patches|illegally qualifies")
def _unreadable(failure: Failure, _: re.Match[str]) -> Diagnostic | None:
    for patch in failure.patches():
        if fault := patch.file.fault():
            return fault
        if not patch.documents:
            message, fix = "this patch is empty", "remove the entry, or use kustomize 5.8.1"
            return Diagnostic("bad-patch", message, patch.entry.span(), help=fix)
        if patch.target and len(patch.merges) > 1:
            message = "an entry with a `target` can hold only one patch"
            fix = "remove `target`, or give each patch an entry of its own"
            return Diagnostic("bad-patch", message, patch.target.span(), help=fix)
        for merge in patch.merges:
            if merge.get("op"):
                message, fix = "a JSON patch is a list of operations", "start each one with `- `"
            elif missing := [f for f in ("kind", "metadata.name") if not merge.get(f)]:
                message = f"this patch has no {listing(f'`{field}`' for field in missing)}"
                fix = "a merge patch needs apiVersion, kind and metadata.name, even with a target"
            else:
                continue
            return Diagnostic("bad-patch", message, merge.span(), help=fix)
    return None
