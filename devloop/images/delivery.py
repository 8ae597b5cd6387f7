"""How images get to a cluster, and what they are called on the way."""

import asyncio
import contextlib
import re
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from devloop.diagnostics import Diagnostic, Problem
from devloop.images.failures import last_lines
from devloop.images.shared_daemon import why_not_shared
from devloop.manifests.objects import dig
from devloop.manifests.reader import YamlError, parse
from devloop.model.destination import Destination, Product
from devloop.model.images import CustomBuild, Image, Registry
from devloop.process import children, environment

_PUSH = ("docker", "push")
_NAME_ONE = "name a registry that the cluster can pull from with default_registry()"
_MICROK8S_REGISTRY = 'run `microk8s enable registry`, and add default_registry("localhost:32000")'
_NOT_PUSHED = "an image for a local cluster is never pushed under its own name"

_turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


@dataclass(frozen=True)
class Delivery:
    description: str
    # Takes the reference as its last argument. Empty if the cluster sees Docker's images.
    command: tuple[str, ...] = ()
    registry: Registry | None = None
    is_local: bool = False
    one_at_a_time: bool = False
    # A pattern in the command's output that means failure, whatever its exit code.
    failure: str = ""
    # Set if there is no way to the cluster. `description` then says why.
    fix: str = ""

    def check(self, image: Image) -> None:
        """Raises Problem if the image could not be delivered, so that no build is wasted."""
        if self.fix and not _delivers_itself(image):
            raise _undelivered(image, (self.description, _NOT_PUSHED), self.fix)

    async def send(self, image: Image, reference: str, show: children.OnLine) -> None:
        """Get an image that Docker knows by this reference to the cluster. Raises Problem."""
        if _delivers_itself(image):
            return
        self.check(image)
        # A command with `outputs_image_ref_to` chooses the reference itself.
        if self.is_local and self.registry and not reference.startswith(f"{self.registry.host}/"):
            why = f"its command named it {reference}, which is not in {self.registry.host}"
            fix = "let the command name it under $EXPECTED_REGISTRY, or set disable_push=True"
            raise _undelivered(image, (why, _NOT_PUSHED), fix)
        await show(self.description)
        if self.command and (notes := await self._run(reference)):
            fix = "check that command and its login, or name a registry with default_registry()"
            raise _undelivered(image, (self.description, *notes), fix)

    async def _run(self, reference: str) -> tuple[str, ...]:
        """What went wrong, if anything."""
        turn = _turns.setdefault(asyncio.get_running_loop(), asyncio.Lock())
        try:
            async with turn if self.one_at_a_time else contextlib.nullcontext():
                finished = await children.run([*self.command, reference], keep_stdout=False)
        except OSError as error:
            return (f"`{self.command[0]}` cannot start: {error.strerror}",)
        if finished.code or (self.failure and re.search(self.failure, finished.stderr)):
            return last_lines(finished.stderr) or (f"`{self.command[0]}` {finished.ending}",)
        return ()

    def local_name(self, image: Image, tag: str) -> str:
        repository, registry = image.reference.repository, self.registry
        if registry is None:
            return f"{repository}:{tag}"
        if registry.single_name:
            return f"{registry.host}/{registry.single_name}:{repository.split('/')[-1]}-{tag}"
        if repository.startswith(f"{registry.host}/"):
            return f"{repository}:{tag}"
        return f"{registry.host}/{re.sub('[/:@]', '_', repository).lower()}:{tag}"

    def cluster_name(self, local: str) -> str:
        registry = self.registry
        if registry and registry.host_from_cluster and local.startswith(f"{registry.host}/"):
            return registry.host_from_cluster + local.removeprefix(registry.host)
        return local


def choose_delivery(destination: Destination, default: Registry | None) -> Delivery:
    delivery = _choose(destination, default)
    return replace(delivery, is_local=destination.is_local)


def _choose(destination: Destination, default: Registry | None) -> Delivery:
    cluster, product = destination.cluster, destination.product
    if announced := _announced(destination.registry_hosting):
        how = f"pushing to {announced.host}, the registry that the cluster announces"
        return Delivery(how + " in place of default_registry()" * bool(default), _PUSH, announced)
    if default:
        return Delivery(f"pushing to {default.host}, the default registry", _PUSH, default)
    load: tuple[str, ...]
    if product == Product.KIND:
        load = ("kind", "load", "docker-image", f"--name={cluster.removeprefix('kind-')}")
        return Delivery("loading with kind, since the cluster announces no registry", load)
    if product == Product.K3D:
        # The default mode only logs a node's errors, and exits with 0.
        name = cluster.removeprefix("k3d-")
        load = ("k3d", "image", "import", "--mode=direct", f"--cluster={name}")
        how = "importing with k3d, since the cluster announces no registry"
        return Delivery(how, load, one_at_a_time=True)
    shared = Delivery(f"leaving it in the Docker daemon that {cluster} shares")
    if product == Product.MINIKUBE:
        if environment.current().get("MINIKUBE_ACTIVE_DOCKERD") == cluster:
            return shared
        # It exits with 0 when a node fails to load the image, and says so only in its log.
        load = ("minikube", "image", "load", "--alsologtostderr", f"--profile={cluster}")
        how = "loading with minikube, since the cluster announces no registry"
        return Delivery(how, load, failure=r"failed pushing to:[ \t]*\S")
    if product and product.may_share_docker:
        why = why_not_shared(destination)
        fix = f"let {product} run both Docker and the pods, and restart devloop; or {_NAME_ONE}"
        return Delivery(why, fix=fix) if why else shared
    if destination.is_local:
        why = (
            f"{product} announces no registry, and devloop has no other way to load images into it"
        )
        fix = _MICROK8S_REGISTRY if product == Product.MICROK8S else _NAME_ONE
        return Delivery(why, fix=fix)
    return Delivery("pushing under its own name, since no registry is set or announced", _PUSH)


def _delivers_itself(image: Image) -> bool:
    build = image.build
    return isinstance(build, CustomBuild) and (build.disable_push or build.skips_local_docker)


def _undelivered(image: Image, notes: tuple[str, ...], fix: str) -> Problem:
    message = f"{image.name} did not reach the cluster"
    return Problem(Diagnostic("image-not-delivered", message, image.span, notes=notes, help=fix))


def _announced(hosting: str) -> Registry | None:
    try:
        fields = dig(parse(hosting), 0)
    except YamlError:
        return None
    host, inside = dig(fields, "host"), dig(fields, "hostFromContainerRuntime")
    return Registry(str(host), str(inside or "")) if host else None
