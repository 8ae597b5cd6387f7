import asyncio
import contextlib
import errno
import shutil
from pathlib import Path

import pytest
from watchdog import events
from watchdog.observers.api import BaseObserver

from devloop.watch import service
from devloop.watch.inputs import Inputs
from devloop.watch.patterns import ignoring
from devloop.watch.plan import Paths, cover, plan
from devloop.watch.service import Records, WatchService
from tests.support.images import in_event_loop, until


class Subscriber(Records):
    """Accepts each change, and counts how often everything was looked at."""

    def __init__(self, root, inputs):
        super().__init__([inputs])
        vars(self).update(root=root, seen=set(), sweeps=[], standing={})

    def changed(self, among=None):
        self.sweeps.extend([1] * (among is None))
        return super().changed(among)

    async def on_change(self, paths):
        self.inputs[0].accept(paths)
        self.seen.update(str(path.relative_to(self.root)) for path in paths)

    async def expect(self, *names):
        await until(lambda: self.seen >= set(names), lambda: self.seen)
        await asyncio.sleep(0.15)
        assert self.seen == set(names)
        self.seen.clear()


@pytest.fixture
def watching(project, monkeypatch):
    """With no sweeps to fall back on, so that only events can tell of a change."""
    monkeypatch.setattr(service, "_SWEEP", 600)

    @contextlib.asynccontextmanager
    async def start(files=(), trees=(), ignore=()):
        inputs = Inputs()
        for name in files:
            inputs.add(project / name)
        for name in trees:
            inputs.add_tree(project / name, ignoring(project.root, ignore))
        subscriber = Subscriber(project.root, inputs)
        async with asyncio.TaskGroup() as tasks:
            watch = WatchService(project.root, tasks, subscriber.standing.__setitem__)
            with contextlib.closing(watch):
                vars(subscriber)["service"] = watch
                watch.subscribe(subscriber.on_change).follow(subscriber)
                await until(lambda: watch in subscriber.standing)
                await asyncio.sleep(0.05)
                yield subscriber

    return start


@in_event_loop
async def test_work_follows_the_change(project, watching):
    project.write({"src/a/b": "1", "src/gone/c/d": "1", "src/out/x": "1", "far/e": "1"})
    (project / "src/link").symlink_to("../far/e")
    async with watching(trees=["src"], ignore=["src/out"]) as watched:
        sweeps = len(watched.sweeps)
        project.write({"src/a/b": "2", "src/out/x": "2", "src/out/new/y": "2", "other": ""})
        await watched.expect("src/a/b")
        project.write({"src/new/deep/f": "1", "far/e": "2"})
        await watched.expect("src/new/deep/f", "src/link")
        project.write({"src/new/deep/f": "2"})
        await watched.expect("src/new/deep/f")
        (project / "src/gone").rename(project / "elsewhere")
        await watched.expect("src/gone/c/d")
        assert len(watched.sweeps) == sweeps


@in_event_loop
async def test_a_replaced_folder_is_watched_again(project, watching):
    project.write({"app/a": "1", "src/b/c": "1"})
    async with watching(["app/a"], ["src"]) as watched:
        shutil.rmtree(project / "src")
        (project / "app").rename(project / "old")
        for value in "23":
            project.write({"app/a": value, "src/b/c": value})
            await until(lambda: watched.seen >= {"app/a", "src/b/c"})
            await asyncio.sleep(0.3)
            watched.seen.clear()


@in_event_loop
async def test_a_change_is_told_once_its_writer_has_finished(project, watching):
    project.write({"a": "1"})
    async with watching(["a"]) as watched:
        with (project / "a").open("w") as file:
            file.write("half")
            file.flush()
            await watched.expect()
        await watched.expect("a")


@in_event_loop
async def test_lost_events_cause_a_sweep(project, watching):
    async with watching(["a"]) as watched:
        sweeps = len(watched.sweeps)
        watched.service._observer.dispatch(events.EventsLostEvent(str(project.root)))
        await until(lambda: len(watched.sweeps) > sweeps)


@in_event_loop
async def test_out_of_watches_it_says_so_and_polls(project, watching, monkeypatch, golden):
    def refuse(*_, **__):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(BaseObserver, "schedule", refuse)
    async with watching(["a"]) as watched:
        project.write({"a": "new"})
        await watched.expect("a")
        golden("watch-limit", watched.standing[watched.service][0])


def test_a_file_moved_out_of_sight_is_not_held_back():
    grouper = pytest.importorskip("watchdog.observers.inotify_move_event_grouper")
    assert grouper.InotifyMoveEventGrouper()._queue.delay < 0.05


def test_many_folders_need_few_watches_and_bulk_is_avoided(project):
    files = {f"k8s/app{n}/base/a.yaml": "" for n in range(50)}
    project.write(files | {f"node_modules/p{n}/a": "" for n in range(500)})
    paths = Paths(frozenset(project / name for name in files))
    watches = set(cover(project.root, plan(project.root, paths).to_watch))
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


def test_an_inherited_tree_is_not_searched_and_still_shows_what_was_missed(project):
    project.write({"Devfile.py": "", "src/saved": "1", "src/missed": "1"})
    earlier, later, after_an_edit = Inputs(), Inputs(), Inputs()
    earlier.add(project / "Devfile.py")
    earlier.add_tree(project / "src")
    project.write({"src/saved": "2", "src/missed": "2", "src/new": "", "src/unseen": ""})
    later.inherit_trees(earlier, {project / "src/saved", project / "src/new"})
    later.add_tree(project / "src")
    assert later.changed() == {project / "src/missed", project / "src/unseen"}
    after_an_edit.inherit_trees(earlier, {project / "Devfile.py"})
    assert not after_an_edit.trees
