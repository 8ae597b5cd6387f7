"""Tilt's Blob: text that is not a path. It may still be rendering."""

import itertools
import warnings
from functools import cached_property
from pathlib import Path

from devloop.devfile.context import Context
from devloop.diagnostics import Problem, Span
from devloop.manifests.objects import FieldPath, Manifest
from devloop.manifests.yaml_file import YamlFile
from devloop.render.source import Attempt, Call, Output, Source, locate_in


class Blob:
    """`str(blob)` is its text."""

    _starlark_type = "blob"

    def __init__(self, context: Context, content: bytes | YamlFile | Source, origin: str) -> None:
        self._context, self._content, self._origin = context, content, origin

    @cached_property
    def _file(self) -> YamlFile:
        content, context = self._content, self._context
        if isinstance(content, bytes):
            return YamlFile(context.folder / f"({self._origin})", content)
        if isinstance(content, YamlFile):
            return content
        context.read_sources.add(content)
        file = context.output_of(content).file
        if not context.session.settings.command:
            for note in content.attempt.notes:
                warnings.warn(str(Problem(note)), stacklevel=4)
        return file

    def __bytes__(self) -> bytes:
        return self._file.data

    def __str__(self) -> str:
        return bytes(self).decode(errors="surrogateescape")

    __repr__ = __str__

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    def __bool__(self) -> bool:
        return bool(bytes(self))

    def __eq__(self, other: object) -> bool:
        same_origin = isinstance(other, Blob) and self._origin == other._origin
        return same_origin and str(self) == str(other)


def file_of(blob: Blob) -> YamlFile:
    """Counts as reading the content."""
    return blob._file


def source_of(blob: Blob, context: Context) -> Source:
    """Does not count as reading the content."""
    if isinstance(blob._content, Source):
        return blob._content
    source = _TextSource(context.call(), file_of(blob), context)
    context.start(source)
    return source


class _TextSource(Source):
    in_background = False

    def __init__(self, call: Call, file: YamlFile, context: Context) -> None:
        super().__init__(call)
        self._file, self._context = file, context
        self.title = file.path.name.strip("()")

    def produce(self, attempt: Attempt) -> Output:
        return Output(self._file, self._file.manifests)

    def locate(self, manifest: Manifest, field: FieldPath = ()) -> Span | None:
        """Text that the Devfile computed often began as a render or a file that it read."""
        if not self._file.path.name.startswith("("):
            return locate_in(self._file, manifest, field)
        wanted = (manifest.id.kind, manifest.id.name)
        earlier = itertools.takewhile(lambda source: source is not self, self._context.sources)
        for source in (s for s in earlier if s in self._context.read_sources):
            if source.future.done() and not source.future.exception():
                for other in source.output().manifests:
                    if (other.id.kind, other.id.name) == wanted:
                        return source.locate(other, field if other.body == manifest.body else ())
        for path, state in self._context.inputs.files.items():
            if _is_yaml(path) and (
                span := locate_in(YamlFile(path, state.data or b""), manifest, field)
            ):
                return span
        return self.call.site.span()


def _is_yaml(path: Path) -> bool:
    return path.suffix in (".yaml", ".yml", ".json")
