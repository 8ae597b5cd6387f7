"""The last good render of a tree, which the next slice is compared with and spliced into."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from devloop.process import Finished
from devloop.render.build import Build, Render
from devloop.render.cache import Cache, key_of

# A file with none of these has no everyday value, so its old content is of no use.
_EDITABLE = (b"ontainers", b"ConfigMap", b"replicas")
_LARGEST_STORED = 2**18


@dataclass(frozen=True)
class Basis:
    key: str
    digests: Mapping[str, str]
    # The YAML files by path, as kustomize got them.
    contents: Mapping[Path, bytes]
    render: Render

    @classmethod
    def of(cls, build: Build, render: Render) -> "Basis":
        contents = {path: file.data for path, file in build.tree.files.items()}
        return cls(build.key, build.digests, {**contents, **build.edits}, render)

    def store(self, cache: Cache, tree_key: str) -> None:
        """A spliced output gets a key of its own, so that it never passes for a whole build's."""
        spliced = self.render.spliced
        output_key = key_of(["spliced", self.key]) if spliced else self.key
        known = cache.read(key_of(["basis", tree_key]))
        if known and known.stderr == output_key and cache.has_stored(output_key):
            return
        if spliced:
            cache.store(output_key, Finished(0, self.render.file.data, self.render.stderr))
        contents = {
            str(path): data.decode("latin-1")
            for path, data in self.contents.items()
            if len(data) < _LARGEST_STORED and any(sign in data for sign in _EDITABLE)
        }
        record = json.dumps([self.key, self.digests, contents]).encode()
        cache.store(key_of(["basis", tree_key]), Finished(0, record, output_key))

    @classmethod
    def load(cls, build: Build, tree_key: str) -> "Basis | None":
        cache = build.renderer.cache
        record = cache.read(key_of(["basis", tree_key]))
        if not record or not (output := cache.read(record.stderr)):
            return None
        key, digests, texts = json.loads(record.stdout)
        contents = {Path(path): text.encode("latin-1") for path, text in texts.items()}
        return cls(key, digests, contents, build.render_of(output, spliced=record.stderr != key))
