"""Declaring images as a Devfile does, and running an ImageKeeper on them."""

import asyncio
import contextlib
import functools
import textwrap
import time

from devloop import api
from devloop.devfile.builtins.images import declared_images
from devloop.devfile.context import Context, active
from devloop.devfile.session import Session
from devloop.images.keeper import ImageKeeper
from devloop.manifests.objects import Manifest
from devloop.model.settings import Settings
from devloop.watch.service import WatchService
from tests.support.project import PATIENCE


def evaluate(project, devfile, **names):
    """The context that a Devfile with only the image builtins leaves."""
    path, text = project / "Devfile.py", textwrap.dedent(devfile).lstrip("\n")
    path.write_text(text)
    context = Context(Session(Settings(path), lambda event: None), [project.root])
    context.code[str(path)] = text
    token = active.set(context)
    try:
        exec(compile(text, str(path), "exec"), vars(api) | names)
    finally:
        active.reset(token)
    return context


def declare(project, devfile, **names):
    return declared_images(evaluate(project, devfile, **names))


def deployment(image, replicas=1, **container):
    labels = {"app": "web"}
    pod = {
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "main", "image": image, **container}],
    }
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    head = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}}
    return Manifest({**head, "spec": spec})


async def until(condition, describe=str):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"the condition never held\n{describe()}"
        await asyncio.sleep(0.002)
    return result


class Requests(list):
    """In place of the API client, for pods that exist only in a test. tests/node has real ones."""

    async def request(self, method, path, body, **options):
        self.append((method, path.rpartition("/")[2], body))

    __eq__, __hash__ = object.__eq__, object.__hash__


class Kept:
    def __init__(self, project, tasks, use_cache):
        self.lines, self._standing, self.requests = [], {}, Requests()
        self.watch = WatchService(project.root, tasks, self._report)
        self.keeper = ImageKeeper(self.watch, self._report, self._log, lambda: None, use_cache)

    @property
    def standing(self):
        return [found for diagnostics in self._standing.values() for found in diagnostics]

    def _report(self, owner, diagnostics):
        self._standing[owner] = list(diagnostics)

    async def _log(self, source, line):
        self.lines.append(f"{source}: {line}")

    def said(self, text):
        return sum(text in line for line in self.lines)

    async def until(self, condition):
        return await until(condition, lambda: "\n".join(map(str, self.lines + self.standing)))

    async def ready(self, name="web", other_than=""):
        def reference():
            state = self.keeper.state(name)
            return state.phase == "ready" and state.reference != other_than and state.reference

        return await self.until(reference)

    async def diagnostic(self, code):
        return await self.until(lambda: next((d for d in self.standing if d.code == code), None))


@contextlib.asynccontextmanager
async def keeping(project, images, destination, wanted=None, use_cache=True):
    async with asyncio.TaskGroup() as group:
        kept = Kept(project, group, use_cache)
        task = group.create_task(kept.keeper.run())
        kept.keeper.update(images, wanted or {"web": True})
        kept.keeper.connect(destination, kept.requests)
        yield kept
        task.cancel()
        kept.watch.close()


def in_event_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))

    return run
