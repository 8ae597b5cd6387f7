"""The run's context, and the guarded copy that a child gets in place of any kubeconfig."""

import atexit
import contextlib
import os
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from devloop.cluster.contexts import write_back
from devloop.cluster.contexts.kubeconfig import (
    Kubeconfig,
    KubeContext,
    Unreadable,
    listed_files,
    read_context,
    read_kubeconfig,
)
from devloop.cluster.contexts.pinning import pinned
from devloop.diagnostics import listing, relative
from devloop.process.files import private_folder, replace_file

Files = tuple[Path, ...]


@dataclass
class _Copy:
    path: Path
    files: Files
    allowed: frozenset[str]
    # Its last known content, every entry that it has held, and those that we put there.
    data: bytes = b""
    found: Kubeconfig = field(default_factory=Kubeconfig)
    shown: set[tuple[str, str]] = field(default_factory=set)
    # The entries of refused contexts, which no command may change either.
    withheld: set[tuple[str, str]] = field(default_factory=set)
    # A command has written to it, and may not have finished, so the next one gets a new copy.
    is_altered: bool = False


class Guard:
    """Any thread may call it."""

    def __init__(self, context: str | None, namespace: str | None, say: Callable[[str], None]):
        self._wanted, self._namespace, self._say = context, namespace, say
        self._lock = threading.RLock()
        self._copies: dict[str, _Copy] = {}
        first = read_context(listed_files(os.environ, Path()), context, namespace)
        self.context = replace(first, sync_files=self.save_writes)

    def kubeconfig(self, env: Mapping[str, str], folder: Path, allowed: Collection[str]) -> str:
        """The KUBECONFIG to give a child in place of the one that `env` would lead it to."""
        with self._lock:
            self.save_writes()
            try:
                copy = self._copy_for(self._files(env, folder), frozenset(allowed))
            except OSError:  # no room for it: then the child gets no cluster
                return os.devnull
            with contextlib.suppress(OSError):
                self._write(copy, copy.allowed)
            return str(copy.path)

    def context_of(self, env: Mapping[str, str], folder: Path) -> KubeContext:
        """The context that such a child would be on."""
        with self._lock:
            return self._read(self._files(env, folder), ())

    def is_copy(self, path: str) -> bool:
        return path in self._copies

    def narrow(self, allowed: frozenset[str]) -> None:
        """Children that are still running lose the contexts that are no longer allowed."""
        with self._lock:
            self.save_writes()
            for copy in self._copies.values():
                if not copy.allowed <= allowed:
                    with contextlib.suppress(OSError):
                        self._write(copy, copy.allowed & allowed)

    def save_writes(self) -> None:
        """Keep what commands such as `kind create cluster` have written to their copies."""
        with self._lock:
            for copy in self._copies.values():
                # One that is missing or half written has nothing to keep yet.
                with contextlib.suppress(OSError, Unreadable):
                    if (data := copy.path.read_bytes()) != copy.data:
                        copy.data, copy.is_altered = data, True
                        self._save(copy, read_kubeconfig([copy.path]))

    def _files(self, env: Mapping[str, str], folder: Path) -> Files:
        """A copy stands for the files that it was made from."""
        found: list[Path] = []
        for path in listed_files(env, folder):
            found += self._copies[str(path)].files if self.is_copy(str(path)) else [path]
        return tuple(dict.fromkeys(found))

    def _copy_for(self, files: Files, allowed: frozenset[str]) -> _Copy:
        for copy in self._copies.values():
            if (copy.files, copy.allowed) == (files, allowed) and not copy.is_altered:
                return copy
        path = private_folder() / f"kubeconfig-{os.urandom(4).hex()}"
        if not self._copies:
            atexit.register(self.save_writes)  # runs before the private folder is removed
        self._copies[str(path)] = _Copy(path, files, allowed)
        return self._copies[str(path)]

    def _begins_with_first(self, files: Files) -> bool:
        first = [os.path.realpath(path) for path in self.context.files]
        return [os.path.realpath(path) for path in files[: len(first)]] == first

    def _read(self, files: Files, allowed: Collection[str]) -> KubeContext:
        if not self._begins_with_first(files):
            return read_context(files)
        run = self.context
        fresh = read_context(run.files, run.name or self._wanted, self._namespace)
        if run.name:
            run.take_up(fresh)
        elif not fresh.refusal(allowed):
            # A run that began with no context takes the first that it may write to.
            run = self.context = replace(fresh, sync_files=self.save_writes)
        whole = read_context(files, run.name or self._wanted, self._namespace)
        return replace(run, others=whole.others) if run.name else whole

    def _write(self, copy: _Copy, allowed: frozenset[str]) -> None:
        context = self._read(copy.files, allowed)
        data = pinned(context, allowed)
        if data == copy.data and copy.path.exists():
            return
        replace_file(copy.path, data)
        copy.data, copy.found = data, read_kubeconfig([copy.path])
        copy.shown = set(copy.found.entries)
        refused = [each for each in (context, *context.others) if each.refusal(allowed)]
        keys = {(kind, entry["name"]) for each in refused for kind, entry in each.entries.items()}
        copy.withheld = (keys - copy.shown) | {("context", each.name) for each in refused}

    def _save(self, copy: _Copy, found: Kubeconfig) -> None:
        is_first = self._begins_with_first(copy.files)
        changed = write_back.changes(copy.found, found, keep_choice=is_first)
        # Entries are only added, so that a file caught empty does not make them all new later.
        copy.found = Kubeconfig(
            found.current or copy.found.current, copy.found.entries | found.entries
        )
        if withheld := changed.entries.keys() & copy.withheld:
            self._say(f"not saving {_names(withheld)}: a command may not change a refused context")
        changed.entries = {k: v for k, v in changed.entries.items() if k not in withheld}
        if not (changed.entries or changed.current):
            return
        what = _names(changed.entries) or "the current context"
        try:
            files = write_back.save(changed, copy.shown, copy.files)
        except (OSError, Unreadable) as error:
            self._say(f"cannot save {what}, which a command wrote: {error}")
            return
        self._say(f"saved {what}, which a command wrote, to {listing(map(relative, files))}")
        if is_first and self.context.name and changed.current not in ("", self.context.name):
            self._say(f"this run stays on {self.context.name}; restart it to use {changed.current}")


def _names(keys: Collection[tuple[str, str]]) -> str:
    return listing([f"{kind} {name}" for kind, name in sorted(keys)])
