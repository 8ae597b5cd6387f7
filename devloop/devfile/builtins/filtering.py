"""filter_yaml(). The objects pass through as they are, with nothing parsed or written again."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from devloop.devfile.blob import Blob
from devloop.devfile.builtin import builtin, context, refuse
from devloop.devfile.builtins.memory import keep
from devloop.devfile.builtins.yaml_sources import Yaml, sources_of
from devloop.devfile.context import Context
from devloop.diagnostics import Span
from devloop.manifests.objects import FieldPath, Manifest, ObjectId, dig, join
from devloop.manifests.yaml_file import UnwrittenFile, YamlFile
from devloop.render.source import Call, Output, Source

_MOST_REMEMBERED = 2**14


@builtin
def filter_yaml(
    yaml: Yaml | Sequence[Yaml],
    labels: Mapping[str, str] | None = None,
    name: str = "",
    namespace: str = "",
    kind: str = "",
    api_version: str = "",
) -> tuple[Blob, Blob]:
    """The objects that match, and the rest. Each text is a regex that may match any part."""
    current = context()
    given = {"name": name, "namespace": namespace, "kind": kind, "api_version": api_version}
    patterns = [_regex(argument, text) for argument, text in given.items()]
    wanted_labels = dict(labels or {})

    @lru_cache(_MOST_REMEMBERED)
    def is_named(key: ObjectId, version: str) -> bool:
        texts = (key.name, key.namespace or "default", key.kind, version)
        return all(map(re.Pattern.search, patterns, texts))

    def fits(manifest: Manifest) -> bool:
        return is_named(manifest.id, manifest.api_version) and _has_labels(manifest, wanted_labels)

    keep(sources := sources_of(yaml))
    call = current.call()

    def as_blob(test: Callable[[Manifest], bool]) -> Blob:
        current.start(part := _Part(current, call, sources, test))
        return Blob(current, part, part.title)

    return as_blob(fits), as_blob(lambda manifest: not fits(manifest))


def _regex(argument: str, text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        fix = 'it is a regular expression, such as "^web-.*"'
        refuse(argument, f"`{argument}` of filter_yaml() is not valid: {error}", fix)


def _has_labels(manifest: Manifest, wanted: Mapping[str, str]) -> bool:
    return all(dig(manifest.metadata, "labels", key) == value for key, value in wanted.items())


class _Part(Source):
    """It selects when it is read, so the Devfile neither waits for a render nor runs again."""

    title = "filter_yaml"

    def __init__(
        self, current: Context, call: Call, sources: list[Source], test: Callable[[Manifest], bool]
    ) -> None:
        super().__init__(call)
        self._context, self._sources, self._test = current, sources, test
        # It has no work of its own to wait for.
        self.future.set_result(Output(YamlFile(call.folder, b""), []))
        self._last: tuple[list[Output], Output, dict[Manifest, Source]] | None = None

    def start(self, *, here: bool = False) -> None:
        """Its sources do the work."""

    def output(self) -> Output:
        outputs, last = [self._context.output_of(source) for source in self._sources], self._last
        if last and all(map(operator.is_, outputs, last[0])):
            return last[1]
        found = [
            (manifest, source)
            for source, output in zip(self._sources, outputs, strict=True)
            for manifest in filter(self._test, output.manifests)
        ]
        manifests = [manifest for manifest, _ in found]
        selected = Output(_ObjectsFile(self.call.folder / "(filter_yaml)", manifests), manifests)
        self._last = (outputs, selected, dict(found))
        return selected

    def changed(self, among: set[Path] | None = None) -> set[Path]:
        """A search of all inputs asks the sources themselves, so it need not be repeated here."""
        return {path for source in self._sources if among for path in source.changed(among)}

    def locate(self, manifest: Manifest, field: FieldPath = ()) -> Span | None:
        origin = self._last and self._last[2].get(manifest)
        return origin.locate(manifest, field) if origin else self.call.site.span()


class _ObjectsFile(UnwrittenFile):
    def __init__(self, path: Path, manifests: list[Manifest]) -> None:
        super().__init__(path)
        self._manifests = manifests

    @cached_property
    def text(self) -> str:
        return join(self._manifests)
