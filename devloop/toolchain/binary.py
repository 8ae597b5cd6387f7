"""An installed tool, and what it says about its version."""

import hashlib
import json
import os
import re
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from devloop.process import Scope
from devloop.process.files import cache_folder, store_if_possible
from devloop.toolchain.versions import FUTURE, Range, embedded_kustomize, releases
from devloop.version import __version__

_TIMEOUT = 20
_SHIM_MEMORY = 2.0
_QUESTIONS = {
    "kustomize": ["version"],
    "kubectl": ["version", "--client", "-o", "json"],
    "helm": ["version", "--short"],
}
_VERSION = re.compile(r"(?:^\s*\{?|Version:\s*\"?|kustomize/|Client: )v?(\d+\.\d+\.\d+)", re.M)
# A build without a version number still shows its era by the form of its answer.
_ERAS = {
    "KustomizeVersion:": "<=3.2.0",
    "{Version:": ">=3.2.1,<5",
    "(devel)": ">=5",
}


class Unusable(Exception):
    pass


@dataclass(frozen=True)
class Binary:
    tool: str
    path: Path
    version: Version | None
    # The renderer's version: for kubectl, that of the kustomize inside.
    engine: Version | None
    era: Range = Range(">=0")  # noqa: RUF009
    # A script or a launcher, which decides each time what it runs.
    is_shim: bool = False

    @property
    def possible(self) -> list[Version]:
        """Every version that the engine could be."""
        if self.engine:
            return [self.engine]
        known = releases("helm" if self.tool == "helm" else "kustomize")
        return [version for version in (*known, FUTURE) if version in self.era]

    def may_be(self, versions: Range) -> bool:
        return any(version in versions for version in self.possible)

    def surely_is(self, versions: Range) -> bool:
        return all(version in versions for version in self.possible)

    @property
    def name(self) -> str:
        return f"{self.tool} {self.version or '(version unknown)'}"

    def __str__(self) -> str:
        if self.tool != "kubectl":
            return self.name
        return f"kustomize {self.engine or '(version unknown)'}, embedded in {self.name}"


def read_version(tool: str, path: Path, answer: str) -> Binary:
    if tool == "kubectl":
        return _read_kubectl(path, answer)
    match = _VERSION.search(answer)
    if match and match[1] != "0.0.0":
        return Binary(tool, path, Version(match[1]), Version(match[1]))
    era = next((spec for sign, spec in _ERAS.items() if sign in answer), ">=0")
    return Binary(tool, path, None, None, Range(era if tool == "kustomize" else ">=0"))


def _read_kubectl(path: Path, answer: str) -> Binary:
    def reported(key: str) -> Version | None:
        match = re.search(rf'"{key}":\s*"v?([1-9]\d*\.\d+\.\d+)', answer)
        return Version(match[1]) if match else None

    version, engine = reported("gitVersion"), reported("kustomizeVersion")
    if version and version.major > 1:
        version = None  # a vendor's own numbering, as in OpenShift
    if not version and (minor := re.search(r'"minor":\s*"(\d+)', answer)):
        version = Version(f"1.{minor[1]}")
    # Built without module information, kubectl reports a constant that was sometimes left stale.
    known = [
        found for found in (engine, version and embedded_kustomize("kubectl", version)) if found
    ]
    newer_than_table = version and version >= Version("1.14")
    era = Range(f">={releases('kustomize')[-1]}" if newer_than_table else ">=0")
    return Binary("kubectl", path, version, max(known, default=None), era)


class Prober:
    """Asks each binary once. A version manager's shim is asked again, since its answer can change."""

    def __init__(self, use_disk: bool = True) -> None:
        self._use_disk = use_disk
        self._lock = threading.Lock()
        self._answers: dict[tuple[str, Path], tuple[str, float, Binary]] = {}

    def probe(self, tool: str, path: Path, scope: Scope, env: Mapping[str, str]) -> Binary:
        try:
            identity = identity_of(path)
            with self._lock:
                known, expires, binary = self._answers.get((tool, path), ("", 0, None))
                if binary and known == identity and time.monotonic() < expires:
                    return binary
                is_shim = _is_shim(tool, path)
                answer = self._ask(tool, path, "" if is_shim else identity, scope, env)
                binary = replace(read_version(tool, path, answer), is_shim=is_shim)
                expires = time.monotonic() + _SHIM_MEMORY if is_shim else float("inf")
                self._answers[tool, path] = (identity, expires, binary)
                return binary
        except OSError as error:
            raise Unusable(f"cannot be run: {error.strerror or error}") from None

    def _ask(self, tool: str, path: Path, key: str, scope: Scope, env: Mapping[str, str]) -> str:
        digest = hashlib.sha256(f"{__version__} {tool} {key}".encode(errors="replace")).hexdigest()
        stored = cache_folder("versions") / digest[:32] if key and self._use_disk else None
        try:
            if stored:
                return str(json.loads(stored.read_bytes())["answer"])
        except (OSError, ValueError, TypeError, KeyError):
            pass
        # A dispatching kubectl would ask the cluster which version to be.
        env = {**env, "KUBECONFIG": os.devnull}
        finished = scope.run([path, *_QUESTIONS[tool]], env=env, timeout=_TIMEOUT)
        if finished.code:
            reason = finished.stderr.strip().partition("\n")[0][:200]
            raise Unusable(f"`{tool} version` {finished.ending}" + (reason and f": {reason}"))
        answer = finished.stdout.decode(errors="replace") or finished.stderr
        if stored:
            store_if_possible(stored, json.dumps({"answer": answer}).encode())
        return answer


def identity_of(path: Path) -> str:
    status = path.stat()
    times = f"{status.st_mtime_ns} {status.st_ctime_ns}"
    return f"{os.path.realpath(path)} {status.st_ino} {status.st_size} {times}"


def is_script(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _is_shim(tool: str, path: Path) -> bool:
    return is_script(path) or not path.resolve().name.startswith(tool)
