"""The keeper's decisions, with a script for docker and a local shell for a container."""

import asyncio
import os
import shutil
from dataclasses import replace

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
RUNNING, CRASHED = {"running": {}}, {"waiting": {"reason": "CrashLoopBackOff"}}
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


async def start_container(kept, state=RUNNING, container_id="1", owner="ReplicaSet", **metadata):
    spec = {"containers": [{"name": "main", "image": await kept.ready()}]}
    status = {"containerStatuses": [{"name": "main", "containerID": container_id, "state": state}]}
    metadata |= {"name": "web-1", "ownerReferences": [{"kind": owner, "controller": True}]}
    kept.keeper.set_pods("web", [{"metadata": metadata, "spec": spec, "status": status}])


def deleted_pods(kept):
    return [name for method, name, _ in kept.requests if method == "DELETE"]


async def sync_and_stop(web, files):
    """The annotations that the run leaves on the pod."""
    async with keep(web, LIVE) as kept:
        await start_container(kept)
        for count, name in enumerate(files, 1):
            web.write({name: files[name]})
            await kept.until(lambda count=count: kept.said("synced") == count)
        return kept.requests[-1][2]["metadata"]["annotations"]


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
        await kept.ready()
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


@in_event_loop
async def test_a_trigger_shows_at_once(web):
    async with keep(web, BUILD) as kept:
        await kept.ready()
        kept.keeper.trigger("web")
        assert kept.keeper.state("web").phase == "building"


@in_event_loop
async def test_no_save_during_a_custom_build_is_taken_for_its_own(web):
    devfile = 'custom_build("web", "cat web/src/page; sleep 0.15", ["web"])'
    async with keep(web, devfile) as kept:
        await kept.ready()
        for number in range(7):
            web.write({"web/src/page": f"save {number}\n"})
            await kept.until(lambda number=number: kept.said(f"save {number}"))
        await kept.ready()
        assert kept.standing == []


@in_event_loop
async def test_a_build_that_writes_a_new_name_each_time_comes_to_rest(web):
    async with keep(web, 'custom_build("web", "touch web/$$; sleep 0.05", ["web"])') as kept:
        assert "changes web/*," in (await kept.diagnostic("build-own-writes")).message
        await kept.ready()


@in_event_loop
async def test_a_removed_ignore_counts_at_once(web):
    web.write({"web/src/lib/a": "one"})
    async with keep(web, 'docker_build("web", "web", ignore="src/lib")') as kept:
        await kept.ready()
        kept.keeper.update(declare(web, BUILD), {"web": True})
        await kept.ready()
        web.write({"web/src/lib/a": "two"})
        await kept.until(lambda: kept.said("web/src/lib/a changed"))


@in_event_loop
async def test_unwatched_files_count_in_a_build_and_are_watched_once_the_rule_goes(web):
    images = declare(web, BUILD)
    blind = replace(images, unwatched=lambda path, is_folder: path.name == "lib")
    destination = Destination("any", "any", web.bin / "kubectl")
    for text in ("one", "two"):
        web.write({"web/src/lib/a": text})
        async with keeping(web, blind, destination) as kept:
            await kept.ready()
            assert not kept.said("reused")
    async with keeping(web, blind, destination) as kept:
        await kept.ready()
        kept.keeper.update(images, {"web": True})
        await kept.until(lambda: kept.said("reused") == 2)
        web.write({"web/src/lib/a": "three"})
        await kept.until(lambda: kept.said("Step 1/2"))


@in_event_loop
async def test_a_restart_undoes_the_syncs_of_the_last_run(web):
    annotations = await sync_and_stop(web, {"web/src/page": "experiment", "web/src/new/a": ""})
    web.write({"web/src/page": "one"})
    shutil.rmtree(web / "web/src/new")
    async with keep(web, LIVE, use_cache=False) as kept:
        await start_container(kept, annotations=annotations)
        assert kept.keeper.state("web").phase == "building"
        await kept.ready()
        assert os.listdir(web.container) == ["page"]
        assert (web.container / "page").read_text() == "one"
        assert (kept.said("$ ! grep"), list(kept.requests)) == (1, [])


@in_event_loop
async def test_a_container_that_was_never_synced_is_left_alone(web):
    annotations = await sync_and_stop(web, {"web/src/page": "experiment"})
    async with keep(web, LIVE) as kept:
        await start_container(kept, container_id="2", annotations=annotations)
        assert kept.keeper.state("web").phase == "ready"
        web.write({"web/src/other": ""})
        await kept.until(lambda: kept.said("synced 1 file"))
        assert (kept.said("synced"), deleted_pods(kept)) == (1, [])


@in_event_loop
async def test_syncs_that_cannot_be_undone_cost_the_pod(web, golden):
    annotations = await sync_and_stop(web, {"web/src/page": "experiment"})
    async with keep(web, BUILD) as kept:
        await start_container(kept, owner="Job", annotations=annotations)
        golden("live-update-stale", await kept.diagnostic("live-update-stale"))
        await start_container(kept, container_id="2", annotations={"synced.devloop/main": "?"})
        assert await kept.until(lambda: deleted_pods(kept)) == ["web-1"]


@in_event_loop
async def test_a_crashed_pod_is_replaced_only_once_the_edit_is_undone(web):
    async with keep(web, LIVE) as kept:
        await start_container(kept)
        web.write({"web/src/page": "fatal"})
        await kept.until(lambda: kept.said("synced"))
        await start_container(kept, CRASHED)
        await asyncio.sleep(0)
        assert deleted_pods(kept) == []
        web.write({"web/src/page": "one"})
        assert await kept.until(lambda: deleted_pods(kept)) == ["web-1"]
        assert kept.said("building") == 1
