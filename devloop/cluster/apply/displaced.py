"""Live fields that cannot stand beside the rendered ones, and that an apply would leave there.

They are the server's defaults, such as `rollingUpdate` once the strategy is `Recreate`, or another
manager's choice among alternatives, such as a probe's handler.
"""

import json
from collections.abc import Iterable
from typing import Any

from devloop.cluster.apply.managed_fields import fields_at, united
from devloop.manifests.kinds import has_keys, is_custom
from devloop.manifests.objects import FieldPath, Object, dig, identify

_HANDLERS = {"exec", "httpGet", "tcpSocket", "grpc", "sleep"}
# By the name of a field: the alternatives inside it, of which only one may be set.
_ALTERNATIVES = {
    "livenessProbe": _HANDLERS,
    "readinessProbe": _HANDLERS,
    "startupProbe": _HANDLERS,
    "postStart": _HANDLERS,
    "preStop": _HANDLERS,
    "env": {"value", "valueFrom"},
    "defaultBackend": {"service", "resource"},
    "spec": {"minAvailable", "maxUnavailable"},
}
# In these, every field but the name is such an alternative.
_ALL_ALTERNATIVES = ("volumes", "valueFrom")
_LISTS_BY_NAME = ("containers", "initContainers", "env", "volumes")


def displaced_fields(live: Object, rendered: Object, refused: Iterable[FieldPath]) -> Object:
    """As a field set. `live` is whole, and `refused` are the fields that the server objected to."""
    key = identify(rendered)
    # A default in a custom resource blocks kubectl too, and only its operator knows what it holds.
    if is_custom(key) or has_keys(key):
        return {}
    found = [_clashes(live.get("spec"), rendered.get("spec"), "spec", key.kind)]
    found = [{"f:spec": fields} for fields in found if fields]
    for path in refused:
        is_in_spec = path[:1] == ("spec",) and all(isinstance(step, str) for step in path)
        if is_in_spec and dig(live, *path) is not None and dig(rendered, *path) is None:
            found.append(fields_at(path))
    return united(found)


def _clashes(live: Any, rendered: Any, name: str, kind: str) -> Object:
    found: Object = {}
    if isinstance(live, dict) and isinstance(rendered, dict):
        alternatives = _ALTERNATIVES.get(name, set())
        if name in _ALL_ALTERNATIVES:
            alternatives = (live.keys() | rendered.keys()) - {"name"}
        chosen = {field for field in alternatives if rendered.get(field) is not None}
        for field, value in live.items():
            if chosen and field in alternatives - chosen:
                found[f"f:{field}"] = {}
            elif inner := _clashes(value, rendered.get(field), field, kind):
                found[f"f:{field}"] = inner
    elif isinstance(live, list) and isinstance(rendered, list):
        if name == "ports":
            return _renumbered_ports(live, rendered, kind)
        for item in live if name in _LISTS_BY_NAME else ():
            twin = next((each for each in rendered if dig(each, "name") == item["name"]), None)
            if inner := _clashes(item, twin, name, kind):
                found[_item_key(name=item["name"])] = inner
    return found


def _renumbered_ports(live: list[Object], rendered: list[Any], kind: str) -> Object:
    """A port is known by its number, so one whose number was changed would be there twice."""
    number = "port" if kind == "Service" else "containerPort"

    def key(port: Any) -> str:
        return _item_key(**{number: dig(port, number)}, protocol=dig(port, "protocol") or "TCP")

    names = {str(dig(port, "name") or "") for port in rendered}
    if kind != "Service":
        names.discard("")  # a container may have many ports without a name
    namesakes = {key(port) for port in live if port.get("name", "") in names}
    return {each: {} for each in namesakes - set(map(key, rendered))}


def _item_key(**fields: object) -> str:
    return "k:" + json.dumps(fields, separators=(",", ":"), sort_keys=True, ensure_ascii=False)
