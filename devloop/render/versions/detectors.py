"""Where a tree uses each form and behaviour in toolchain/facts/behaviours.toml.

A detector yields nothing when in doubt: a false warning costs more trust than a missed one.
"""

import re
from collections.abc import Iterator

from devloop.manifests.objects import dig, identify, walk
from devloop.manifests.workloads import is_workload
from devloop.manifests.yaml_file import Place
from devloop.render.scan.patches import patches, patches_of, selects
from devloop.render.scan.scanner import is_inline
from devloop.render.scan.tree import Kustomization, Tree

Found = Iterator[Place]

_REGEX_SIGN = re.compile(r"[*+?|\[\](){}^$\\]")
_MERGED_LISTS = ("containers", "initContainers", "env", "volumes", "volumeMounts", "ports")
_RESHAPERS = ("namePrefix", "nameSuffix", "commonLabels", "labels", "commonAnnotations")


def folder_in_resources(tree: Tree) -> Found:
    listed = (r for r in tree.references("resource") if r.folder)
    return (reference.place for reference in listed if reference.field.lower() == "resources")


def string_patches(tree: Tree) -> Found:
    return (entry for entry in tree.select("patches.*") if isinstance(entry.value, str))


def object_patches(tree: Tree) -> Found:
    return (entry for entry in tree.select("patches.*") if isinstance(entry.value, dict))


def inline_strategic_merge(tree: Tree) -> Found:
    return (e for e in tree.select("patchesStrategicMerge.*") if is_inline(str(e.value)))


def later_build_metadata(tree: Tree) -> Found:
    return (e for e in tree.select("buildMetadata.*") if e.value != "originAnnotations")


def replacements_of(tree: Tree, owner: Kustomization) -> Found:
    entries = owner.select("replacements.*")
    entries += [entry for config in owner.plugins for entry in config.select("replacements.*")]
    yield from (entry for entry in entries if not entry.get("path"))
    for reference in owner.references:
        if reference.field.lower() == "replacements" and (file := tree.files.get(reference.path)):
            for top in file.matching(r"\S"):
                yield from top.select("*") if isinstance(top.value, list) else [top]


def _replacement_targets(tree: Tree) -> Found:
    for owner in tree.kustomizations.values():
        for replacement in replacements_of(tree, owner):
            yield from replacement.select("targets.*")


def _wildcards(target: Place) -> Found:
    return (path for path in target.select("fieldPaths.*") if "*" in str(path.value).split("."))


def wildcard_field_path(tree: Tree) -> Found:
    return (path for target in _replacement_targets(tree) for path in _wildcards(target))


def wildcard_with_create(tree: Tree) -> Found:
    creating = (target for target in _replacement_targets(tree) if target.get("options.create"))
    return (path for target in creating for path in _wildcards(target))


def _named_files(tree: Tree, field: str) -> Iterator[tuple[Place, Place]]:
    for reference in tree.references("setting"):
        if reference.field.lower() == field and (file := tree.files.get(reference.path)):
            yield from ((reference.place, top) for top in file.matching(r"\S"))


def replacement_list_file(tree: Tree) -> Found:
    return (at for at, top in _named_files(tree, "replacements") if isinstance(top.value, list))


def labels_configuration(tree: Tree) -> Found:
    return (key for _, top in _named_files(tree, "configurations") for key in top.select("labels"))


def several_patches(tree: Tree) -> Found:
    for patch in patches(tree):
        if patch.field == "patches" and isinstance(patch.entry.value, dict):
            yield from patch.merges[1:2]


def oci_chart(tree: Tree) -> Found:
    return (r for r in tree.select("helmCharts.*.repo") if str(r.value).startswith("oci://"))


def namespace_object(tree: Tree) -> Found:
    for owner in tree.kustomizations.values():
        for setting in owner.select("namespace"):
            names = (found.get("metadata.name") for found in tree.objects("Namespace", owner))
            if any(name != setting.value for name in names):
                yield setting


def renamed_json_target(tree: Tree) -> Found:
    for patch in patches(tree):
        if patch.field == "patchesjson6902" and patch.target and patch.target.get("namespace"):
            moved_to = {base.get("namespace") for base in tree.below(patch.owner)[1:]} - {None}
            if moved_to and patch.target.get("namespace") not in moved_to:
                yield from patch.target.select("namespace")


def generator_hash(tree: Tree) -> Found:
    for owner in tree.kustomizations.values():
        if not owner.get("generatorOptions.disableNameSuffixHash"):
            entries = (entry for _, entry in owner.generators if not entry.get("behavior"))
            yield from (e for e in entries if not e.get("options.disableNameSuffixHash"))


def _resources(tree: Tree, pattern: str) -> Found:
    return (found for file in tree.read("resource") for found in file.matching(pattern))


def local_config(tree: Tree) -> Found:
    key = "config.kubernetes.io/local-config"
    marks = (found.at("metadata", "annotations", key) for found in _resources(tree, key))
    return (mark for mark in marks if mark.value not in (None, "false"))


def _with_aliases(tree: Tree) -> Found:
    for file in tree.read("resource", "patch"):
        if file.may_have_aliases:
            yield from file.matching(r"<<|\*")


def aliases(tree: Tree) -> Found:
    for top in _with_aliases(tree):
        found = top.file.positions(top.document)
        paths = (path for path, extent in found.values.items() if extent in found.aliases)
        yield from [Place(top.file, top.document, path, None) for path in paths][:1]


def anchored_name(tree: Tree) -> Found:
    for top in _with_aliases(tree) if tree.select("namePrefix", "nameSuffix") else []:
        if (name := top.at("metadata", "name")).span().text.partition(":")[2].strip()[:1] == "&":
            yield name


def merge_keys(tree: Tree) -> Found:
    for top in _with_aliases(tree):
        paths = (path for path in top.file.positions(top.document).keys if path[-1] == "<<")
        yield from (Place(top.file, top.document, path, None) for path in paths)


def chained_merge_keys(tree: Tree) -> Found:
    found = list(merge_keys(tree))
    for key in found:
        text, extents = key.file.documents[key.document].text, key.file.positions(key.document)
        anchor = re.match(r"&(\S+)", text[extents.values[key.path[:-1]].start :])
        for user in found if anchor else []:
            if anchor and (user.file, user.document) == (key.file, key.document):
                merged = extents.values[user.path]
                if anchor[1] in re.findall(r"\*([^\s,\]]+)", text[merged.start : merged.end]):
                    yield user


def key_before_merge_key(tree: Tree) -> Found:
    for key in merge_keys(tree):
        extents = key.file.positions(key.document).keys
        if any(p[:-1] == key.path[:-1] and at < extents[key.path] for p, at in extents.items()):
            yield key


def _nulls_patched(tree: Tree, times: int, blank: bool = False) -> Found:
    merging = [patch for patch in patches(tree) if patch.merges]
    reach = {patch.owner: tree.read("resource", under=patch.owner) for patch in merging}
    for top in (
        _resources(tree, r": *(#.*)?(\n|$)" if blank else r": +(null|Null|NULL|~)")
        if len(merging) >= times
        else []
    ):
        hits = [
            patch
            for patch in merging
            if patch.reaches(top.value)
            and (top.file in reach[patch.owner] or patch.owner.get("kind") == "Component")
        ]
        for path, value in walk(top.value) if len(hits) >= times else []:
            # A list without a merge key is copied as it is.
            lists = (path[index - 1] for index, step in enumerate(path) if isinstance(step, int))
            is_merged = all(
                name in _MERGED_LISTS and is_workload(identify(top.value)) for name in lists
            )
            if value is None and is_merged:
                extent = top.file.positions(top.document).values.get((*top.path, *path))
                if extent and (extent.start == extent.end) == blank:
                    yield top.at(*path)


def blank_patched(tree: Tree) -> Found:
    return _nulls_patched(tree, 1, blank=True)


def null_patched(tree: Tree) -> Found:
    # The API server ignores a null creationTimestamp, which generators leave everywhere.
    return (null for null in _nulls_patched(tree, 1) if null.path[-1] != "creationTimestamp")


def null_patched_twice(tree: Tree) -> Found:
    return _nulls_patched(tree, 2)


def missing_replacement_target(tree: Tree) -> Found:
    for target in _replacement_targets(tree):
        kind, selector = target.get("select.kind"), target.get("select")
        if target.get("options.create") or target.get("reject") or not isinstance(kind, str):
            continue
        chosen = [found.value for found in tree.objects(kind) if selects(selector, found.value)]
        for path in target.select("fieldPaths.*"):
            steps = str(path.value).strip(".").split(".")
            if not all(step.isalpha() for step in steps) or steps[0] == "metadata":
                continue
            patched = any(steps[-1].encode() in patch.file.data for patch in patches(tree))
            if not patched and any(dig(body, *steps) is None for body in chosen):
                yield path


def bare_env_key(tree: Tree) -> Found:
    for reference in tree.references("env"):
        if re.search(
            rb"(?m)^(?:\xef\xbb\xbf)?[ \t]*[\w.-]+\r?$", tree.states[reference.path].data or b""
        ):
            yield reference.place


def component_order(tree: Tree) -> Found:
    for owner in tree.kustomizations.values():
        for reference in owner.references if owner.generators else []:
            component = tree.included(reference) if reference.role == "component" else None
            if component and any(_meets(tree, owner, part) for part in tree.below(component)):
                yield reference.place


def _meets(tree: Tree, parent: Kustomization, part: Kustomization) -> bool:
    """Whether a component touches what its parent generates, or the other way round."""
    theirs = {(kind, entry.get("name")): entry for kind, entry in part.generators}
    for kind, entry in parent.generators:
        merges = entry.get("behavior") in ("merge", "replace")
        if other := theirs.get((kind, entry.get("name"))):
            both_merge = entry.get("behavior") == other.get("behavior") == "merge"
            if not both_merge or _literal_keys(entry) & _literal_keys(other):
                return True
        if merges or part.get("kind") != "Component":
            continue
        generated = {"kind": kind, "metadata": {"name": entry.get("name")}}
        selectors = [
            selector.value
            for replacement in replacements_of(tree, part)
            for selector in (*replacement.select("source"), *replacement.select("targets.*.select"))
        ]
        if (
            any(part.get(field) for field in _RESHAPERS)
            or any(
                re.match("Label|Annotations|Prefix|Suffix", str(p.get("kind")))
                for p in part.plugins
            )
            or (part.get("namespace") and not parent.get("namespace"))
            or any(patch.reaches(generated) for patch in patches_of(tree, part))
            or any(selects(selector, generated) for selector in selectors)
        ):
            return True
    return False


def _literal_keys(generator: Place) -> set[str]:
    return {str(literal.value).partition("=")[0] for literal in generator.select("literals.*")}


def several_deletes(tree: Tree) -> Found:
    for patch in patches(tree):
        if patch.field == "patches":
            yield from [m.at("$patch") for m in patch.merges if m.get("$patch") == "delete"][1:2]


def image_volume(tree: Tree) -> Found:
    names = {place.value for place in tree.select("images.*.name") if isinstance(place.value, str)}
    for top in _resources(tree, r"\breference:") if names else []:
        for path, value in walk(top.value):
            is_volume = path[-2:] == ("image", "reference") and "volumes" in path
            if is_volume and re.sub(r"(:[^/]*)?(@.*)?$", "", str(value)) in names:
                yield top.at(*path)


def regex_selector(tree: Tree) -> Found:
    for target in _replacement_targets(tree):
        for selector in (*target.select("select"), *target.select("reject.*")):
            fields = (f for key in ("name", "namespace", "kind") for f in selector.select(key))
            yield from (field for field in fields if _REGEX_SIGN.search(str(field.value)))


def chart_namespace(tree: Tree) -> Found:
    for owner in tree.kustomizations.values():
        if owner.get("namespace") and any(k.get("helmCharts") for k in tree.below(owner)):
            yield from owner.select("namespace")


def empty_patch(tree: Tree) -> Found:
    empty = (p for p in patches(tree) if p.field == "patches" and not p.documents)
    return (patch.entry for patch in empty if not patch.file.fault())
