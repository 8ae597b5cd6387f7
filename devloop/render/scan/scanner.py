"""The walk through a tree of kustomizations. It never fails on what kustomize might accept."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from devloop.diagnostics import Diagnostic, Problem, relative
from devloop.manifests.objects import dig, walk
from devloop.manifests.reader import YamlError, parse
from devloop.manifests.yaml_file import Place, YamlFile
from devloop.render.charts import record_chart
from devloop.render.scan.remote import Copy, is_url
from devloop.render.scan.schema import Role, fields_of, schema
from devloop.render.scan.tree import (
    KUSTOMIZATION_NAMES,
    Kustomization,
    Reference,
    Tree,
    settings_files,
    yaml_file,
)
from devloop.toolchain.versions import facts
from devloop.watch.inputs import Ignore, Inputs, is_scratch
from devloop.watch.state import State

Preprocess = Callable[[Path, str], str]

_MOST_NESTED_BASES = 100
_YAML_ROLES = ("resource", "patch", "plugin", "setting")
_FOLDER_ROLES = ("resource", "component", "plugin")
_PATH_LIKE = re.compile(r"[^\n\0]{1,255}")
_LISTS_ONLY = {"apiversion", "kind", "resources", "bases"}


@dataclass(frozen=True)
class Surroundings:
    inputs: Inputs
    env: Mapping[str, str]
    fetch: Callable[[str, Role, Place], Copy]
    ignore: Ignore = is_scratch
    preprocess: Preprocess | None = None


def scan(root: Path, around: Surroundings) -> Tree:
    return _Scanner(root, around).tree


def refreshed(tree: Tree, inputs: Inputs, presumed: Mapping[Path, State]) -> Tree | None:
    """The last scan with today's content, unless a change may have altered what is read.

    The tree must not be opaque. The `presumed` states are recorded without a look, so the result
    holds only if they do.
    """
    states, files, derived = {}, dict(tree.files), tree.derived
    for path, known in tree.states.items():
        state = states[path] = presumed.get(path) or inputs.add(path, known)
        if state.digest == known.digest:
            continue
        if path in tree.structural or (known.kind, state.kind) != ("file", "file"):
            return None
        if path in settings_files(tree):
            derived = {}
        if path in files:
            files[path] = yaml_file(path, state)
    inputs.presume(states)
    return replace(tree, states=states, files=files, derived=derived)


def is_inline(text: str) -> bool:
    """Whether an entry that may be a path or an object looks like the object."""
    return "\n" in text or (text.lstrip().startswith("{") and ":" in text)


class _Scanner:
    def __init__(self, root: Path, around: Surroundings) -> None:
        self._around = around
        self._depth = 0
        # The checkouts of remote bases, which may not reach outside themselves.
        self._checkouts: list[Path] = []
        self.tree = Tree(Path(os.path.realpath(root)))
        self._look(root)
        self._kustomization(self.tree.root)

    def _look(self, path: Path) -> State:
        if path not in self.tree.states:
            self.tree.states[path] = self._around.inputs.add(path)
        return self.tree.states[path]

    def _look_at_the_way(self, start: Path, path: Path) -> None:
        """Kustomize judges a path by where it really lies, so a link among its folders counts."""
        folder = path.parent
        while folder not in self.tree.states and not start.is_relative_to(folder):
            self._look(folder)
            folder = folder.parent

    def _checkout_of(self, path: Path) -> Path | None:
        return next((root for root in self._checkouts if path.is_relative_to(root)), None)

    def _yaml(self, path: Path) -> YamlFile:
        if path not in self.tree.files:
            file = yaml_file(path, self._look(path))
            if self._checkout_of(path):
                self.tree.remote_files.add(path)
            elif self._around.preprocess:
                text = self._around.preprocess(path, file.text)
                if text != file.text:
                    file = YamlFile(path, text.encode(), original=file.text)
            self.tree.files[path] = file
        return self.tree.files[path]

    def _kustomization(self, folder: Path) -> None:
        if folder in self.tree.kustomizations:
            return
        names = (folder / name for name in KUSTOMIZATION_NAMES)
        paths = [path for path in names if self._look(path).kind == "file"]
        this = Kustomization(folder, paths, is_remote=bool(self._checkout_of(folder)))
        self.tree.kustomizations[folder] = this
        self.tree.structural.update(paths)
        if not paths:
            return
        file = self._yaml(paths[0])
        if not file.fault():
            this.top = next((top for top in file.values if isinstance(top.value, dict)), None)
        else:
            # Kustomize reads only the first document, and may be more lenient than we are.
            this.top = next(file.matching(r"\S"), None)
            self.tree.unkeyed = True
        if this.top is None:
            return
        self._depth += 1
        if self._depth > _MOST_NESTED_BASES:
            message = f"{relative(paths[0])} is refused: bases nest over {_MOST_NESTED_BASES} deep"
            raise Problem(Diagnostic("yaml-limit", message, this.top.span(), help="flatten them"))
        for place, known, parent in fields_of(this.top, schema()):
            if known is None:
                this.unknown.append((place, parent))
                self._guess(this, place)
                continue
            if known.versions:
                this.versioned.append((place, known))
            if known.reads and isinstance(place.value, str):
                self._entry(this, place, known.reads)
        home = this.get("helmGlobals.chartHome")
        for chart in this.select("helmCharts.*", "helmChartInflationGenerator.*"):
            self._chart(this, chart, home)
        self._depth -= 1

    def _entry(self, owner: Kustomization, place: Place, role: Role) -> None:
        written = place.value.partition("=")[2] or place.value if role == "data" else place.value
        path, url = Path(os.path.normpath(owner.folder / written)), False
        may_be_inline = role in ("patch", "plugin") and str(place.path[-1]).lower() != "path"
        if may_be_inline and is_inline(written) and not os.path.isfile(path):
            if role == "plugin":
                self._inline_plugins(owner, place)
            return
        if self._is_remote(written, path, role):
            if not self._can_localise(owner, place):
                self.tree.unkeyed = True
                return
            copy = self._around.fetch(written, role, place)
            path, url, self.tree.has_urls = copy.path, True, True
            self._checkouts.append(copy.root)
            self.tree.notes += copy.notes
        elif owner.is_remote and not self._checkout_of(Path(os.path.realpath(path))):
            message = "a remote base cannot name a path outside its repository"
            raise Problem(Diagnostic("bad-entry", message, place.span(), help="use another ref"))
        if not url and "/" in written:
            self._look_at_the_way(owner.folder, path)
        kind = self._look(path).kind
        folder = Path(os.path.realpath(path)) if kind == "folder" else None
        owner.references.append(Reference(place, role, written, path, folder, url))
        if folder and role in _FOLDER_ROLES:
            self._kustomization(folder)
            if role == "plugin":
                self._plugin_folder(owner, self.tree.kustomizations[folder])
        elif kind == "file" and role in _YAML_ROLES:
            file = self._yaml(path)
            if role == "plugin":
                self._plugins(owner, file)

    def _is_remote(self, written: str, local: Path, role: Role) -> bool:
        if not is_url(written, git=role in _FOLDER_ROLES):
            return False
        # Kustomize tries `github.com/org/repo/a.yaml` as a file before it tries it as a repository.
        return "://" in written or self._look(local).kind != "file"

    def _can_localise(self, owner: Kustomization, place: Place) -> bool:
        """Origin annotations record the URL, so with them kustomize has to fetch it itself."""
        wants_origins = "Annotations" in str(self.tree.top.get("buildMetadata"))
        return not wants_origins and owner.top is not None and place.file is owner.top.file

    def _plugin_folder(self, owner: Kustomization, folder: Kustomization) -> None:
        for file in self.tree.read("resource", "patch", under=folder):
            self._plugins(owner, file)
        tops = (k.top.value for k in self.tree.below(folder) if k.top)
        if any(key.lower() not in _LISTS_ONLY for top in tops for key in top):
            self._opaque(owner.folder)  # the configurations are themselves transformed

    def _plugins(self, owner: Kustomization, file: YamlFile) -> None:
        self.tree.structural.add(file.path)
        for config in file.matching("kind"):
            self._plugin(owner, config)

    def _inline_plugins(self, owner: Kustomization, place: Place) -> None:
        try:
            configs = parse(place.value)
        except YamlError:
            return
        for config in configs:
            self._plugin(owner, replace(place, value=config))

    def _plugin(self, owner: Kustomization, config: Place) -> None:
        owner.plugins.append(config)
        api_version, kind = str(config.get("apiVersion")), str(config.get("kind"))
        if api_version == "builtin":
            for pattern, role in facts("fields")["builtin_reads"].get(kind, {}).items():
                for place in config.select(pattern):
                    if isinstance(place.value, str):
                        self._entry(owner, place, role)
            if kind == "HelmChartInflationGenerator":
                self._chart(owner, config, config.get("chartHome"))
            return
        self.tree.runs_programs = self.tree.runs_plugins = self.tree.unkeyed = True
        self._opaque(owner.folder)
        function = dig(config.value, "metadata", "annotations", "config.kubernetes.io/function")
        words = re.split(r"[\s\"'{},]+", str(function or ""))
        for word in [*words, *(value for _, value in walk(config.value))]:
            if isinstance(word, str) and _PATH_LIKE.fullmatch(word) and word.strip("./"):
                path = Path(os.path.normpath(owner.folder / word))
                if os.path.isfile(path) or (os.path.isdir(path) and not os.path.isabs(word)):
                    self._opaque(path)
        env = self._around.env
        config_home = Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        home = Path(env.get("KUSTOMIZE_PLUGIN_HOME") or config_home / "kustomize" / "plugin")
        self._around.inputs.add_programs([home / api_version / kind.lower() / kind])

    def _chart(self, owner: Kustomization, chart: Place, home: object) -> None:
        self.tree.runs_programs = self.tree.unkeyed = True
        charts = owner.folder / str(chart.get("chartHome") or home or "charts")
        name = chart.get("name") or chart.get("chartName")
        version = chart.get("version") or chart.get("chartVersion")
        folders = [str(name), *([f"{name}-{version}"] if version else [])]
        for folder in (Path(os.path.normpath(charts / each)) for each in folders):
            self.tree.opaque.add(folder)
            self.tree.needs_packing |= record_chart(folder, self._around.inputs)

    def _guess(self, owner: Kustomization, place: Place) -> None:
        """A field from a newer kustomize: take any text in it for a path."""
        self.tree.unkeyed = True
        for _, value in walk(place.value):
            if isinstance(value, str) and _PATH_LIKE.fullmatch(value) and value.strip("./"):
                for written in {value, value.partition("=")[2] or value}:
                    path = Path(os.path.normpath(owner.folder / written))
                    if self._look(path).kind == "folder" and not os.path.isabs(written):
                        self._opaque(path)
                        self._kustomization(Path(os.path.realpath(path)))

    def _opaque(self, root: Path) -> None:
        ignore = self._around.ignore

        def unlikely_input(path: Path, is_folder: bool) -> bool:
            is_bulk = is_folder and (path.name.startswith(".") or path.name == "node_modules")
            return is_bulk or ignore(path, is_folder)

        self.tree.opaque.add(root)
        self._around.inputs.add_linked_tree(root, unlikely_input)
