"""What is said of a good render."""

from devloop.devfile.load import Load
from devloop.engine.reloader import Loaded
from devloop.manifests.diff import Change, diff
from devloop.manifests.generated import keep_in_use
from devloop.model.config import Config
from devloop.model.events import Rendered, SourceSummary


def rendered(loaded: Loaded, last: Config | None, config: Config) -> Rendered:
    return Rendered(
        loaded.causes,
        len(config.objects),
        loaded.seconds,
        first=last is None,
        changes=tuple(_changes(last, config)) if last else (),
        sources=_summaries(loaded.load),
        watched=_files_watched(loaded.load),
    )


def _changes(last: Config, config: Config) -> list[Change]:
    """A generated value is new at each render, but that change is never applied."""
    if not config.generated:
        return diff(last.objects, config.objects)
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
