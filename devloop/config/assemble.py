"""From what the Devfile declared to a frozen Config."""

from devloop.config.builtins.yaml_sources import Registered
from devloop.config.context import Context
from devloop.diagnostics import Diagnostic, Problem
from devloop.manifests.objects import Manifest, ObjectId
from devloop.model.config import Config
from devloop.render.source import Source


def assemble(context: Context, partial: bool, notes: list[Diagnostic]) -> Config:
    manifests: list[Manifest] = []
    objects: dict[ObjectId, Manifest] = {}
    origins: dict[ObjectId, Source] = {}
    for source, allow_duplicates in context.state(Registered).sources:
        for manifest in source.output().manifests:
            if manifest.id in objects and not allow_duplicates:
                raise Problem(_twice(objects[manifest.id], origins[manifest.id], manifest, source))
            manifests.append(manifest)
            objects[manifest.id], origins[manifest.id] = manifest, source
    return Config(tuple(manifests), objects, origins, partial)


def _twice(first: Manifest, earlier: Source, second: Manifest, later: Source) -> Diagnostic:
    found = Diagnostic(
        "duplicate-object",
        f"{second.id} is defined twice",
        later.locate(second),
        help="remove one, or pass allow_duplicates=True to k8s_yaml() to let the last one win",
    )
    place = earlier.locate(first)
    found = found.citing(place and place.labelled("first defined here"))
    found = found.citing(earlier.call.site.span().labelled("first brought in by this call"))
    return found.citing(later.call.site.span().labelled("brought in again by this call"))
