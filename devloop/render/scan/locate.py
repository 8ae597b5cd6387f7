"""From a rendered object back to the files that it came from."""

from devloop.diagnostics import Span
from devloop.manifests.objects import FieldPath, Manifest, ObjectId, dig, identify
from devloop.manifests.yaml_file import Place
from devloop.render.scan.patches import patches
from devloop.render.scan.tree import Kustomization, Tree


def definitions(tree: Tree, wanted: ObjectId, under: Kustomization | None = None) -> list[Place]:
    """The likeliest definitions. Prefixes, suffixes and hashes only ever add to a name."""
    named = [(identify(place.value), place) for place in tree.objects(wanted.kind, under)]
    for owner in tree.below(under or tree.top):
        for kind, place in owner.generators:
            if kind == wanted.kind and not place.get("behavior"):
                namespace = str(place.get("namespace") or "")
                named.append((ObjectId("", kind, namespace, str(place.get("name"))), place))
    scored = [
        ((len(key.name), key.namespace == wanted.namespace or not key.namespace), place)
        for key, place in named
        if key.name and key.name in wanted.name
    ]
    best = max((score for score, _ in scored), default=None)
    return [place for score, place in scored if score == best]


def name_span(definition: Place, label: str = "") -> Span:
    return next(definition.select("metadata.name"), definition.at("name")).span(label)


def locate(tree: Tree, manifest: Manifest, field: FieldPath) -> Span | None:
    found = definitions(tree, manifest.id)
    if not found or not field:
        return name_span(found[0]) if found else None
    rendered = dig(manifest.body, *field)
    pointer = "".join(f"/{step}" for step in field)
    # Each candidate: how much of the path it has, and whether its value is the rendered one.
    candidates: list[tuple[tuple[int, bool], Place]] = []
    reaching = [patch for patch in patches(tree) if any(patch.reaches(d.value) for d in found)]
    for document in [*(merge for patch in reaching for merge in patch.merges), *found]:
        place = document.nearest(manifest.body, field)
        candidates.append(((len(place.path) - len(document.path), place.value == rendered), place))
    for operation in (operation for patch in reaching for operation in patch.operations):
        path = str(operation.get("path"))
        if (pointer + "/").startswith(path + "/"):
            depth, value = path.count("/"), operation.at("value")
            place = value.nearest(dig(manifest.body, *field[:depth]), field[depth:])
            depth += len(place.path) - len(value.path)
            candidates.append(((depth, place.value == rendered), place))
    (depth, _), place = max(candidates, key=lambda candidate: candidate[0])
    return place.key_span() if depth else name_span(found[0])
