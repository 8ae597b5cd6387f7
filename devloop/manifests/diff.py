"""What changed between two renders, by object and field. Values leave here masked."""

import difflib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from devloop.manifests.masking import HIDDEN, LAST_APPLIED, VALID_KEY, Text, is_secret, secrets
from devloop.manifests.objects import Manifest, Object, ObjectId
from devloop.manifests.scalars import needs_quotes

_ABSENT: Any = object()
_BARE_KEY = re.compile(r"[\w-]+")
_BESIDE_THE_VALUES = re.compile(r"(type|immutable)$|metadata\.(labels|annotations|finalizers)\b")
_ITEM_KEYS = ("name", "mountPath", "containerPort", "port", "key", "path", "host")


@dataclass(frozen=True)
class FieldChange:
    """`old` or `new` is None where the field is absent. Texts of several lines have `lines`."""

    path: str
    old: str | None
    new: str | None
    lines: tuple[str, ...] = ()


@dataclass(frozen=True)
class Change:
    action: Literal["added", "removed", "changed"]
    id: ObjectId
    fields: tuple[FieldChange, ...] = ()
    # Of a generated ConfigMap or Secret: its last name, and the objects that follow the new one.
    renamed_from: str | None = None
    used_by: tuple[ObjectId, ...] = ()


def diff(before: Mapping[ObjectId, Manifest], after: Mapping[ObjectId, Manifest]) -> list[Change]:
    gone = [key for key in before if key not in after]
    hashed = {key.unhashed: key for key in gone if key.unhashed != key}
    rehashed = {
        key: hashed.pop(key.unhashed)
        for key in after
        if key not in before and key.unhashed != key and key.unhashed in hashed
    }
    renames = {(old.name, new.name): new for new, old in rehashed.items()}
    users: dict[ObjectId, dict[ObjectId, None]] = {key: {} for key in rehashed}
    edits: dict[ObjectId, list[FieldChange]] = {}
    for key, manifest in after.items():
        old = before.get(rehashed.get(key, key))
        if old is None or old is manifest or old.digest == manifest.digest:
            continue
        edits[key] = []
        for path, was, now in _differences(old.body, manifest.body, ""):
            if isinstance(was, str) and isinstance(now, str) and (was, now) in renames:
                if renames[was, now] != key:
                    users[renames[was, now]][key] = None
            else:
                edits[key].append(_describe(manifest.body, path, was, now))

    changes = []
    for key in after:
        if key in rehashed:
            fields = tuple(edits[key])
            changes.append(Change("changed", key, fields, rehashed[key].name, tuple(users[key])))
        elif key not in before:
            changes.append(Change("added", key))
        elif edits.get(key):
            changes.append(Change("changed", key, tuple(edits[key])))
    replaced = set(rehashed.values())
    return changes + [Change("removed", key) for key in gone if key not in replaced]


def _differences(old: Any, new: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and new is _ABSENT and old:
        new = {} if not path.endswith("]") else new
    elif isinstance(new, dict) and old is _ABSENT and new:
        old = {} if not path.endswith("]") else old
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            step = f".{key}" if _BARE_KEY.fullmatch(key) else f"[{json.dumps(key)}]"
            inner = (path + step).removeprefix(".")
            yield from _differences(old.get(key, _ABSENT), new.get(key, _ABSENT), inner)
    elif isinstance(old, list) and isinstance(new, list):
        yield from _list_differences(old, new, path)
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield path, old, new


def _list_differences(old: list[Any], new: list[Any], path: str) -> Iterator[tuple[str, Any, Any]]:
    for key in _ITEM_KEYS:
        before, after = _by_key(old, key), _by_key(new, key)
        if before is None or after is None:
            continue
        for name in {**before, **after}:
            was, now = before.get(name, _ABSENT), after.get(name, _ABSENT)
            yield from _differences(was, now, f"{path}[{name}]")
        orders = [n for n in before if n in after], [n for n in after if n in before]
        if orders[0] != orders[1]:
            yield f"{path} (order)", *orders
        return
    left, right = ([json.dumps(item, sort_keys=True) for item in items] for items in (old, new))
    for tag, start, end, first, last in difflib.SequenceMatcher(None, left, right).get_opcodes():
        for offset in range(max(end - start, last - first) if tag != "equal" else 0):
            was = old[start + offset] if start + offset < end else _ABSENT
            now = new[first + offset] if first + offset < last else _ABSENT
            index = (start if now is _ABSENT else first) + offset
            yield from _differences(was, now, f"{path}[{index}]")


def _by_key(items: list[Any], key: str) -> dict[str, Any] | None:
    named = {str(item[key]): item for item in items if isinstance(item, dict) and key in item}
    return named if len(named) == len(items) else None


def _describe(body: Object, path: str, old: Any, new: Any) -> FieldChange:
    harmless = _BESIDE_THE_VALUES.match(path) and LAST_APPLIED not in path
    if is_secret(body) and not harmless:
        was, now = (None if side is _ABSENT else HIDDEN for side in (old, new))
        return FieldChange(_without_stray_value(path), was, now)
    shown = secrets.mask(path, Text.OWN)
    texts = ["" if side is _ABSENT else side for side in (old, new)]
    if all(isinstance(text, str) for text in texts) and any("\n" in t.strip() for t in texts):
        before, after = (secrets.mask(text).split("\n") for text in texts)
        lines = [line for line in difflib.unified_diff(before, after, n=0) if line[:2] != "@@"]
        return FieldChange(shown, f"{len(before)} lines", f"{len(after)} lines", tuple(lines[2:]))
    return FieldChange(shown, _show(old), _show(new))


def _without_stray_value(path: str) -> str:
    """A malformed line of an env file becomes a key, value and all."""
    field, bracket, key = path.partition('["')
    if bracket and field in ("data", "stringData") and not VALID_KEY.fullmatch(key[:-2]):
        return f"{field}{HIDDEN}"
    return secrets.mask(path, Text.OWN)


def _show(value: Any) -> str | None:
    if value is _ABSENT:
        return None
    bare = isinstance(value, str) and value.isprintable() and value == value.strip()
    if bare and not needs_quotes(value):
        return secrets.mask(value)
    return secrets.mask(json.dumps(value, ensure_ascii=False))
