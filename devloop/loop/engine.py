"""`devloop up` and `devloop ci`: every good render goes to the cluster, the diff and the file."""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Coroutine
from dataclasses import replace
from typing import Any

from devloop.devfile.load import Load
from devloop.devfile.output_file import write_output
from devloop.devfile.session import Session
from devloop.diagnostics import Problem
from devloop.loop.board import Board
from devloop.loop.deployer import Deployer
from devloop.loop.reloader import Reload, Reloader
from devloop.loop.verdict import Verdict, unready
from devloop.manifests.diff import Change, diff
from devloop.manifests.generated import keep_in_use
from devloop.model.config import Config
from devloop.model.events import Log, Rendered, RenderFailed, SourceSummary, Withheld

_LET_APPLIES_LEAVE = 0.002
_JUDGE_EVERY = 0.05


class Engine:
    """`is_behind` tells whether the screen has fallen behind, so that logs should wait."""

    def __init__(self, session: Session, is_behind: Callable[[], bool]) -> None:
        self._session, self._is_behind = session, is_behind
        self._board = Board(session.emit)
        self._reloader = Reloader(session, self._board)
        self._config: Config | None = None
        self._failed = False
        self._deployer: Deployer | None = None

    def render_again(self) -> None:
        self._reloader.force()

    def trigger(self, name: str) -> None:
        if self._deployer:
            self._deployer.trigger(name)

    def recreate(self) -> None:
        if self._deployer:
            self._deployer.recreate()

    @property
    def withheld(self) -> tuple[Withheld, ...]:
        return self._deployer.withheld if self._deployer else ()

    def confirm(self, items: Collection[Withheld]) -> None:
        if self._deployer:
            self._deployer.confirm(items)

    async def run(self) -> None:
        """Until cancelled."""
        try:
            async with asyncio.TaskGroup() as tasks:
                if self._session.settings.apply:
                    self._deployer = Deployer(
                        self._session, self._board, tasks, self._log, self._is_current
                    )
                with contextlib.closing(self._board):
                    async for reload in self._reloader.reloads():
                        await self._publish(reload)
        finally:
            self._reloader.close()

    async def until_ready(self) -> bool:
        """Beside `run`. False after a failed render; raises Problem for any other failure."""
        verdict = Verdict()
        while not self._failed:
            await asyncio.sleep(_JUDGE_EVERY)
            config, deployer = self._config, self._deployer
            if config is None or deployer is None:
                continue
            if config.needs_cluster and (
                refusal := self._session.kube.refusal(config.allowed_contexts)
            ):
                raise Problem(replace(refusal, fatal=True))
            if failure := verdict.failure(deployer.statuses, self._board.all(), config.limits):
                raise Problem(failure)
            if deployer.is_at_rest and not unready(deployer.statuses):
                return True
        return False

    def _is_current(self) -> bool:
        return self._reloader.settled and not self._failed

    async def _log(self, source: str, line: str) -> None:
        while self._is_behind():
            await asyncio.sleep(0.01)
        self._session.emit(Log(line, source))

    async def _publish(self, reload: Reload) -> None:
        emit, config, last = self._session.emit, reload.outcome.config, self._config
        diagnostics, self._failed = reload.outcome.diagnostics, config is None
        if config is None:
            # A failed load stops short, so the warnings that it did not reach still stand.
            standing = [d for d in self._board.of("load") if d.severity != "error"]
            self._board.set("load", [*standing, *diagnostics])
            emit(RenderFailed(reload.causes, last is not None))
            if self._deployer:
                self._deployer.render_failed()
            return
        self._config = config
        if self._deployer and last:
            self._deployer.update(config)
            await asyncio.sleep(_LET_APPLIES_LEAVE)
        try:
            if output := self._session.settings.output:
                write_output(output, reload.load, config)
        except Problem as problem:
            diagnostics = [*diagnostics, problem.diagnostic]
        self._board.set("load", diagnostics)
        emit(
            Rendered(
                reload.causes,
                len(config.objects),
                reload.seconds,
                first=last is None,
                changes=tuple(_changes(last, config)) if last else (),
                sources=_summaries(reload.load),
                watched=_files_watched(reload.load),
            )
        )
        if self._deployer and not last:
            self._deployer.update(config)


async def alongside(engine: Engine, work: Coroutine[Any, Any, bool]) -> bool:
    """Run the engine for as long as `work` takes."""
    running, working = asyncio.create_task(engine.run()), asyncio.create_task(work)
    try:
        await asyncio.wait([running, working], return_when=asyncio.FIRST_COMPLETED)
        if running.done():
            running.result()
        return working.result()
    finally:
        running.cancel()
        working.cancel()
        await asyncio.wait([running, working])


def _changes(last: Config, config: Config) -> list[Change]:
    """A generated value is new at each render, but that change is never applied."""
    keys = {field.object for field in config.generated} & last.objects.keys()
    bodies = {key: last.objects[key].body for key in keys}
    before, _ = keep_in_use(last.objects, last.generated, {})
    after, _ = keep_in_use(config.objects, config.generated, bodies)
    return diff({**last.objects, **before}, {**config.objects, **after})


def _summaries(load: Load) -> tuple[SourceSummary, ...]:
    return tuple(
        SourceSummary(source.title, str(choice.binary), len(source.output().manifests))
        for source in load.sources
        if (choice := source.attempt.choice)
    )


def _files_watched(load: Load) -> int:
    states = (pair for inputs in load.inputs for pair in inputs.states().items())
    return len({path for path, state in states if state.kind == "file"})
