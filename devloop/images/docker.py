"""One build of one image, through the user's `docker` or a command of their own."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from devloop.diagnostics import Diagnostic, Problem, relative
from devloop.images.context import copied_context
from devloop.images.delivery import Delivery
from devloop.images.dockerfile import with_bases
from devloop.images.failures import explain_build, last_lines
from devloop.model.image_refs import parse_reference
from devloop.model.images import CustomBuild, DockerBuild, Image, Images
from devloop.process import Finished, children, environment

_NOISE = (" ---> ", "Sending build context", "Removing intermediate", "Successfully built")


@dataclass(frozen=True)
class Job:
    image: Image
    delivery: Delivery
    # Each image that this one builds on, with its reference in Docker.
    bases: Mapping[Image, str]
    # Every file and folder of the context.
    entries: Callable[[], Iterable[Path]]
    show: children.OnLine

    async def build(self) -> str:
        """The reference of the new image, as Docker knows it."""
        build = self.image.build
        try:
            if isinstance(build, DockerBuild):
                return await self._docker_build(build)
            return await self._custom_build(build)
        except (OSError, ValueError) as error:
            fix = "check that the program is installed, and that the build's files can be read"
            raise self._failure(f"cannot be built: {error}", fix) from None

    async def _docker_build(self, build: DockerBuild) -> str:
        dockerfile = with_bases(build, self._built_base).encode(errors="surrogateescape")
        async with contextlib.AsyncExitStack() as stack:
            context = build.context.root
            if build.is_filtered:
                context = await stack.enter_async_context(copied_context(context, self.entries))
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="devloop-build-"))
            id_file = Path(folder, "id")
            argv = ["docker", "build", f"--iidfile={id_file}", *build.options]
            argv += [f"--build-arg={name}={value}" for name, value in build.build_args]
            argv += [f"--tag={tag}" for tag in build.extra_tags]
            argv += ["--file=-", str(context)]
            finished = await children.run(
                argv,
                cwd=build.folder,
                env={"BUILDKIT_PROGRESS": "plain", **environment.current()},
                stdin=dockerfile,
                on_line=self._show_unless_noise,
                keep_stdout=False,
            )
            if finished.code:
                raise Problem(explain_build(self.image, build, finished.stderr))
            return await self._tag_by_content(id_file.read_text().strip())

    async def _show_unless_noise(self, line: str) -> None:
        if line and not line.startswith(_NOISE):
            await self.show(line)

    def _built_base(self, written: str) -> str | None:
        base = Images(tuple(self.bases)).matching(written)
        return self.bases[base] if base else None

    async def _custom_build(self, build: CustomBuild) -> str:
        expected = self.delivery.local_name(self.image, f"devloop-build-{time.time_ns()}")
        if build.tag:
            expected = f"{self.image.reference.repository}:{build.tag}"
        if output := build.outputs_image_ref_to:
            output.unlink(missing_ok=True)
        finished = await children.run(
            build.command.argv,
            cwd=build.command.folder,
            env=build.command.environment() | self._variables(None if output else expected),
            on_line=self.show,
            keep_stdout=False,
        )
        if finished.code:
            fix = "correct the command, or the files that it uses"
            raise self._failure(f"failed to build: the command {finished.ending}", fix, finished)
        if output:
            return self._reference_in(output)
        if build.skips_local_docker:
            return expected
        if not (image_id := await ids_of([expected])):
            fix = (
                "tag it as $EXPECTED_REF; if it is not built in Docker, set skips_local_docker=True"
            )
            raise self._failure("is not in Docker after its command has run", fix)
        # A command that delivers the image has done so under the name that it was given.
        if build.disable_push and not build.tag:
            return expected
        return await self._tag_by_content(image_id)

    def _variables(self, expected: str | None) -> dict[str, str]:
        found = {}
        for index, name in enumerate(self.image.bases):
            found[f"TILT_IMAGE_{index}"] = self._built_base(name) or name
        if registry := self.delivery.registry:
            found |= dict.fromkeys(("EXPECTED_REGISTRY", "REGISTRY_HOST"), registry.host)
        if expected:
            repository, _, tag = expected.rpartition(":")
            path = repository.removeprefix(f"{registry.host}/") if registry else repository
            found |= {"EXPECTED_REF": expected, "EXPECTED_IMAGE": path, "EXPECTED_TAG": tag}
        return found

    def _reference_in(self, output: Path) -> str:
        written = output.read_text(errors="replace").strip() if output.is_file() else ""
        if not parse_reference(written):
            fix = "let the command write the image's full reference, and nothing else, to that file"
            raise self._failure(f"has no reference in {relative(output)}", fix)
        return written

    async def _tag_by_content(self, image_id: str) -> str:
        reference = self.delivery.local_name(self.image, f"devloop-{image_id.split(':')[-1][:16]}")
        finished = await children.run(["docker", "tag", image_id, reference])
        if finished.code:
            fix = "use a builder that loads its images into Docker: `docker buildx use default`"
            raise self._failure(f"cannot be tagged as {reference}", fix, finished)
        return reference

    def _failure(self, what: str, fix: str, finished: Finished | None = None) -> Problem:
        notes = last_lines(finished.stderr) if finished else ()
        message, span = f"{self.image.name} {what}", self.image.span
        return Problem(Diagnostic("image-build-failed", message, span, help=fix, notes=notes))


async def ids_of(references: Sequence[str]) -> str:
    """The IDs of those that Docker has, one on each line."""
    try:
        argv = ["docker", "image", "inspect", "--format={{.Id}}", "--", *references]
        return (await children.run(argv)).stdout.decode(errors="replace").strip()
    except OSError:
        return ""
