"""`devloop up`: every good render goes to the diff and the output file."""

from devloop.config.load import Load
from devloop.config.output_file import write_output
from devloop.config.session import Session
from devloop.diagnostics import Problem
from devloop.loop.board import Board
from devloop.loop.reloader import Reload, Reloader
from devloop.manifests.diff import diff
from devloop.model.config import Config
from devloop.model.events import Rendered, RenderFailed, SourceSummary


class Engine:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._board = Board(session.emit)
        self._reloader = Reloader(session, self._board)
        self._config: Config | None = None

    def render_again(self) -> None:
        self._reloader.force()

    async def run(self) -> None:
        try:
            async for reload in self._reloader.reloads():
                self._publish(reload)
        finally:
            self._reloader.close()

    def _publish(self, reload: Reload) -> None:
        emit, config, last = self._session.emit, reload.outcome.config, self._config
        diagnostics = reload.outcome.diagnostics
        if config is None:
            # A failed load stops short, so the warnings that it did not reach still stand.
            standing = [d for d in self._board.of("load") if d.severity != "error"]
            self._board.set("load", [*standing, *diagnostics])
            emit(RenderFailed(reload.causes, last is not None))
            return
        self._config = config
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
                changes=tuple(diff(last.objects, config.objects)) if last else (),
                sources=_summaries(reload.load),
                watched=_files_watched(reload.load),
            )
        )


def _summaries(load: Load) -> tuple[SourceSummary, ...]:
    return tuple(
        SourceSummary(source.title, str(choice.binary), len(source.output().manifests))
        for source in load.sources
        if (choice := source.attempt.choice)
    )


def _files_watched(load: Load) -> int:
    states = (pair for inputs in load.inputs for pair in inputs.states().items())
    return len({path for path, state in states if state.kind == "file"})
