"""What the builtins for images have declared by the end of a load."""

import graphlib
from collections.abc import Collection
from dataclasses import replace

from devloop.devfile.builtins.image_builds import (
    Builds,
)
from devloop.devfile.builtins.image_locators import Located
from devloop.devfile.builtins.live_update import (
    check_steps_are_used,
    check_steps_are_watched,
)
from devloop.devfile.context import Context
from devloop.diagnostics import Diagnostic, Problem, nearest
from devloop.images.dockerfile import images_named
from devloop.manifests.objects import Manifest
from devloop.model.image_places import places_in
from devloop.model.image_refs import parse_reference
from devloop.model.images import DockerBuild, Image, Images


def declared_images(context: Context) -> Images:
    check_steps_are_used(context)
    builds, located = context.state(Builds), context.state(Located)
    unlinked = Images(tuple(builds.images))
    images = Images(
        tuple(replace(image, bases=_bases(image, unlinked)) for image in unlinked.all),
        builds.registry,
        tuple(located.locators),
        tuple(located.kinds),
        context.unwatched,
    )
    _check_for_rings(images)
    for image in images.all:
        check_steps_are_watched(images.chain(image.name))
    return images


def unused_image_warnings(
    images: Images, used: set[str], suppressed: list[str], manifests: Collection[Manifest] = ()
) -> list[Diagnostic]:
    """`suppressed` holds references, or `*` for all."""
    needed = {each.name for name in used for each in images.chain(name)}
    quiet = set(map(parse_reference, suppressed))
    return [
        Diagnostic(
            "image-unused",
            f"no object refers to {image.name}, so it is not built",
            image.span,
            help=_how_to_use(image, manifests),
        )
        for image in images.all
        if image.name not in needed and image.reference not in quiet and "*" not in suppressed
    ]


def _how_to_use(image: Image, manifests: Collection[Manifest]) -> str:
    fields = (field for manifest in manifests for field in places_in(manifest, ()))
    written = (parse_reference(field.written) for field in fields if field.kind == "container")
    in_use = {reference.repository for reference in written if reference}
    name = image.reference.repository
    # Most often only the registry differs.
    same_name = sorted(
        each for each in in_use if each.rpartition("/")[2] == name.rpartition("/")[2]
    )
    if near := next(iter(same_name), None) or nearest(name, in_use):
        return f"a container has the image `{near}`; if that is meant, build it under that name"
    return "use this name as a container's `image`; for a custom resource, call k8s_kind()"


def _bases(image: Image, images: Images) -> tuple[str, ...]:
    if isinstance(image.build, DockerBuild):
        found = (images.matching(mention.reference) for mention in images_named(image.build))
        # An image may start from a published version of itself.
        return tuple(dict.fromkeys(base.name for base in found if base and base is not image))
    names = []
    for written in image.bases:
        if not (base := images.matching(written)):
            message = f"`image_deps` names {written}, which nothing builds"
            fix = "declare it with docker_build() or custom_build()"
            raise Problem(Diagnostic("bad-argument", message, image.span, help=fix))
        names.append(base.name)
    return tuple(names)


def _check_for_rings(images: Images) -> None:
    try:
        graphlib.TopologicalSorter({image.name: image.bases for image in images.all}).prepare()
    except graphlib.CycleError as error:
        ring = error.args[1][::-1]
        span = next(image.span for image in images.all if image.name == ring[0])
        message = f"images build on each other in a ring: {' -> '.join(ring)}"
        fix = "let one of them start from another image"
        raise Problem(Diagnostic("bad-argument", message, span, help=fix)) from None
