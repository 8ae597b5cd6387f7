"""Carrying what a command wrote to its copy of a kubeconfig over to the user's own files."""

import errno
import os
import stat
from collections.abc import Collection
from pathlib import Path
from typing import Any

from devloop.cluster.contexts.kubeconfig import Entries, Kubeconfig, read_document, read_kubeconfig
from devloop.cluster.contexts.pinning import REFUSED
from devloop.manifests.objects import dig
from devloop.manifests.writer import dump
from devloop.process.files import replace_file


def changes(before: Kubeconfig, after: Kubeconfig, keep_choice: bool) -> Kubeconfig:
    """With `keep_choice`, a mere switch of context or namespace does not count."""
    entries = {
        key: entry
        for key, entry in after.entries.items()
        if key not in before.entries or _meaning(entry) != _meaning(before.entries[key])
    }
    for key, entry in list(entries.items()):
        old = before.entries.get(key)
        is_switch = key[0] == "context" and old and _link(old) == _link(entry)
        if REFUSED in (key[1], *_link(entry)) or (keep_choice and is_switch):
            del entries[key]
    is_new = ("context", after.current) in entries
    has_switched = after.current != before.current and (is_new or not keep_choice)
    return Kubeconfig(after.current if has_switched else "", entries)


def save(
    changed: Kubeconfig, seen: Collection[tuple[str, str]], files: tuple[Path, ...]
) -> list[Path]:
    """Adds and replaces, and never removes. `seen` are the entries that the command was shown.

    Returns the files written. Raises OSError and Unreadable.
    """
    real = read_kubeconfig(files)
    # As in kubectl, what is new goes to the first file that exists.
    default = next(filter(os.path.exists, files), files[-1])
    by_file: dict[Path, Entries] = {default: {}} if changed.current else {}
    for key, entry in changed.entries.items():
        # The command may have set one field of an entry that it was not shown.
        merged = entry if key in seen else real.entries.get(key, {}) | _meaning(entry)
        by_file.setdefault(real.origins.get(key, default), {})[key] = merged
    for path, entries in by_file.items():
        _update(path, entries, changed.current if path == default else "")
    return list(by_file)


def _update(path: Path, entries: Entries, current: str) -> None:
    document = {"apiVersion": "v1", "kind": "Config"} | read_document(path)
    for (kind, name), entry in entries.items():
        kept = [item for item in document.get(f"{kind}s") or [] if str(dig(item, "name")) != name]
        document[f"{kind}s"] = [*kept, {"name": name, kind: entry}]
    if current:
        document["current-context"] = current
    target, mode = path.resolve(), 0o600
    if target.exists():
        mode = target.stat().st_mode
        if not stat.S_ISREG(mode) or not mode & stat.S_IWUSR:
            raise PermissionError(errno.EACCES, "not a writable file", str(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    replace_file(target, dump(document).encode(), stat.S_IMODE(mode))


def _link(entry: dict[str, Any]) -> tuple[Any, Any]:
    return entry.get("cluster"), entry.get("user")


def _meaning(value: Any) -> Any:
    """Without the defaults that kubectl spells out or drops whenever it writes a file."""
    if not isinstance(value, dict):
        return value
    return {
        key: _meaning(item)
        for key, item in value.items()
        if item and (key, item) != ("interactiveMode", "IfAvailable")
    }
