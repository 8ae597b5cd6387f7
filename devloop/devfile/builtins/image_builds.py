"""docker_build(), custom_build() and default_registry()."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from devloop.devfile.blob import Blob
from devloop.devfile.builtin import as_list, builtin, refuse
from devloop.devfile.builtin import context as current_load
from devloop.devfile.builtins.build_files import context_of, dep_of
from devloop.devfile.builtins.commands import CommandLine, command_of
from devloop.devfile.builtins.files import PathLike
from devloop.devfile.builtins.live_update import live_update_of
from devloop.diagnostics import Diagnostic, Problem, relative
from devloop.model.image_refs import parse_reference
from devloop.model.images import CustomBuild, DockerBuild, Image, Registry, Step

Strings = str | Sequence[str]


@dataclass
class Builds:
    images: list[Image] = field(default_factory=list)
    registry: Registry | None = None


@builtin
def docker_build(
    ref: str,
    context: PathLike,
    build_args: Mapping[str, str] | None = None,
    dockerfile: PathLike | None = None,
    dockerfile_contents: str | Blob | None = None,
    cache: Strings | None = None,
    live_update: Sequence[Step] | None = None,
    match_in_env_vars: bool = False,
    ignore: Strings | None = None,
    only: Strings | None = None,
    entrypoint: CommandLine | None = None,
    container_args: Sequence[str] | None = None,
    target: str = "",
    ssh: Strings = "",
    secret: Strings = "",
    network: str = "",
    extra_tag: Strings = "",
    cache_from: Strings = (),
    pull: bool = False,
    platform: str = "",
    extra_hosts: Strings = (),
) -> None:
    """Build an image with `docker build`, for the objects that refer to `ref`."""
    load = current_load()
    root = load.path(context)
    if not root.is_dir():
        load.inputs.add(root)
        refuse("context", f"{relative(root)} is not a folder", "name the folder to build from", 1)
    if dockerfile and dockerfile_contents:
        message = "`dockerfile` and `dockerfile_contents` exclude each other"
        refuse("dockerfile_contents", message, "give one of them")
    if cache:
        message, fix = "`cache` is obsolete and has no effect", "remove it, or use `cache_from`"
        span = load.site().argument("cache")
        load.notes.append(Diagnostic("image-argument-ignored", message, span, help=fix))
    for tag in _given(extra_tag):
        _check_reference("extra_tag", tag)

    path = None if dockerfile_contents else load.path(dockerfile or root / "Dockerfile")
    text = load.require(path).decode(errors="surrogateescape") if path else str(dockerfile_contents)
    tree, is_filtered = context_of(root, path, _given(ignore), _given(only))
    flags = {
        "target": target,
        "ssh": ssh,
        "secret": secret,
        "network": network,
        "cache-from": cache_from,
        "platform": platform,
        "add-host": extra_hosts,
    }
    options = [f"--{flag}={value}" for flag, values in flags.items() for value in _given(values)]
    build = DockerBuild(
        tree,
        text,
        path,
        tuple(sorted((build_args or {}).items())),
        (*options, *["--pull"] * pull),
        _given(extra_tag),
        is_filtered=is_filtered,
        folder=load.folder,
    )
    _declare(ref, build, live_update, match_in_env_vars, entrypoint, container_args)


@builtin
def custom_build(
    ref: str,
    command: CommandLine,
    deps: Sequence[PathLike],
    tag: str = "",
    disable_push: bool = False,
    skips_local_docker: bool = False,
    live_update: Sequence[Step] | None = None,
    match_in_env_vars: bool = False,
    ignore: Strings | None = None,
    entrypoint: CommandLine | None = None,
    container_args: Sequence[str] | None = None,
    command_bat_val: CommandLine = "",
    outputs_image_ref_to: PathLike = "",
    command_bat: CommandLine = "",
    image_deps: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    dir: str = "",
) -> None:
    """Build an image with a command of your own, which must produce `$EXPECTED_REF`."""
    load = current_load()
    if not (spec := command_of(command, dir, env)):
        refuse("command", "the command is empty", "give a string or a list of arguments", 1)
    if tag and outputs_image_ref_to:
        refuse("tag", "`tag` and `outputs_image_ref_to` exclude each other", "give one of them")
    if tag:
        _check_reference("tag", f"image:{tag}")
    trees = tuple(dep_of(root, _given(ignore)) for root in map(load.path, deps))
    output = load.path(outputs_image_ref_to) if outputs_image_ref_to else None
    build = CustomBuild(spec, trees, tag, disable_push, skips_local_docker, output)
    _declare(ref, build, live_update, match_in_env_vars, entrypoint, container_args, image_deps)


@builtin
def default_registry(host: str, host_from_cluster: str = "", single_name: str = "") -> None:
    """Push every image here, unless the cluster announces a registry of its own."""
    builds = current_load().state(Builds)
    if builds.registry:
        refuse("", "the default registry is already set", "call default_registry() once")
    for argument, value in (("host", host), ("host_from_cluster", host_from_cluster or host)):
        if not parse_reference(f"{value.rstrip('/')}/{single_name or 'image'}"):
            fix = "write it like localhost:5000 or registry.example/team, without a scheme"
            refuse(argument, f"images cannot be named {value}/{single_name or '...'}", fix)
    builds.registry = Registry(host.rstrip("/"), host_from_cluster.rstrip("/"), single_name)


def _declare(
    ref: str,
    build: DockerBuild | CustomBuild,
    steps: Sequence[Step] | None,
    match_in_env_vars: bool,
    entrypoint: CommandLine | None,
    container_args: Sequence[str] | None,
    bases: Sequence[str] = (),
) -> None:
    _check_reference("ref", ref, 0)
    load = current_load()
    image = Image(
        ref,
        build,
        live_update_of(steps or (), build.trees),
        match_in_env_vars,
        command_of(entrypoint or ()).argv,
        None if container_args is None else tuple(container_args),
        tuple(bases),
        span=load.site().span(),
    )
    images = load.state(Builds).images
    for other in images:
        if other.reference == image.reference:
            fix = "remove one of the two, or give it another name"
            twice = Diagnostic("bad-argument", f"{ref} is built twice", image.span, help=fix)
            raise Problem(twice.citing(other.span and other.span.labelled("first here")))
    images.append(image)


def _check_reference(argument: str, text: str, position: int | None = None) -> None:
    if not parse_reference(text):
        fix = "write it like team/web or registry.example/web:dev, with the name in lower case"
        refuse(argument, f"`{text}` is not an image reference", fix, position)


def _given(values: Strings | None) -> tuple[str, ...]:
    return tuple(filter(None, as_list(values)))
