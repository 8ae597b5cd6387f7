"""The keeper's decisions, with a script for docker and a local shell for a container."""

import asyncio
import os
import shutil

import pytest

from devloop.model.destination import Destination
from tests.support.images import declare, in_event_loop, keeping

DOCKER = """
case $1 in
build)
  for context; do :; done
  echo "Step 1/2 : FROM scratch"; echo "Step 2/2 : COPY src /app"
  if grep -q broken "$context/src/page"; then echo "COPY failed: no such file"; exit 1; fi
  if grep -q slow "$context/src/page"; then echo "waiting $$"; exec sleep 60; fi
  echo "sha256:$(cat "$context"/src/* | cksum | tr -d ' ')" > "${2#--iidfile=}" ;;
push) if [ -e refuse ]; then echo "denied: log in first"; exit 1; fi ;;
image) echo sha256:1 ;;
esac
"""
BUILD = 'docker_build("web", "web")'
LIVE = """
docker_build("web", "web", live_update=[
    sync("web/src", remote),
    run("! grep bad ../container/page", trigger="web/src/page"),
])
"""


@pytest.fixture
def web(project, monkeypatch):
    for name in ("PATH", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, project.env[name])
    monkeypatch.chdir(project.root)
    project.script("docker", DOCKER)
    project.script("kubectl", "exec sh")
    project.write({"web/Dockerfile": "FROM scratch\nCOPY src /app\n", "web/src/page": "one"})
    project.container = project.base / "container"
    shutil.copytree(project / "web/src", project.container)
    return project


def keep(web, devfile, **options):
    images = declare(web, devfile, remote=str(web.container))
    return keeping(web, images, Destination("any", "any", web.bin / "kubectl"), **options)


async def start_container(kept):
    spec = {"containers": [{"name": "main", "image": await kept.ready()}]}
    status = {"containerStatuses": [{"name": "main", "containerID": "1", "state": {"running": {}}}]}
    kept.keeper.set_pods("web", [{"metadata": {"name": "web-1"}, "spec": spec, "status": status}])


@in_event_loop
async def test_a_failed_build_keeps_the_reference_and_a_revert_needs_no_build(web, golden):
    async with keep(web, BUILD) as kept:
        reference = await kept.ready()
        web.write({"web/src/page": "broken"})
        golden("image-build-failed", await kept.diagnostic("image-build-failed"))
        state = kept.keeper.state("web")
        assert (state.phase, state.reference) == ("failed", reference)
        web.write({"web/src/page": "one"})
        assert await kept.ready() == reference
        assert (kept.standing, kept.said("Step 1/2")) == ([], 2)


@in_event_loop
async def test_a_refused_push_is_tried_again_on_request(web, golden):
    web.write({"refuse": ""})
    async with keep(web, BUILD) as kept:
        golden("image-not-delivered", await kept.diagnostic("image-not-delivered"))
        (web / "refuse").unlink()
        kept.keeper.trigger("web")
        assert (await kept.ready()).startswith("web:devloop-")


@in_event_loop
async def test_an_outdated_build_is_ended_and_holds_up_no_other(web):
    web.write({"web/src/page": "slow", "api/src/page": "api", "api/Dockerfile": "FROM scratch"})
    devfile = f'{BUILD}; docker_build("api", "api")'
    async with keep(web, devfile, wanted={"web": True, "api": True}) as kept:
        await kept.ready("api")
        line = await kept.until(lambda: next((x for x in kept.lines if "waiting" in x), None))
        web.write({"web/src/page": "two"})
        await kept.ready()
        with pytest.raises(ProcessLookupError):
            os.kill(int(line.split()[-1]), 0)


@in_event_loop
async def test_manual_mode_collects_changes(web):
    async with keep(web, BUILD, wanted={"web": False}) as kept:
        first = await kept.ready()
        web.write({"web/src/page": "two"})
        await kept.until(lambda: kept.keeper.state("web").pending)
        assert kept.said("Step 1/2") == 1
        kept.keeper.trigger("web")
        await kept.ready(other_than=first)
        assert not kept.keeper.state("web").pending


@in_event_loop
async def test_ignored_files_build_nothing(web):
    web.write({"web/.dockerignore": "**/*.log"})
    async with keep(web, BUILD) as kept:
        await kept.ready()
        web.write({"web/src/a.log": "", "web/src/.page.swp": "", "web/src/page": "one"})
        await asyncio.sleep(0.3)
        assert kept.said("building") == 1


@in_event_loop
async def test_ignored_files_are_never_synced(web):
    web.write({"web/.dockerignore": "*\n!src/page\n!src/lib", "web/src/.env": "secret"})
    web.write({"web/src/lib/key": "public"})
    devfile = 'docker_build("web", "web", live_update=[initial_sync(), sync("web/src", remote)])'
    async with keep(web, devfile) as kept:
        await start_container(kept)
        await kept.until(lambda: kept.said("synced"))
        web.write({"web/src/.env": "changed", "web/src/new/.env": "secret", "web/src/page": "two"})
        await kept.until(lambda: (web.container / "page").read_text() == "two")
        assert sorted(os.listdir(web.container)) == ["lib", "page"]


@in_event_loop
async def test_a_new_line_counts_before_the_devfile_is_loaded_again(web):
    web.write({"web/.dockerignore": ".dockerignore"})
    async with keep(web, LIVE) as kept:
        await start_container(kept)
        web.write({"web/.dockerignore": ".dockerignore\n**/.env", "web/src/.env": "secret"})
        web.write({"web/src/page": "two"})
        await kept.until(lambda: kept.said("synced"))
        assert os.listdir(web.container) == ["page"]


@in_event_loop
async def test_a_link_in_place_of_a_synced_folder_is_not_followed(web):
    web.write({"web/.dockerignore": "private", "web/private/page": "secret"})
    async with keep(web, LIVE) as kept:
        await start_container(kept)
        (web / "web/src").rename(web.base / "away")
        (web / "web/src").symlink_to("private")
        await kept.until(lambda: kept.said("synced") or kept.said("building") > 1)
        assert not (web.container / "page").exists()


@in_event_loop
async def test_a_file_that_only_another_dep_watches_is_not_synced(web):
    web.write({"web/.dockerignore": "src/.env"})
    devfile = (
        'custom_build("web", "true", ["web", "web/src"], live_update=[sync("web/src", remote)])'
    )
    async with keep(web, devfile) as kept:
        await start_container(kept)
        web.write({"web/src/.env": "secret"})
        await kept.until(lambda: kept.said("web/src/.env is ignored, so it is not synced"))
        assert os.listdir(web.container) == ["page"]


@pytest.mark.parametrize(
    ("devfile", "use_cache", "reused"),
    [(BUILD, True, 1), (BUILD, False, 0), ('docker_build("web", "web", pull=True)', True, 0)],
)
@in_event_loop
async def test_restarting(web, devfile, use_cache, reused):
    for expected in (0, reused):
        async with keep(web, devfile, use_cache=use_cache) as kept:
            await kept.ready()
            assert kept.said("reused") == expected


@in_event_loop
async def test_a_build_that_writes_its_own_deps_comes_to_rest(web, golden):
    async with keep(web, 'custom_build("web", "echo >> web/out; sleep 0.1", ["web"])') as kept:
        golden("build-own-writes", await kept.diagnostic("build-own-writes"))
        await asyncio.sleep(0.2)
        builds = kept.said("building")
        await asyncio.sleep(0.4)
        assert (kept.keeper.state("web").phase, kept.said("building")) == ("ready", builds)


@in_event_loop
async def test_files_folders_and_links_replace_each_other(web):
    source, copy, data = web / "web/src/x", web.container / "x", os.urandom(2**21)
    async with keep(web, LIVE) as kept:
        await start_container(kept)
        web.write({"web/src/x/'\n$y": data})
        await kept.until(lambda: kept.said("synced"))
        assert (copy / "'\n$y").read_bytes() == data
        shutil.rmtree(source)
        source.write_text("a file")
        await kept.until(copy.is_file)
        source.unlink()
        source.symlink_to("page")
        await kept.until(copy.is_symlink)
        source.unlink()
        await kept.until(lambda: os.listdir(web.container) == ["page"])
        assert kept.said("building") == 1


@in_event_loop
async def test_a_failed_step_runs_again_at_the_next_change(web, golden):
    async with keep(web, LIVE) as kept:
        await start_container(kept)
        web.write({"web/src/page": "bad"})
        golden("live-update-failed", await kept.diagnostic("live-update-failed"))
        assert kept.keeper.state("web").phase == "failed"
        web.write({"web/src/other": ""})
        await kept.until(lambda: kept.said("$ ! grep") == 2)
        web.write({"web/src/page": "good"})
        await kept.ready()
        assert (kept.standing, kept.said("building")) == ([], 1)


@in_event_loop
async def test_a_container_without_a_shell_gets_a_build(web, golden):
    web.script("kubectl", """echo 'exec: "sh": executable file not found in $PATH' >&2; exit 1""")
    async with keep(web, LIVE) as kept:
        first = await kept.ready()
        await start_container(kept)
        web.write({"web/src/page": "two"})
        golden("live-update-impossible", await kept.diagnostic("live-update-impossible"))
        await kept.ready(other_than=first)


@pytest.mark.parametrize(
    ("running", "name", "reason"),
    [
        (True, "web/other", "no sync() covers web/other"),
        (False, "web/src/a", "no container is running"),
    ],
)
@in_event_loop
async def test_a_change_that_cannot_be_synced_says_why(web, running, name, reason):
    async with keep(web, LIVE) as kept:
        await (start_container(kept) if running else kept.ready())
        web.write({name: "new"})
        await kept.until(lambda: kept.said("Step 1/2") == 2)
        assert kept.said(f"building: {reason}")
