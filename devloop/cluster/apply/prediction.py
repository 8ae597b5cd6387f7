"""What an apply would leave, once fields have been taken over.

The server cannot say: a takeover is a write of its own, and dry runs do not build on each other.
"""

import json
from typing import Any

from devloop.cluster.apply.managed_fields import united
from devloop.manifests.objects import Object, dig


def predicted(live: Object, body: Object, entries: list[Object], manager: str) -> Object:
    """Before defaults and validation. `entries` are the `managedFields` after the takeover."""
    ours = united(entry.get("fieldsV1", {}) for entry in entries if entry["manager"] == manager)
    theirs = united(entry.get("fieldsV1", {}) for entry in entries if entry["manager"] != manager)
    return _merged_mapping(live, body, ours, theirs)


def merge_patch(old: Object, new: Object) -> Object:
    """Unlike a whole object, it does not fail when a controller has written the status since."""
    patch: Object = dict.fromkeys(old.keys() - new.keys())
    for name, value in new.items():
        if value != old.get(name):
            are_mappings = isinstance(value, dict) and isinstance(old.get(name), dict)
            patch[name] = merge_patch(old[name], value) if are_mappings else value
    return patch


def _merged(live: Any, rendered: Any, ours: Object, theirs: Object) -> Any:
    if isinstance(live, dict) and isinstance(rendered, dict):
        return _merged_mapping(live, rendered, ours, theirs)
    if isinstance(live, list) and isinstance(rendered, list) and (ours or theirs):
        return _merged_list(live, rendered, ours, theirs)
    return rendered


def _merged_mapping(live: Object, rendered: Object, ours: Object, theirs: Object) -> Object:
    result = dict(rendered)
    for name, value in live.items():
        mine, others = ours.get(f"f:{name}"), theirs.get(f"f:{name}")
        if name in rendered:
            is_atomic = mine == {} and not others and rendered[name]
            if not is_atomic:
                result[name] = _merged(value, rendered[name], mine or {}, others or {})
        elif mine is None or others == {}:
            result[name] = value
        elif others:
            result[name] = _merged(value, type(value)(), mine, others)
    return result


def _merged_list(live: list[Any], rendered: list[Any], ours: Object, theirs: Object) -> list[Any]:
    keys = {key: json.loads(key[2:]) for key in (*ours, *theirs) if key != "."}

    def key_of(item: Any) -> str:
        return next((key for key in keys if _is_item(item, key[0], keys[key])), "")

    by_key = {key_of(item): item for item in live}
    result = []
    for item in rendered:
        key = key_of(item)
        twin = by_key.get(key) if key else None
        result.append(_merged(twin, item, ours.get(key, {}), theirs.get(key, {})))
    rendered_keys = set(map(key_of, rendered))
    for item in live:
        key = key_of(item)
        is_anothers = key in theirs and (not theirs[key] or "." in theirs[key])
        stays = key not in rendered_keys and (is_anothers or key not in ours)
        if stays if key else item not in rendered:
            result.append(item)
    return result


def _is_item(item: Any, sort: str, identity: Any) -> bool:
    """A set's items are known by value (`v`), and those of other lists by key fields (`k`)."""
    if sort != "k":
        return bool(item == identity)
    defaults = {"protocol": "TCP"}
    return all((dig(item, k) or defaults.get(k)) == (v or None) for k, v in identity.items())
