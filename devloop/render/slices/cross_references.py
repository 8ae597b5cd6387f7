"""How other parts of a tree can depend on a value: by vars, replacements and field specs."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from devloop.manifests.objects import ObjectId, walk
from devloop.manifests.yaml_file import Place
from devloop.render.scan.tree import Kustomization, Tree, settings_files
from devloop.render.slices.layout import Layout, kinds_and_names
from devloop.render.slices.self_contained import Keys, WholeNeeded
from devloop.render.versions.detectors import replacements_of

_UNDERSTOOD_SETTINGS = ("configurations", "crds", "replacements")
_CRD_MARKS = re.compile(r"x-kubernetes-(annotation|label-selector|identity|object-ref-.*)")
_STEP = re.compile(r"(?<!\\)/")


def sources_of(tree: Tree, owner: Kustomization) -> list[Place]:
    """The selectors of the objects that its vars and replacements read."""
    read = [source for entry in replacements_of(tree, owner) for source in entry.select("source")]
    return [*owner.select("vars.*.objref"), *read]


class CrossReferences:
    """Owns what one tree's vars, replacements and field specs refer to.

    Each check raises WholeNeeded if an edit may reach beyond its own object.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, tree = layout, layout.tree
        self._sources = [
            (layout.scope(owner), source)
            for owner in tree.kustomizations.values()
            for source in sources_of(tree, owner)
        ]
        self._not_plain = settings_files(tree)
        self._configured: set[Keys] = set()
        self._var_fields: set[Keys] = set()
        self._crd_keys: set[object] = set()
        self._obstacle = "openapi is declared" if tree.select("openapi") else ""
        for reference in tree.references("setting"):
            file, field = tree.files.get(reference.path), reference.field.lower()
            if not file or file.fault() or field not in _UNDERSTOOD_SETTINGS:
                self._obstacle = f"{reference.written} may refer to anything"
            elif field != "replacements":
                for top in file.values:
                    self._learn(field, top.value)

    def _learn(self, field: str, settings: Any) -> None:
        for path, value in walk(settings):
            last = str(path[-1]) if path else ""
            if field == "crds" and _CRD_MARKS.fullmatch(last):
                self._crd_keys.update(path[-2:-1])
            elif field == "configurations" and last.lower() == "path":
                is_for_vars = str(path[0]).lower() == "varreference"
                (self._var_fields if is_for_vars else self._configured).add(_keys(str(value)))

    def check_file(self, path: Path) -> None:
        if self._obstacle:
            raise WholeNeeded(self._obstacle)
        if path in self._not_plain or path not in self._layout.resources:
            raise WholeNeeded("the file is not only a resource")

    def check_fields(self, changed: Iterable[Keys]) -> None:
        for keys in changed:
            under = any(keys[: len(listed)] == listed for listed in self._configured)
            # A field spec that runs through a scalar is an error, a var's as well.
            through = any(
                len(listed) > len(keys) and listed[: len(keys)] == keys
                for listed in self._configured | self._var_fields
            )
            if under or through or self._crd_keys.intersection(keys):
                raise WholeNeeded(f"a configuration lists {'/'.join(keys)}")

    def check_objects(self, path: Path, objects: Iterable[ObjectId]) -> None:
        """The objects come from this file, under their written or their rendered names."""
        above = self._layout.above(path)
        sources = [pair for pair in self._sources if not pair[0].isdisjoint(above)]
        for found in objects:
            for scope, source in sources:
                same_kind = (source.get("kind") or found.kind) == found.kind
                if same_kind and not self._is_another(source, found, scope, path):
                    raise WholeNeeded(f"{found} may be the source of a var or replacement")

    def _is_another(self, source: Place, found: ObjectId, scope: set[Path], path: Path) -> bool:
        """A patch can rename anything, so the name must be known to belong to another object."""
        name = str(source.get("name") or "")
        written = kinds_and_names(self._layout.resources[path])
        took_the_name = name in found.name and not any(name in own for _, own in written)
        if not name or found.name in name or took_the_name:
            return False
        named = self._layout.within(scope, self._layout.by_name.get(name, ()))
        return any(other.kind == found.kind and other.node != path for other in named)


def _keys(field_spec: str) -> Keys:
    steps = (step.removesuffix("[]").replace("\\/", "/") for step in _STEP.split(field_spec))
    return tuple(step for step in steps if step)
