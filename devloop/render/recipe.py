"""What decides a build's output besides its files, and how far that lets the output be reused."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from devloop.render.cache import key_of
from devloop.render.scan.tree import Tree
from devloop.render.source import Call
from devloop.render.versions.needs import detect
from devloop.toolchain.binary import Binary, identity_of, is_script
from devloop.toolchain.choice import Request
from devloop.toolchain.versions import Range
from devloop.watch.inputs import Inputs

_IGNORES_ENVIRONMENT = Range(">=5.0.0")
_OWN_VARIABLES = ("KUSTOMIZE_", "KUBECTL_", "KUBERC")
# A shell's bookkeeping, and devloop's private kubeconfig, which has a new name in each run.
_VOLATILE_VARIABLES = ("_", "OLDPWD", "PWD", "SHLVL", "KUBECONFIG")


class Reuse(Enum):
    # The key holds all that decides the output.
    ACROSS_RUNS = auto()
    # It holds all that is known to: a chart or a URL may yet give something else another day.
    WITHIN_THE_RUN = auto()
    # A program of the user's takes part, and may read anything.
    NEVER = auto()


@dataclass(frozen=True)
class Recipe:
    binary: Binary
    flags: tuple[str, ...]
    reuse: Reuse
    key: str


def recipe_for(
    tree: Tree, binary: Binary, request: Request, flags: tuple[str, ...], call: Call, inputs: Inputs
) -> Recipe:
    """Adds to `inputs` what the binary itself reads."""
    reuse = _reuse(tree, binary, request)
    settings = [_kuberc(call.env)] if binary.tool == "kubectl" else []
    inputs.add_programs(settings)
    parts: list[object] = [tree.root, binary, flags]
    parts += [identity_of(path) for path in (binary.path, *settings) if path.exists()]
    if reuse is not Reuse.ACROSS_RUNS:
        # Among the programs is the helm that inflates charts.
        parts += [call.folder, sorted(call.env.items()), sorted(inputs.programs.items())]
    elif binary.is_shim:
        parts += [
            call.folder,
            sorted(v for v in call.env.items() if v[0] not in _VOLATILE_VARIABLES),
        ]
    else:
        parts += sorted(v for v in call.env.items() if v[0].startswith(_OWN_VARIABLES))
    return Recipe(binary, flags, reuse, key_of(parts))


def _reuse(tree: Tree, binary: Binary, request: Request) -> Reuse:
    # A script on PATH is taken for a version manager's shim. One that the Devfile names is not.
    if tree.runs_plugins or (request.given and is_script(binary.path)):
        return Reuse.NEVER
    reads_env = not binary.surely_is(_IGNORES_ENVIRONMENT) and any(detect("bare_env_key", tree))
    return Reuse.WITHIN_THE_RUN if tree.unkeyed or reads_env else Reuse.ACROSS_RUNS


def _kuberc(env: Mapping[str, str]) -> Path:
    """kubectl's preferences, which can give `kubectl kustomize` default flags."""
    return Path(env.get("KUBERC") or Path(env.get("HOME", "/"), ".kube", "kuberc")).absolute()
