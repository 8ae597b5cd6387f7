"""devloop init"""

import json
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from devloop.cli.invocation import Invocation
from devloop.diagnostics import Diagnostic, Problem, count, relative
from devloop.manifests.objects import identify
from devloop.render.scan.remote import Copy
from devloop.render.scan.scanner import Surroundings, scan
from devloop.render.scan.tree import KUSTOMIZATION_NAMES, Tree
from devloop.render.versions.needs import field_needs, floor
from devloop.watch.inputs import Inputs, files_under

_NOT_THE_PROJECTS = ("node_modules", "vendor", "tilt_modules", "testdata")
# Words in an overlay's path, from the most to the least likely to be meant for development.
_STAGES = ("dev|development|local|kind|minikube|tilt", "default")
_LATER_STAGES = "prod|production|prd|staging|stage|stg|qa|uat|test|e2e|release"
_HEAD = "# `devloop up` deploys this and follows every save. `devloop render` prints it.\n"


@dataclass(frozen=True)
class _Overlay:
    path: str
    tree: Tree

    @property
    def rank(self) -> int:
        def named(words: str) -> bool:
            return bool(re.search(rf"\b({words})\b", self.path.lower().replace("_", "-")))

        if named(_LATER_STAGES):
            return len(_STAGES) + 1
        return next((rank for rank, words in enumerate(_STAGES) if named(words)), len(_STAGES))

    @property
    def contents(self) -> set[object]:
        """Two overlays that share any of this may yield the same object."""
        tree = self.tree
        places = (place for file in tree.read("resource") for place in file.matching("kind"))
        keys = (identify(place.value) for place in places if isinstance(place.value, dict))
        generated = (pair for owner in tree.kustomizations.values() for pair in owner.generators)
        return {
            *((key.kind, key.name) for key in keys),
            *((kind, str(place.get("name"))) for kind, place in generated),
            *(reference.written for reference in tree.references("resource") if reference.is_url),
        }

    @property
    def line(self) -> str:
        arguments = [json.dumps(self.path, ensure_ascii=False)]
        if self.tree.select("helmCharts.*"):
            arguments.append('flags=["--enable-helm"]')
        if (lowest := floor(field_needs(self.tree))) and lowest[0].major:
            arguments.append(f'min_version="{str(lowest[0]).removesuffix(".0")}"')
        return f"k8s_yaml(kustomize({', '.join(arguments)}))\n"


def run(invocation: Invocation) -> int:
    given = Path(invocation.arguments.file or ".")
    devfile = given / "Devfile.py" if given.is_dir() else given
    if os.path.lexists(devfile):
        _refuse(f"{devfile} already exists", "edit it, or name another file with -f")
    tiltfile = devfile.with_name("Tiltfile")
    if devfile.name == "Devfile.py" and os.path.lexists(tiltfile):
        fix = "run `devloop up`, which reads the Tiltfile as it is, or name another file with -f"
        _refuse(f"{devfile} would be read instead of {tiltfile}", fix)
    overlays = _overlays(devfile.parent.resolve())
    if not overlays:
        fix = 'write the Devfile yourself: k8s_yaml("app.yaml") is a whole one'
        _refuse(f"there is no kustomization in or below {relative(devfile.parent)}/", fix)
    chosen = _chosen(overlays)
    text = _HEAD + "".join(overlay.line for overlay in chosen)
    if others := [overlay for overlay in overlays if overlay not in chosen]:
        text += "\n# Other overlays. Those that share objects cannot be used together.\n"
        text += "".join(f"# {overlay.line}" for overlay in others)
    try:
        with open(devfile, "x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        _refuse(f"{devfile} cannot be written: {error.strerror}", "check its folder's rights")
    lines = [f"wrote {devfile}, using {len(chosen)} of {count(len(overlays), 'overlay')}:"]
    lines += [f"  {overlay.path}" for overlay in chosen]
    option = "" if devfile == Path("Devfile.py") else f" -f {shlex.quote(str(devfile))}"
    lines.append(f"next, run `devloop up{option}`")
    invocation.result.print([[(line, "")] for line in lines])
    return 0


def _overlays(root: Path) -> list[_Overlay]:
    """The kustomizations that no other one includes, likeliest first."""

    def passed_over(path: Path, is_folder: bool) -> bool:
        if is_folder:
            return path.name.startswith(".") or path.name in _NOT_THE_PROJECTS
        return path.name not in KUSTOMIZATION_NAMES

    # Nothing is fetched, so a remote base counts as empty.
    nowhere = Copy(Path(os.devnull, "remote"), Path(os.devnull, "remote"))
    around = Surroundings(Inputs(), os.environ, lambda url, role, place: nowhere)
    folders = dict.fromkeys(file.parent for file in files_under(root, passed_over))
    found = [_Overlay(os.path.relpath(folder, root), scan(folder, around)) for folder in folders]
    included = {path for each in found for path in list(each.tree.kustomizations)[1:]}
    tops = [each for each in found if each.tree.root not in included]
    overlays = (each for each in tops if each.tree.top.get("kind") != "Component")
    return sorted(overlays, key=lambda overlay: (overlay.rank, overlay.path))


def _chosen(overlays: list[_Overlay]) -> list[_Overlay]:
    """Of those that are as likely as the first, all that can be used together."""
    chosen: list[_Overlay] = []
    taken: set[object] = set()
    for overlay in overlays:
        if overlay.rank == overlays[0].rank and taken.isdisjoint(contents := overlay.contents):
            chosen.append(overlay)
            taken |= contents
    return chosen


def _refuse(message: str, fix: str) -> NoReturn:
    raise Problem(Diagnostic("init-refused", message, help=fix)) from None
