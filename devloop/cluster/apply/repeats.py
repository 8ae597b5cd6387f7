"""Entries that a pod lists twice. `kubectl apply` takes them, and server-side apply does not."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from devloop.manifests.objects import FieldPath, Object, copy, dig, identify, walk
from devloop.manifests.workloads import is_workload, template_path

# For each list, the field by which the server tells its entries apart.
_POD_LISTS = {"imagePullSecrets": "name", "hostAliases": "ip"}
_CONTAINER_LISTS = {"env": "name", "ports": "containerPort"}


@dataclass(frozen=True)
class Repeat:
    """Two entries of the list at `path` that have the same value in the field `key`."""

    path: FieldPath
    key: str
    earlier: int
    later: int


def repeats_in(body: Object) -> list[Repeat]:
    found = []
    for path, key in _keyed_lists(body):
        entries = dig(body, *path)
        last_seen: dict[tuple[object, str], int] = {}
        for index, entry in enumerate(entries if isinstance(entries, list) else ()):
            if isinstance(value := dig(entry, key), str | int):
                identity = (value, str(entry.get("protocol") or "TCP"))
                if identity in last_seen:
                    found.append(Repeat(path, key, last_seen[identity], index))
                last_seen[identity] = index
    return found


def without_repeats(body: Object) -> Object:
    """The later entry wins, and whatever referred to the earlier one keeps its meaning."""
    if not (repeats := repeats_in(body)):
        return body
    result: Object = copy(body)
    needless = [repeat for repeat in repeats if not _detach_earlier(result, repeat)]
    for repeat in sorted(needless, key=lambda repeat: repeat.earlier, reverse=True):
        del dig(result, *repeat.path)[repeat.earlier]
    return result


def _keyed_lists(body: Object) -> Iterator[tuple[FieldPath, str]]:
    key = identify(body)
    if not is_workload(key):
        return
    pod = (*template_path(key.kind), "spec")
    for name, field in _POD_LISTS.items():
        yield (*pod, name), field
    for group in ("initContainers", "containers"):
        containers = dig(body, *pod, group)
        for index in range(len(containers) if isinstance(containers, list) else 0):
            for name, field in _CONTAINER_LISTS.items():
                yield (*pod, group, index, name), field


def _detach_earlier(body: Object, repeat: Repeat) -> bool:
    """Hand on what the earlier entry stood for. True if it must stay, under another name."""
    entries = dig(body, *repeat.path)
    earlier, later = entries[repeat.earlier], entries[repeat.later]
    match repeat.path[-1]:
        case "env":
            alias = f"DEVLOOP_EARLIER_{repeat.earlier}"
            users = entries[repeat.earlier + 1 : repeat.later + 1]
            if _redirect_references(users, str(earlier["name"]), alias):
                earlier["name"] = alias
                return True
        case "ports" if name := earlier.get("name"):
            later.setdefault("name", name)
            for _, handler in walk(dig(body, *repeat.path[:-1])):
                if dig(handler, "port") == name != later["name"]:
                    handler["port"] = earlier["containerPort"]
        case "hostAliases":
            names = [entry.get("hostnames") or [] for entry in (earlier, later)]
            if all(isinstance(each, list) for each in names):
                later["hostnames"] = names[0] + names[1]
    return False


def _redirect_references(variables: list[Any], name: str, alias: str) -> bool:
    """As in `$(PATH):/more`, where `$$` is an escaped dollar. True if there was any."""
    reference = re.compile(rf"(?<!\$)((?:\$\$)*)\$\({re.escape(name)}\)")
    users = [
        v for v in variables if isinstance(text := dig(v, "value"), str) and reference.search(text)
    ]
    for variable in users:
        variable["value"] = reference.sub(rf"\1$({alias})", variable["value"])
    return bool(users)
