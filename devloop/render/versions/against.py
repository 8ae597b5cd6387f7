"""Rendering each kustomize() call again with another kustomize, to see what differs."""

import os
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from devloop.diagnostics import Diagnostic, Problem, relative
from devloop.manifests.diff import diff
from devloop.model.events import Compared
from devloop.render.kustomize import KustomizeSource
from devloop.render.source import Source
from devloop.render.versions.needs import differences
from devloop.render.versions.production import Target
from devloop.toolchain.choice import Need, Request
from devloop.toolchain.versions import Range


@dataclass(frozen=True)
class OtherSide:
    request: Request
    deployer: str = ""


def other_side(text: str) -> OtherSide:
    """Raises ValueError if `text` is neither a binary nor a target."""
    if path := text if os.path.isfile(text) else shutil.which(text):
        return OtherSide(Request("kustomize", given=Path(path).absolute()))
    target = Target.parse(text)
    if target.kustomize is None:
        raise Problem(target.unknown(None))
    need = Need("declared", "--against", Range.matching(str(target.kustomize)), lambda: None)
    return OtherSide(Request("kustomize", (need,)), target.name if target.host else "")


def compare(
    sources: Iterable[Source], other: OtherSide, report: Callable[[list[Diagnostic]], None]
) -> list[Compared]:
    pairs = []
    for ours in (source for source in sources if isinstance(source, KustomizeSource)):
        options = replace(ours.options, request=other.request, deployed_by=None, repair=False)
        pairs.append((ours, KustomizeSource(ours.call, options, ours.renderer)))
        pairs[-1][1].start()
    return [_compared(ours, theirs, other, report) for ours, theirs in pairs]


def _compared(
    ours: KustomizeSource,
    theirs: KustomizeSource,
    other: OtherSide,
    report: Callable[[list[Diagnostic]], None],
) -> Compared:
    before = {manifest.id: manifest for manifest in ours.output().manifests}
    try:
        changes = diff(before, {manifest.id: manifest for manifest in theirs.output().manifests})
    except Problem as problem:
        report([problem.diagnostic])
        changes = None
    report([note for note in theirs.attempt.notes if note.code == "tool-downloaded"])
    here, there = (
        source.attempt.choice and source.attempt.choice.binary for source in (ours, theirs)
    )
    causes = []
    if changes != [] and ours.tree and here and there and here.engine and there.engine:
        causes = [
            f"{relative(found.spans[0].path)}:{found.spans[0].line}: {found.cause}"
            for found in differences(ours.tree, here.engine, there.engine)
        ]
    name = str(there or "the other kustomize") + (other.deployer and f" ({other.deployer})")
    return Compared(
        ours.title, str(here), name, tuple(changes or ()), tuple(causes), changes is None
    )
