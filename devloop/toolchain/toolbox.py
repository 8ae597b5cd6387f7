"""Going through the candidates for a tool, in order, until one fits."""

import os
import threading
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from devloop.diagnostics import relative
from devloop.model.events import Emit
from devloop.process import Scope
from devloop.toolchain import managed, releases
from devloop.toolchain.binary import Binary, Prober, Unusable
from devloop.toolchain.choice import Candidate, Choice, Request, Source

OFFLINE = "turned off by --offline"
_RETRY_DOWNLOAD_AFTER = 60


class Toolbox:
    """`no_download` is the reason why nothing may be downloaded, if there is one."""

    def __init__(self, emit: Emit, no_download: str = "", use_disk: bool = True) -> None:
        self.emit = emit
        self.no_download = no_download
        self.prober = Prober(use_disk)
        self.download_lock = threading.Lock()
        self.failed_downloads: dict[tuple[str, Version], tuple[float, str]] = {}
        self.downloaded: dict[Path, str] = {}

    def choose(self, request: Request, scope: Scope, env: Mapping[str, str]) -> Choice:
        search = _Search(self, request, scope, env)
        candidates = []
        for candidate in search.candidates():
            candidates.append(candidate)
            if candidate.fits:
                break
        return Choice(request, tuple(candidates), tuple(search.looked_at))


def find_on_path(name: str, env: Mapping[str, str], looked_at: list[Path]) -> Path | None:
    for folder in os.get_exec_path(env):
        looked_at.append(path := Path(folder, name).absolute())
        if os.access(path, os.X_OK) and not path.is_dir():
            return path
    return None


class _Search:
    def __init__(
        self, toolbox: Toolbox, request: Request, scope: Scope, env: Mapping[str, str]
    ) -> None:
        self._toolbox, self._request, self._scope, self._env = toolbox, request, scope, env
        self.looked_at: list[Path] = []

    def candidates(self) -> Iterator[Candidate]:
        tool, given = self._request.tool, self._request.given
        if given:
            self.looked_at.append(given)
            is_kubectl = tool == "kustomize" and given.name.startswith("kubectl")
            yield self._judge("given", relative(given), "kubectl" if is_kubectl else tool, given)
            return
        yield self._judge("path", f"{tool} on PATH", tool, self._on_path(tool))
        self.looked_at.append(managed.folder(tool))
        for path in managed.installed(tool).values():
            self.looked_at.append(path)
            yield self._judge("managed", f"managed {tool}", tool, path)
        if tool == "kustomize" and self._request.fallback:
            yield self._judge("kubectl", "kubectl on PATH", "kubectl", self._on_path("kubectl"))
        elif tool == "kustomize":
            yield Candidate("kubectl", "kubectl", "refused by fallback=False")
        yield self._download()

    def _on_path(self, name: str) -> Path | None:
        return find_on_path(name, self._env, self.looked_at)

    def _judge(self, source: Source, label: str, tool: str, path: Path | None) -> Candidate:
        if path is None or not path.exists():
            return Candidate(source, label, "not found")
        try:
            binary = self._toolbox.prober.probe(tool, path, self._scope, self._env)
        except Unusable as error:
            return Candidate(source, label, str(error))
        facts = str(binary.version or "version unknown")
        if tool != self._request.tool:
            label = binary.name
            facts = f"embeds kustomize {binary.engine or 'of unknown version'}"
            if binary.version and binary.version < Version("1.14"):
                return Candidate(source, label, "has no `kubectl kustomize`")
        objections = self._objections(binary)
        verdict = f"{facts}: {next(iter(objections.values()), 'chosen')}"
        unmet = tuple(self._request.needs[index] for index in objections)
        return Candidate(source, label, verdict, binary, unmet)

    def _objections(self, binary: Binary) -> dict[int, str]:
        if self._request.tool == "kubectl":
            binary = replace(binary, engine=binary.version)
        found = enumerate(need.objection(binary) for need in self._request.needs)
        return {index: objection for index, objection in found if objection}

    def _download(self) -> Candidate:
        toolbox, tool = self._toolbox, self._request.tool
        versions = releases.fitting(tool, [need.versions for need in self._request.needs])
        if not versions and not any(need.kind == "flag" for need in self._request.needs):
            # A bug that every allowed version has is no reason to go without.
            needs = [need for need in self._request.needs if need.kind != "bug"]
            versions = releases.fitting(tool, [need.versions for need in needs])
        if not versions:
            return Candidate("download", "download", "no release fits")
        if toolbox.no_download:
            return Candidate("download", "download", toolbox.no_download.format(versions[0]))
        with toolbox.download_lock:
            # Another call may have fetched it while this one waited.
            present = managed.installed(tool)
            path = next((present[v] for v in versions if v in present), None)
            if path is None or not self._judge("managed", "", tool, path).binary:
                path = self._install(versions)
        if path is None:
            reason = toolbox.failed_downloads[tool, versions[0]][1]
            return Candidate("download", "download", f"failed: {reason}")
        return self._judge("download", "download", tool, path)

    def _install(self, versions: list[Version]) -> Path | None:
        from devloop.toolchain.download import DownloadFailed, install

        toolbox, tool = self._toolbox, self._request.tool
        if time.monotonic() < toolbox.failed_downloads.get((tool, versions[0]), (0, ""))[0]:
            return None
        try:
            path, source = install(tool, versions, self._scope, self._env, toolbox.emit)
        except DownloadFailed as error:
            retry_at = time.monotonic() + _RETRY_DOWNLOAD_AFTER
            toolbox.failed_downloads[tool, versions[0]] = (retry_at, str(error))
            return None
        toolbox.downloaded[path] = source
        return path
