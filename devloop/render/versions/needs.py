"""The kustomize versions that a tree needs, and where two versions would render it differently."""

from collections.abc import Iterator
from dataclasses import dataclass

from packaging.version import Version

from devloop.diagnostics import Span
from devloop.manifests.yaml_file import Place
from devloop.render.scan.tree import Tree, despite_resources
from devloop.render.versions import detectors
from devloop.toolchain.binary import Binary
from devloop.toolchain.choice import Need
from devloop.toolchain.versions import Range, facts, releases

_MOST_PLACES = 20


def detect(name: str, tree: Tree) -> Iterator[Place]:
    found: Iterator[Place] = getattr(detectors, name)(tree)
    return found


@despite_resources
def field_needs(tree: Tree) -> list[Need]:
    needs: dict[str, Need] = {}
    for kustomization in tree.kustomizations.values():
        for place, field in kustomization.versioned:
            what = f"`{field.name}`"
            if field.versions and what + field.versions.spec not in needs:
                needs[what + field.versions.spec] = Need(
                    "field", what, field.versions, place.key_span
                )
    for name, form in facts("behaviours")["forms"].items():
        if first := next(detect(name, tree), None):
            versions, fix = Range(form["versions"]), form.get("fix", "")
            needs[name] = Need("field", form["what"], versions, first.span, fix)
    return list(needs.values())


def floor(needs: list[Need]) -> tuple[Version, Need] | None:
    """The oldest release that meets every need, and the need that asks for it."""
    oldest = [
        (next((v for v in releases("kustomize") if v in need.versions), Version("0")), need)
        for need in needs
    ]
    return max(oldest, key=lambda pair: pair[0], default=None)


def bug_needs(tree: Tree, binary: Binary) -> list[Need]:
    """The known bugs of this binary that the tree would trigger."""
    needs = []
    for name, change in facts("behaviours")["changes"].items():
        affected = Range(change["versions"])
        if not binary.surely_is(affected):
            continue
        if "bug" in change:
            if first := next(detect(name, tree), None):
                sound = _outside(affected)
                needs.append(Need("bug", change["bug"], sound, first.span, change["fix"]))
        elif change.get("repaired") and tree.remote_files:
            remote = (p for p in detect(name, tree) if p.file.path in tree.remote_files)
            if first := next(remote, None):
                what, fix = "anchors in a remote file", "copy the file into the project"
                needs.append(Need("bug", what, Range(">=5.0.0"), first.span, fix))
    return needs


def _outside(affected: Range) -> Range:
    return Range(f"<{affected.named[0]} | >={affected.named[-1]}")


@dataclass(frozen=True)
class Difference:
    cause: str
    spans: tuple[Span, ...]
    fix: str = ""


def differences(tree: Tree, ours: Version, theirs: Version) -> list[Difference]:
    """Why `theirs`, given the files as they are, would not yield what devloop does with `ours`."""
    found = []
    for need in field_needs(tree):
        if ours in need.versions and theirs not in need.versions and (span := need.where()):
            cause = f"{need.what} needs kustomize {need.versions}, so {theirs} fails"
            found.append(Difference(cause, (span,), need.fix))
    for name, change in facts("behaviours")["changes"].items():
        affected = Range(change["versions"])
        we_are = ours in affected and not change.get("repaired")
        if we_are != (theirs in affected):
            places = zip(range(_MOST_PLACES), detect(name, tree), strict=False)
            if spans := tuple(place.span() for _, place in places):
                cause = f"in {ours if we_are else theirs}, {change['inside']}"
                found.append(Difference(cause, spans, change.get("fix", "")))
    return found
