"""The way that an image takes to each kind of cluster, with scripts for the clusters' tools."""

import asyncio
from dataclasses import replace
from pathlib import Path

import pytest

from devloop.diagnostics import Problem
from devloop.images.delivery import choose_delivery
from devloop.model.command import Command
from devloop.model.destination import Destination, Product
from devloop.model.images import CustomBuild, DockerBuild, Image, Registry, SourceTree
from tests.support.images import declare, in_event_loop, keeping

IMAGE = Image("team/web", DockerBuild(SourceTree(Path()), "FROM scratch"))
CUSTOM = CustomBuild(Command(("true",), Path()))
PUSH = "docker push"


def local(cluster, product, **fields):
    return Destination(cluster, "c", Path("kubectl"), product=product, is_local=True, **fields)


def other(hosting=""):
    return Destination("any", "c", Path("kubectl"), hosting)


@pytest.fixture(autouse=True)
def tools(project, monkeypatch):
    monkeypatch.setenv("PATH", project.env["PATH"])
    monkeypatch.setenv("XDG_CACHE_HOME", project.env["XDG_CACHE_HOME"])
    monkeypatch.delenv("MINIKUBE_ACTIVE_DOCKERD", raising=False)
    monkeypatch.delenv("DOCKER_HOST", raising=False)
    monkeypatch.chdir(project.root)


async def ignore(line):
    pass


@pytest.mark.parametrize(
    ("destination", "default", "command", "name"),
    [
        (
            local(
                "kind-a", Product.KIND, registry_hosting="host: h:1\nhostFromContainerRuntime: i:2"
            ),
            None,
            PUSH,
            "i:2/team_web:t",
        ),
        (other("host: h:1"), Registry("r.example"), PUSH, "h:1/team_web:t"),
        (other(), Registry("r.example", single_name="me"), PUSH, "r.example/me:web-t"),
        (local("microk8s-cluster", Product.MICROK8S), Registry("h:1"), PUSH, "h:1/team_web:t"),
        (local("kind-a", Product.KIND), None, "kind load docker-image --name=a", "team/web:t"),
        (
            local("k3d-a", Product.K3D),
            None,
            "k3d image import --mode=direct --cluster=a",
            "team/web:t",
        ),
        (
            local("dev", Product.MINIKUBE),
            None,
            "minikube image load --alsologtostderr --profile=dev",
            "team/web:t",
        ),
        (local("docker-desktop", Product.DOCKER_DESKTOP), None, "", "team/web:t"),
        (other("a: b: c"), None, PUSH, "team/web:t"),
    ],
)
def test_the_way_and_the_name(destination, default, command, name):
    delivery = choose_delivery(destination, default)
    assert (" ".join(delivery.command), delivery.fix) == (command, "")
    assert delivery.cluster_name(delivery.local_name(IMAGE, "t")) == name


@pytest.mark.parametrize("product", Product)
def test_no_local_cluster_gets_a_push_without_a_registry(product):
    delivery = choose_delivery(local("a", product, runtime="containerd"), None)
    assert "push" not in delivery.command


@pytest.mark.parametrize(
    ("cluster", "product", "runtime", "host", "is_shared"),
    [
        ("colima", Product.COLIMA, "docker", "unix:///h/.colima/default/docker.sock", True),
        ("colima-a", Product.COLIMA, "docker", "unix:///h/.config/colima/a/docker.sock", True),
        ("colima-a", Product.COLIMA, "docker", "unix:///h/.colima/default/docker.sock", False),
        ("colima", Product.COLIMA, "containerd", "", False),
        ("rancher-desktop", Product.RANCHER_DESKTOP, "docker", "unix:///h/.rd/docker.sock", True),
        ("rancher-desktop", Product.RANCHER_DESKTOP, "containerd", "", False),
        ("orbstack", Product.ORBSTACK, "", "unix:///h/.docker/run/docker.sock", False),
        ("docker-desktop", Product.DOCKER_DESKTOP, "", "unix:///h/.docker/run/docker.sock", True),
        ("docker-desktop", Product.DOCKER_DESKTOP, "containerd", "", True),
        ("docker-desktop", Product.DOCKER_DESKTOP, "docker", "ssh://builder", False),
    ],
)
def test_a_shared_daemon(cluster, product, runtime, host, is_shared):
    delivery = choose_delivery(local(cluster, product, runtime=runtime, docker_host=host), None)
    assert (delivery.command, not delivery.fix) == ((), is_shared)


@in_event_loop
async def test_with_no_way_in_nothing_is_built_or_pushed(project, golden):
    project.script("docker", 'echo "$@" >> calls')
    project.write({"web/Dockerfile": "FROM scratch"})
    destination = local("microk8s-cluster", Product.MICROK8S)
    async with keeping(
        project, declare(project, 'docker_build("web", "web")'), destination
    ) as kept:
        golden("image-not-delivered.no-way", await kept.diagnostic("image-not-delivered"))
        assert not (project / "calls").exists()
        itself = declare(project, 'custom_build("web", "true", [], skips_local_docker=True)')
        kept.keeper.update(itself, {"web": True})
        assert (await kept.ready()).startswith("web:")


@in_event_loop
async def test_a_reference_outside_the_registry_is_not_pushed(project):
    project.script("docker", 'echo "$@" >> calls')
    delivery = choose_delivery(local("kind-a", Product.KIND), Registry("h:1"))
    image = replace(IMAGE, build=CUSTOM)
    with pytest.raises(Problem, match="not in h:1"):
        await delivery.send(image, "team/web:1", ignore)
    await delivery.send(image, "h:1/web:1", ignore)
    assert (project / "calls").read_text() == "push h:1/web:1\n"


@in_event_loop
async def test_minikubes_exit_code_is_not_trusted(project):
    delivery = choose_delivery(local("dev", Product.MINIKUBE), None)
    project.script("minikube", "echo 'failed pushing to: ' >&2; echo done >&2")
    await delivery.send(IMAGE, "team/web:1", ignore)
    project.script("minikube", "echo 'failed pushing to: dev-m02' >&2")
    with pytest.raises(Problem, match="dev-m02"):
        await delivery.send(IMAGE, "team/web:1", ignore)


@in_event_loop
async def test_k3d_imports_take_turns(project):
    project.script("k3d", "echo start >> calls; sleep 0.1; echo end >> calls")
    ways = [choose_delivery(local("k3d-a", Product.K3D), None) for _ in range(3)]
    await asyncio.gather(*(way.send(IMAGE, "team/web:1", ignore) for way in ways))
    assert (project / "calls").read_text().split() == ["start", "end"] * 3


@in_event_loop
async def test_a_live_update_uses_the_runs_own_kubeconfig(project):
    project.script("kubectl", 'echo "$@" > calls; exec sh')
    project.write({"web/page": "one"})
    steps = f'[initial_sync(), sync("web", "{project.base}/container")]'
    devfile = f'custom_build("web", "true", ["web"], skips_local_docker=True, live_update={steps})'
    destination = Destination("any", "c", project.bin / "kubectl", kubeconfig=Path("ours"))
    async with keeping(project, declare(project, devfile), destination) as kept:
        spec = {"containers": [{"name": "main", "image": await kept.ready()}]}
        running = {"name": "main", "containerID": "1", "state": {"running": {}}}
        pod = {"metadata": {"name": "a"}, "spec": spec, "status": {"containerStatuses": [running]}}
        kept.keeper.set_pods("web", [pod])
        await kept.until(lambda: kept.said("synced"))
    kubectl_arguments, _ = (project / "calls").read_text().split(" -- ")
    assert "--kubeconfig=ours" in kubectl_arguments.split()
