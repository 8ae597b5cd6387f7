"""One object is defined twice."""

import re

from devloop.diagnostics import Diagnostic, Span
from devloop.manifests.objects import ObjectId
from devloop.manifests.yaml_file import Place
from devloop.render.failures.failure import Failure, Rules
from devloop.render.failures.identity import ID, parse_id
from devloop.render.scan.locate import definitions, name_span
from devloop.render.scan.tree import Reference

rules = Rules()


@rules.on(rf"already registered id: ({ID})|id '\"?({ID})\"?' already used")
def _defined_twice(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    tree, (wanted, _) = failure.tree, parse_id(match[1] or match[2])
    for owner in failure.suspects:
        places = definitions(tree, wanted, None if owner.get("kind") == "Component" else owner)
        brought: list[tuple[Reference, Place]] = []
        for reference in owner.references:
            child = tree.included(reference)
            files = [tree.files.get(reference.path)] if reference.role == "resource" else []
            if child:
                files = [*tree.read("resource", under=child)]
                files += [k.top.file for k in tree.below(child) if k.top]
            brought += [(reference, place) for place in places if place.file in files]
        if owner.get("kind") == "Component" and len(brought) == 1:
            brought[:0] = [(brought[0][0], p) for p in places if p is not brought[0][1]][:1]
        if len(brought) > 1:
            return _twice(wanted, *brought[0], *brought[-1])
    return None


def _twice(
    wanted: ObjectId, earlier: Reference, first: Place, later: Reference, second: Place
) -> Diagnostic:
    main: Span = later.place.span("this brings it in again")
    fix = "remove one; to change an object from a base, list the file under `patches` instead"
    if first is second:
        fix = "include the shared file or base once, or give each use a namePrefix or namespace"
        related = [earlier.place.span("first brought in here"), name_span(first, "defined here")]
    elif earlier is later and first.file is second.file:
        main, related, fix = (
            name_span(second),
            [name_span(first, "first defined here")],
            "remove one",
        )
    else:
        related = [name_span(first, "first defined here"), name_span(second, "and again here")]
    message = f"{wanted} is defined twice"
    return Diagnostic("duplicate-object", message, main, related=tuple(related), help=fix)


@rules.on(r'produces ID conflict.*?"kind":"(\w+)".*?previousNames":"(.*?)[",]')
def _same_after_move(failure: Failure, match: re.Match[str]) -> Diagnostic | None:
    places = [p for p in failure.tree.objects(match[1]) if p.get("metadata.name") == match[2]]
    for namespace in failure.select("namespace"):
        return Diagnostic(
            "duplicate-object",
            f"moving everything to namespace {namespace.value} makes two {match[1]}s the same",
            namespace.span(),
            related=tuple(name_span(place, "one of them") for place in places[:2]),
            help="rename one, or set namespaces in the bases instead",
        )
    return None
