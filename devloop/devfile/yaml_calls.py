"""Naming each k8s_yaml() call, so that a later run can tell when one has stopped yielding objects."""

import collections
from collections.abc import Iterator, Sequence

from devloop.diagnostics.call_site import CallSite
from devloop.manifests.objects import ObjectId
from devloop.model.config import YamlCall
from devloop.model.hashing import short_hash
from devloop.render.source import FileSource, Source


def yaml_calls(
    calls: Sequence[tuple[CallSite, Sequence[Source]]],
) -> tuple[tuple[YamlCall, ...], dict[ObjectId, str]]:
    """The calls, and the id of the one that yields each object."""
    found: list[YamlCall] = []
    call_of: dict[ObjectId, str] = {}
    seen: collections.Counter[tuple[str, str]] = collections.Counter()
    for site, sources in calls:
        for title, part in _parts(sources):
            # By its text and not its line number, so that an edit elsewhere changes nothing.
            likeness = (site.span().text.strip(), title)
            seen[likeness] += 1
            call_id = short_hash(*likeness, seen[likeness])[:8]
            keys = [manifest.id for source in part for manifest in source.output().manifests]
            found.append(YamlCall(call_id, site, is_empty=not keys))
            call_of |= dict.fromkeys(keys, call_id)
    return tuple(found), call_of


def _parts(sources: Sequence[Source]) -> Iterator[tuple[str, Sequence[Source]]]:
    """Each render or command can fail on its own. Emptying one file among several is an edit."""
    files = [source for source in sources if isinstance(source, FileSource)]
    if files or not sources:
        yield "", files
    for source in sources:
        if not isinstance(source, FileSource):
            yield source.title, [source]
