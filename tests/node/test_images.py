import asyncio
import contextlib
import shutil
import statistics
import subprocess
import time
from dataclasses import replace

import pytest

from devloop.images.containers import containers_of
from devloop.manifests.reader import parse
from extensions.restart_process import docker_build_with_restart
from tests.support.images import declare, deployment, in_event_loop, keeping
from tests.support.project import PATIENCE

pytestmark = pytest.mark.node

LIVE = """
docker_build("web", "web", live_update=[
    fall_back_on("web/src/schema"),
    sync("web/src", "/app"),
    run("echo ran >> /tmp/runs", trigger="web/src/deps"),
])
"""


@pytest.fixture
def web(project, node, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", project.env["XDG_CACHE_HOME"])
    monkeypatch.chdir(project.root)
    dockerfile = f'FROM {node.base_image}\nCOPY src /app\nCMD ["sleep", "3600"]\n'
    project.write({"web/Dockerfile": dockerfile, "web/src/page": node.namespace})
    return project


def in_image(reference, script):
    argv = ["docker", "run", "--rm", "--network=none", reference, "sh", "-c", script]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


class Deployed:
    def __init__(self, node, kept):
        self.node, self.keeper = node, kept.keeper

    async def apply(self, replicas=1, **container):
        manifest = self.keeper.inject(deployment("web", replicas, **container))
        self.node.kubectl("apply", "-f", "-", stdin=manifest.text)
        return await self.running(replicas)

    async def running(self, replicas, other_than=()):
        deadline, reference = time.monotonic() + 2 * PATIENCE, self.keeper.state("web").reference
        while True:
            pods = await asyncio.to_thread(self.node.pods)
            self.keeper.set_pods("web", pods)
            found = [
                c for c in containers_of(pods) if c.reference == reference and not c.has_crashed
            ]
            if len(found) == replicas and set(found).isdisjoint(other_than):
                return found
            assert time.monotonic() < deadline, pods
            await asyncio.sleep(0.3)

    async def expect(self, container, script, expected):
        deadline, argv = time.monotonic() + PATIENCE, ("exec", container.pod, "--", "sh", "-c")
        while (found := await self._output(*argv, script)) != expected:
            assert time.monotonic() < deadline, found

    async def _output(self, *argv):
        return await asyncio.to_thread(self.node.kubectl, *argv, check=False)


@contextlib.asynccontextmanager
async def deploying(project, node, devfile, **names):
    async with keeping(project, declare(project, devfile, **names), node.destination) as kept:
        await kept.ready()
        yield kept, Deployed(node, kept)


@in_event_loop
async def test_builds_follow_edits_and_outlive_a_mistake(web, node):
    devfile = 'docker_build("web", "web", network="host")'
    async with deploying(web, node, devfile) as (kept, cluster):
        first = await kept.ready()
        web.write({"web/src/page": "second"})
        second = await kept.ready(other_than=first)
        [container] = await cluster.apply()
        await cluster.expect(container, "cat /app/page", "second")

        web.edit("web/Dockerfile", "CMD", "# a comment\nRUN echo oh no \\\n  && false\nCMD")
        kept.keeper.update(declare(web, devfile), {"web": True})
        failure = await kept.diagnostic("image-build-failed")
        assert (failure.span.path, failure.span.line) == (web / "web/Dockerfile", 4)
        assert "oh no" in "\n".join(failure.notes)
        assert kept.keeper.state("web").reference == second


@in_event_loop
async def test_a_restart_builds_only_what_docker_has_lost(web, node):
    async def start():
        async with deploying(web, node, 'docker_build("web", "web")') as (kept, _):
            return await kept.ready(), kept.said("reused")

    reference, reused = await start()
    assert not reused
    assert await start() == (reference, 1)
    subprocess.run(["docker", "rmi", reference], check=True, capture_output=True)
    assert (await start())[1] == 0


@in_event_loop
async def test_bases_filters_and_custom_builds(web, node):
    web.write({"base/Dockerfile": f"FROM {node.base_image}\nCOPY mark /\n", "base/mark": "one"})
    web.write({"web/src/a.log": "", "web/src/b.tmp": "", "web/.dockerignore": "**/*.tmp"})
    devfile = """
    custom_build("base", 'docker build -t "$EXPECTED_REF" base', ["base"])
    docker_build("web", "web", only="src", ignore="**/*.log", build_args={"FROM": "base"},
                 dockerfile_contents="ARG FROM\\nFROM $FROM\\nCOPY . /app")
    """
    async with deploying(web, node, devfile) as (kept, _):
        first = await kept.ready()
        assert in_image(first, "cat /mark; find /app -type f") == "one/app/src/page\n"
        web.write({"base/mark": "two"})
        assert in_image(await kept.ready(other_than=first), "cat /mark") == "two"


@pytest.mark.parametrize("by_default_registry", [True, False])
@in_event_loop
async def test_pushing_without_an_announced_registry(web, node, by_default_registry):
    if not (hosting := node.destination.registry_hosting):
        pytest.skip("the cluster has no registry to push to")
    host = parse(hosting)[0]["host"]
    name, setting = (
        ("web", f"default_registry({host!r})") if by_default_registry else (f"{host}/own", "")
    )
    images = declare(web, f"docker_build({name!r}, 'web')\n{setting}")
    destination = replace(node.destination, cluster="remote", registry_hosting="")
    async with keeping(web, images, destination, {name: True}) as kept:
        reference = await kept.ready(name)
    subprocess.run(["docker", "rmi", reference], check=True, capture_output=True)
    assert in_image(reference, "cat /app/page") == node.namespace


@in_event_loop
async def test_live_update(web, node):
    async with deploying(web, node, LIVE) as (kept, cluster):
        reference, containers = await kept.ready(), await cluster.apply(replicas=2)
        odd = "web/src/new dir/-it's $(odd)\n é"
        web.write({odd: b"\0odd", "web/src/deps": "1"})
        (web / "web/src/deps").chmod(0o755)
        for container in containers:
            await cluster.expect(container, "cat /app/new*/*; stat -c %a /app/deps", "\0odd755\n")
        shutil.rmtree(web / "web/src/new dir")
        for container in containers:
            await cluster.expect(container, "ls /app; cat /tmp/runs", "deps\npage\nran\n")

        seconds = []
        for number in range(9):
            await asyncio.sleep(0.1)
            expected, saved = kept.said("synced") + 2, time.monotonic()
            web.write({"web/src/page": f"page {number}"})
            await kept.until(lambda expected=expected: kept.said("synced") >= expected)
            seconds.append(time.monotonic() - saved)
        print(f"from save to both replicas: {statistics.median(seconds) * 1000:.0f} ms")

        node.kubectl("delete", "pods", "--all", "--wait=false")
        for container in await cluster.running(2, other_than=containers):
            await cluster.expect(container, "cat /app/page /tmp/runs", "page 8ran\n")
        assert kept.keeper.state("web").reference == reference

        web.write({"web/src/schema": "2"})
        await kept.ready(other_than=reference)
        assert kept.said("web/src/schema is in fall_back_on()")


@in_event_loop
async def test_a_user_who_may_not_write_gets_a_build(web, node):
    async with deploying(web, node, LIVE) as (kept, cluster):
        reference = await kept.ready()
        await cluster.apply(securityContext={"runAsUser": 1000})
        web.write({"web/src/page": "second"})
        assert "Permission denied" in str((await kept.diagnostic("live-update-impossible")).notes)
        assert in_image(await kept.ready(other_than=reference), "cat /app/page") == "second"


@in_event_loop
async def test_restart_process_without_root_and_a_restarted_container(web, node):
    web.edit("web/Dockerfile", "COPY src", "COPY --chown=1000 src")
    devfile = """
    with_restart("web", "web", "cat /app/page > /tmp/seen; sleep 1234; true", [sync("web/src", "/app")])
    """
    async with deploying(web, node, devfile, with_restart=docker_build_with_restart) as (
        _,
        cluster,
    ):
        [container] = await cluster.apply(securityContext={"runAsUser": 1000})
        web.write({"web/src/page": "second"})
        await cluster.expect(container, "cat /tmp/seen; pidof sleep | wc -w", "second1\n")
        assert await cluster.running(1) == [container]

        node.kubectl("exec", container.pod, "--", "killall", "sleep", check=False)
        [restarted] = await cluster.running(1, other_than=[container])
        assert restarted.pod == container.pod
        await cluster.expect(restarted, "cat /tmp/seen", "second")
