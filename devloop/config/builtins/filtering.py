"""filter_yaml(). The objects pass through as they are, with nothing parsed or written again."""

import re
from collections.abc import Mapping, Sequence

from devloop.config.blob import Blob
from devloop.config.builtin import builtin, context, refuse
from devloop.config.builtins.memory import keep
from devloop.config.builtins.yaml_sources import Yaml, sources_of
from devloop.diagnostics import Span
from devloop.manifests.objects import FieldPath, Manifest, dig, join
from devloop.manifests.yaml_file import YamlFile
from devloop.render.source import Attempt, Call, Output, Source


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
    matching: list[tuple[Manifest, Source]] = []
    rest: list[tuple[Manifest, Source]] = []
    for source in sources_of(yaml):
        current.read_sources.add(source)
        keep(output := source.output())
        for manifest in output.manifests:
            key = manifest.id
            texts = (key.name, key.namespace or "default", key.kind, manifest.api_version)
            fits = all(map(re.search, patterns, texts)) and _has_labels(manifest, labels or {})
            (matching if fits else rest).append((manifest, source))

    def as_blob(found: list[tuple[Manifest, Source]]) -> Blob:
        current.start(part := _Part(current.call(), found))
        return Blob(current, part, part.title)

    return as_blob(matching), as_blob(rest)


def _regex(argument: str, text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        fix = 'it is a regular expression, such as "^web-.*"'
        refuse(argument, f"`{argument}` of filter_yaml() is not valid: {error}", fix)


def _has_labels(manifest: Manifest, wanted: Mapping[str, str]) -> bool:
    return all(dig(manifest.metadata, "labels", key) == value for key, value in wanted.items())


class _Part(Source):
    title = "filter_yaml"
    in_background = False

    def __init__(self, call: Call, found: list[tuple[Manifest, Source]]) -> None:
        super().__init__(call)
        self._manifests = [manifest for manifest, _ in found]
        self._origins = dict(found)

    def produce(self, attempt: Attempt) -> Output:
        text = join(self._manifests)
        return Output(YamlFile(self.call.folder / "(filter_yaml)", text.encode()), self._manifests)

    def locate(self, manifest: Manifest, field: FieldPath = ()) -> Span | None:
        origin = self._origins.get(manifest)
        return origin.locate(manifest, field) if origin else self.call.site.span()
