"""Remote bases and files: fetched once per run into the cache, where builds read them."""

import contextlib
import hashlib
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qs

from devloop.diagnostics import Diagnostic, Problem
from devloop.manifests.yaml_file import Place, YamlFile
from devloop.model.events import Downloading, Emit
from devloop.process import Scope
from devloop.process.files import cache_folder, replace_file
from devloop.render.scan.schema import Role

_GIT_TIMEOUT = 120
_GIT_URL = re.compile(
    r"(?:git::)?(?P<host>(?:https?|ssh)://[^/]+/|file://|github\.com[/:]|[a-z][\w-]*@[^/:]+[:/])"
    r"(?P<path>[^?]+)(?:\?(?P<query>.*))?",
    re.IGNORECASE,
)
_LOOKS_LIKE_GIT = re.compile(r"[^:]//|\.git\b|/_git/|[?&](ref|version)=")
_GIT_SAYS_GONE = re.compile(
    r"couldn't find remote ref|not our ref|repository (?:'.*' )?not found", re.IGNORECASE
)
_HTTP_GONE = (404, 410)
_FILE_SUFFIX = re.compile(r"\.(ya?ml|json)$")


def is_url(written: str, *, git: bool) -> bool:
    return written.startswith(("http://", "https://")) or bool(git and _GIT_URL.fullmatch(written))


@dataclass(frozen=True)
class Repository:
    url: str
    ref: str = ""
    folder: str = ""
    submodules: bool = True

    @classmethod
    def parse(cls, written: str) -> "Repository | None":
        """By kustomize's rules for where the repository ends and the folder begins."""
        if not (match := _GIT_URL.fullmatch(written)):
            return None
        host, path = match["host"], match["path"]
        if host.lower().startswith("github.com"):
            host = "https://github.com/"
        ends = (r"(.*?_git/[^/]+)(.*)", r"(.+?)//(.*)", r"(.*?\.git)(/.*|$)")
        whole = r"(.*)()" if host == "file://" else r"([^/]+/[^/]+)(.*)"
        parts = next(filter(None, (re.fullmatch(end, path) for end in (*ends, whole))), None)
        if parts is None:
            return None
        query = {key: values[0] for key, values in parse_qs(match["query"] or "").items()}
        return cls(
            host + parts[1],
            query.get("ref") or query.get("version", ""),
            parts[2].strip("/"),
            query.get("submodules", "true").lower() not in ("false", "0", "f"),
        )


@dataclass(frozen=True)
class Copy:
    """`root` is the checkout, or the file; `path` is what the entry names inside it."""

    root: Path
    path: Path
    notes: tuple[Diagnostic, ...] = ()


class Unreachable(Exception):
    pass


class Gone(Unreachable):
    """The server has answered that it has no such thing, so no earlier copy may stand in."""


class Remotes:
    """Owns which copy stands for each URL in this run."""

    def __init__(self, emit: Emit, offline: bool) -> None:
        self._emit, self._offline = emit, offline
        self._lock = threading.Lock()
        # For each source: its copy, and why that is an old one.
        self._fetched: dict[object, tuple[Path, str]] = {}

    def forget(self) -> None:
        self._fetched = {}

    def fetch(self, url: str, role: Role, at: Place, scope: Scope, env: Mapping[str, str]) -> Copy:
        from devloop.toolchain.http import without_credentials

        repository = Repository.parse(url) if role in ("resource", "component", "plugin") else None
        sources: list[Repository | str] = [replace(repository, folder="")] if repository else []
        if url.startswith("http") and role != "component":
            is_git = _LOOKS_LIKE_GIT.search(url) and not _FILE_SUFFIX.search(url)
            sources.insert(len(sources) if is_git else 0, url)
        shown = without_credentials(url)
        with self._lock:
            try:
                source = self._first_available(sources, shown, bool(repository), scope, env)
            except Unreachable as error:
                reason = without_credentials(str(error))
                fix = "check the URL, its ref and your access to it; a save tries again"
                fix = "run once without --offline" if self._offline else fix
                message = f"cannot fetch {shown}"
                raise Problem(
                    Diagnostic("remote-unreachable", message, at.span(), notes=(reason,), help=fix)
                ) from None
            root, why_old = self._fetched[source]
        path = root / repository.folder if repository and source != url else root
        note = Diagnostic(
            "remote-cached",
            f"using the last fetched copy of {shown}",
            at.span() if why_old else None,
            notes=(without_credentials(why_old),),
            help="once it can be reached, press r or restart without --offline",
        )
        return Copy(root, Path(os.path.normpath(path)), (note,) if why_old else ())

    def _first_available(
        self,
        sources: list[Repository | str],
        name: str,
        must_be_yaml: bool,
        scope: Scope,
        env: Mapping[str, str],
    ) -> Repository | str:
        if known := next((source for source in sources if source in self._fetched), None):
            return known
        reasons = []
        for source in sources:
            home = _home(source)
            pinned = isinstance(source, Repository) and re.fullmatch("[0-9a-f]{40}", source.ref)
            if pinned and (last := last_copy(home)):
                self._fetched[source] = (last, "")
                return source
            if self._offline and not name.startswith("file://"):
                reasons.append("devloop is offline")
                continue
            self._emit(Downloading(name))
            try:
                if isinstance(source, Repository):
                    copy = clone(source, home, scope, env)
                else:
                    copy = _download(source, home, must_be_yaml, scope)
                self._fetched[source] = (copy, "")
                return source
            except Gone as error:
                reasons.append(str(error))
                _disown_last_copy(home)
            except (Unreachable, OSError) as error:
                reasons.append(str(error))
            finally:
                self._emit(Downloading(name, finished=True))
        for source in sources:
            if last := last_copy(_home(source)):
                self._fetched[source] = (last, reasons[0])
                return source
        raise Unreachable(reasons[0] if reasons else "it is not a repository's URL")


def home_of(source: Repository | str, cache: Path) -> Path:
    """The folder that holds each fetched copy of a source."""
    return cache / hashlib.sha256(repr(source).encode()).hexdigest()[:24]


def _home(source: Repository | str) -> Path:
    return Path(os.path.realpath(home_of(source, cache_folder("remote"))))


def _make(home: Path) -> Path:
    home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    home.mkdir(exist_ok=True)
    return home


def _as_latest(copy: Path) -> Path:
    replace_file(copy.with_name("latest"), copy.name.encode())
    return copy


def _disown_last_copy(home: Path) -> None:
    """The copy itself stays, since another devloop may be reading it."""
    with contextlib.suppress(OSError):
        (home / "latest").unlink()


def last_copy(home: Path) -> Path | None:
    try:
        copy = home / (home / "latest").read_text()
    except (OSError, ValueError):
        return None
    return copy if copy != home and os.path.exists(copy) else None


def clone(repository: Repository, home: Path, scope: Scope, env: Mapping[str, str]) -> Path:
    # A git hook's variables would turn these commands on the user's own repository.
    inherited = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    env = {k: v for k, v in env.items() if k not in inherited}
    env |= {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}  # its complaints are read below
    with tempfile.TemporaryDirectory(dir=_make(home)) as temporary:
        checkout = Path(temporary, "checkout")
        checkout.mkdir()

        def git(*arguments: str) -> str:
            finished = scope.run(["git", *arguments], cwd=checkout, env=env, timeout=_GIT_TIMEOUT)
            if finished.code:
                first_line = finished.stderr.strip().partition("\n")[0]
                failure = Gone if _GIT_SAYS_GONE.search(finished.stderr) else Unreachable
                raise failure(f"git {arguments[0]}: {first_line}")
            return finished.stdout.decode().strip()

        git("init", "--quiet")
        git("remote", "add", "--", "origin", repository.url)
        git("fetch", "--quiet", "--depth=1", "--", "origin", repository.ref or "HEAD")
        copy = home / git("rev-parse", "FETCH_HEAD")
        if not copy.exists():
            git("checkout", "--quiet", "FETCH_HEAD")
            if repository.submodules and (checkout / ".gitmodules").exists():
                git("submodule", "update", "--init", "--recursive")
            shutil.rmtree(checkout / ".git")
            try:
                checkout.rename(copy)
            except OSError:
                if not copy.exists():  # else another devloop was quicker
                    raise
    return _as_latest(copy)


def _download(url: str, home: Path, must_be_yaml: bool, scope: Scope) -> Path:
    from devloop.toolchain.http import FetchFailed, fetch

    try:
        data = fetch(url, scope)
    except FetchFailed as error:
        failure = Gone if error.status in _HTTP_GONE else Unreachable
        raise failure(str(error)) from None
    copy = _make(home) / f"{hashlib.sha256(data).hexdigest()[:24]}.yaml"
    if must_be_yaml and not any(YamlFile(copy, data).matching(r"(?m)^\W*kind\W")):
        raise Gone(f"{url} holds no Kubernetes objects")
    replace_file(copy, data)
    return _as_latest(copy)
