"""The last good render of a tree, which the next slice is compared with and spliced into."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from devloop.render.build import Build, Render
from devloop.render.cache import Built, Cache, StoredBasis, key_of

# A file with none of these has no self-contained value, so its old content is of no use.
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
        known = cache.stored_basis(tree_key)
        if known and known.output_key == output_key and cache.has_stored_output(output_key):
            return
        if spliced:
            cache.store_output(output_key, Built(self.render.file.data, self.render.warnings))
        contents = {
            path: data
            for path, data in self.contents.items()
            if len(data) < _LARGEST_STORED and any(sign in data for sign in _EDITABLE)
        }
        cache.store_basis(tree_key, StoredBasis(self.key, output_key, self.digests, contents))

    @classmethod
    def load(cls, build: Build, tree_key: str) -> "Basis | None":
        stored = build.cache.stored_basis(tree_key)
        if not stored or not (output := build.cache.stored_output(stored.output_key)):
            return None
        render = build.render_of(output, spliced=stored.output_key != stored.build_key)
        return cls(stored.build_key, stored.digests, stored.contents, render)
