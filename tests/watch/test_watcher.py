import asyncio
import errno
import threading
from pathlib import Path

import pytest
from watchdog import events
from watchdog.observers.api import BaseObserver

from devloop.loop.board import Board
from devloop.watch.changes import Changes
from devloop.watch.inputs import Inputs
from devloop.watch.patterns import ignoring
from devloop.watch.plan import plan
from devloop.watch.watcher import Watcher


@pytest.fixture
def watched(project):
    project.write({"app/a": "1", "app/b": "1"})
    inputs, hinted = Inputs(), threading.Event()
    inputs.add(project / "app/a")
    watcher = Watcher(project.root, hinted.set)
    watcher.watch([inputs])
    hinted.clear()
    yield watcher, inputs, hinted
    watcher.close()


def test_only_writes_to_inputs_are_hints(project, watched):
    _, _, hinted = watched
    (project / "app/a").read_text()
    project.write({"app/b": "2"})
    assert not hinted.wait(0.2)
    project.write({"app/a": "2"})
    assert hinted.wait(5)


def test_a_file_moved_out_of_sight_is_not_held_back():
    grouper = pytest.importorskip("watchdog.observers.inotify_move_event_grouper")
    assert grouper.InotifyMoveEventGrouper()._queue.delay < 0.05


def test_a_replaced_folder_is_watched_again(project, watched):
    watcher, inputs, hinted = watched
    (project / "app").rename(project / "old")
    project.write({"app/a": "2"})
    assert hinted.wait(5)
    watcher.watch([inputs])
    while hinted.wait(0.1):
        hinted.clear()
    project.write({"app/a": "3"})
    assert hinted.wait(5)


def test_lost_events_are_a_hint(project, watched):
    watcher, _, hinted = watched
    watcher.dispatch(events.EventsLostEvent(str(project.root)))
    assert hinted.is_set()


def test_out_of_watches_it_says_so_and_polls(project, monkeypatch, golden):
    def refuse(*_, **__):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(BaseObserver, "schedule", refuse)
    inputs, seen = Inputs(), []
    inputs.add(project / "a")

    async def scenario():
        changes = Changes(project.root, Board(seen.append).set, lambda: [inputs])
        changes.rewatch()
        while not seen:
            await changes.wait()
        project.write({"a": "new"})
        await changes.wait()
        changes.close()

    asyncio.run(scenario())
    assert inputs.changed() == {project / "a"}
    golden("watch-limit", seen[0].diagnostic)


def test_many_folders_need_few_watches_and_bulk_is_avoided(project):
    files = {f"k8s/app{n}/base/a.yaml": "" for n in range(50)}
    project.write(files | {f"node_modules/p{n}/a": "" for n in range(500)})
    watches = plan(project.root, [project / name for name in files], []).watches
    assert (str(project / "k8s"), True) in watches
    assert len(watches) <= 2


def test_a_quick_rewrite_of_the_same_size_is_seen(project):
    for number in range(100):
        project.write({"a": str(number % 10)})
        inputs = Inputs()
        inputs.add(project / "a")
        project.write({"a": "x"})
        assert inputs.changed()


@pytest.mark.parametrize(
    ("patterns", "path", "ignored"),
    [
        ("*.log", "a.log", True),
        ("*.log", "sub/a.log", False),
        ("**/*.log", "sub/a.log", True),
        ("/build/", "build/a/b", True),
        ("./build", "build", True),
        ("* !src", "src/a", False),
        ("docs !docs/keep.md", "docs/keep.md", False),
        ("docs !docs/keep.md", "docs/other.md", True),
        ("../shared", "../shared/a", True),
    ],
)
def test_dockerignore_patterns(patterns, path, ignored):
    base = Path("/my [odd] project")
    assert ignoring(base, patterns.split())((base / path).resolve(), False) == ignored
