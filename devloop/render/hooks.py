"""Helm hooks that Helm itself would not run at an install or an upgrade."""

from devloop.diagnostics import Diagnostic, listing
from devloop.manifests.objects import Manifest, dig
from devloop.render.source import Source

_ANNOTATION = "helm.sh/hook"
_AT_DEPLOY = {"pre-install", "post-install", "pre-upgrade", "post-upgrade", "crd-install"}
_TESTS = {"test", "test-success", "test-failure"}


def is_for_another_time(manifest: Manifest) -> bool:
    events = _events(manifest)
    return bool(events) and _AT_DEPLOY.isdisjoint(events)


def left_out_warnings(manifest: Manifest, source: Source) -> list[Diagnostic]:
    """None for a chart's tests, which nobody expects a deploy to run."""
    events = _events(manifest)
    if _TESTS.issuperset(events):
        return []
    return [
        Diagnostic(
            "helm-hook",
            f"{manifest.id} is a Helm hook for {listing(events, 6)}, so it is not deployed",
            source.locate(manifest, ("metadata", "annotations", _ANNOTATION)),
            notes=("devloop runs no hook at `down` either",),
            help="to deploy it, add post-install to the annotation; "
            "to silence this, leave it out with filter_yaml()",
        )
    ]


def _events(manifest: Manifest) -> list[str]:
    if not manifest.may_mention(_ANNOTATION):
        return []
    written = str(dig(manifest.metadata, "annotations", _ANNOTATION) or "")
    return [event.strip().lower() for event in written.split(",") if event.strip()]
