"""The ways in which kustomize spells an object's identity, and the near miss for one."""

import difflib
import re
from dataclasses import dataclass

from devloop.diagnostics import Span, nearest
from devloop.manifests.objects import ObjectId, identify
from devloop.manifests.yaml_file import Place
from devloop.render.scan.tree import Kustomization, Tree

# `Deployment.v1.apps/web.[noNs]`, and before 4.5 `apps_v1_Deployment|~X|web`.
ID = r"(?:[\w\[\]]+\.[\w\[\]]+\.[\w.\[\]-]+/[^\s'\";]+|[\w.~-]+_[\w~]+_[\w~]+\|[^\s'\";]+)"


def parse_id(text: str) -> tuple[ObjectId, str]:
    """The identity and the version. What is unset is empty."""
    text = re.sub(r"\[no\w+\]|~[A-Z]", "", text.rstrip(":"))
    if "|" in text:
        gvk, namespace, *names = text.split("|")
        group, version, kind = gvk.rsplit("_", 2)
        name = names[len(names) // 2]
    else:
        gvk, _, rest = text.partition("/")
        kind, version, group = gvk.split(".", 2)
        name, _, namespace = rest.rpartition(".")
    return ObjectId(group, kind, namespace, name), version


@dataclass(frozen=True)
class NearMiss:
    place: Place
    # The field of the selector that is wrong, and what it should say.
    field: str
    value: str

    @property
    def span(self) -> Span:
        key = identify(self.place.value)
        return self.place.at("metadata", "name").span(f"the nearest is {key}")

    @property
    def fix(self) -> str:
        if not self.value:
            return f"remove `{self.field}`: that object has none"
        return f"write `{self.field}: {self.value}`, as that object has"


def near_miss(tree: Tree, under: Kustomization, wanted: ObjectId, version: str) -> NearMiss | None:
    # A component acts on its parent's objects.
    scope = None if under.get("kind") == "Component" else under
    same_kind = tree.objects(wanted.kind, scope)
    for owner in tree.below(scope or tree.top):
        for kind, entry in owner.generators:
            metadata = {"name": entry.get("name"), "namespace": entry.get("namespace")}
            body = {"apiVersion": "v1", "kind": kind, "metadata": metadata}
            if kind == wanted.kind:
                same_kind.append(Place(entry.file, entry.document, entry.path, body))
    for place in (p for p in same_kind if identify(p.value).name == wanted.name):
        key, api_version = identify(place.value), str(place.get("apiVersion"))
        if key.group != wanted.group or version not in ("", api_version.rpartition("/")[2]):
            return NearMiss(place, "apiVersion", api_version)
        if key.namespace != wanted.namespace:
            return NearMiss(place, "namespace", key.namespace)
        return None
    by_name = {identify(place.value).name: place for place in same_kind}
    if name := nearest(wanted.name, by_name):
        return NearMiss(by_name[name], "name", name)
    named = rf"name\W+{re.escape(wanted.name)}\b"
    others = (p for file in tree.read("resource", under=scope) for p in file.matching(named))
    by_kind = {str(p.get("kind")): p for p in others if p.get("metadata.name") == wanted.name}
    if kinds := difflib.get_close_matches(
        wanted.kind, by_kind, n=1, cutoff=0 if not same_kind else 0.7
    ):
        return NearMiss(by_kind[kinds[0]], "kind", kinds[0])
    return NearMiss(same_kind[0], "name", next(iter(by_name))) if len(by_name) == 1 else None
