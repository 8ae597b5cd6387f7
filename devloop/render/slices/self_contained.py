"""The allow-list: changes of values that nothing outside their own object can depend on."""

from collections.abc import Iterator, Sequence
from typing import Any

from devloop.manifests.objects import Bare, Document, dig
from devloop.manifests.reader import YamlError

# The keys that lead to a value. List positions are left out, as in kustomize's field specs.
Keys = tuple[str, ...]

_POD_SPECS = (
    ("spec",),
    ("spec", "template", "spec"),
    ("spec", "jobTemplate", "spec", "template", "spec"),
)
_CONTAINERS = {(*pod, field) for pod in _POD_SPECS for field in ("containers", "initContainers")}
# These annotations hide an object from the output, or derive its name from its content.
_STEERS_KUSTOMIZE = ("config.kubernetes.io/", "config.k8s.io/")


class WholeNeeded(Exception):
    """Only a whole build is sure to be right. The argument says why."""


def changed_fields(old: Sequence[Document], new: Sequence[Document]) -> set[Keys]:
    """Raises WholeNeeded unless the documents are the same apart from self-contained values."""
    _require(len(old) == len(new), "documents were added or removed")
    found: set[Keys] = set()
    for before, after in zip(old, new, strict=True):
        if before.text == after.text:
            continue
        try:
            was, now = before.spelt, after.spelt
        except YamlError as error:
            raise WholeNeeded(error.problem) from None
        annotations = str(dig(now, "metadata", "annotations"))
        _require(not any(mark in annotations for mark in _STEERS_KUSTOMIZE), "it steers kustomize")
        is_config_map = (dig(now, "apiVersion"), dig(now, "kind")) == ("v1", "ConfigMap")
        found.update(_changes(was, now, (), is_config_map))
    return found


def _changes(old: Any, new: Any, keys: Keys, is_config_map: bool) -> Iterator[Keys]:
    if old == new:
        return
    field = keys[-1] if keys[:-1] in _CONTAINERS else None
    if field == "image" or (is_config_map and keys[:-1] == ("data",)):
        _literal(*(value for value in (old, new) if value is not None))
        yield keys
    elif keys == ("spec", "replicas"):
        _require(isinstance(new, Bare) and new.text.isdigit(), "replicas is not a count")
        yield keys
    elif field == "args":
        _args([] if old is None else old, new)
        yield keys
    elif field == "env":
        yield from ((*keys, key) for key in _env([] if old is None else old, new))
    elif field == "resources":
        for path, _ in _quantities(old) ^ _quantities(new):
            yield (*keys, *path)
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() | new.keys():
            yield from _changes(old.get(key), new.get(key), (*keys, key), is_config_map)
    elif keys in _CONTAINERS and isinstance(old, list) and isinstance(new, list):
        _require(len(old) == len(new), "containers were added or removed")
        for before, after in zip(old, new, strict=True):
            _require(isinstance(before, dict) and isinstance(after, dict), "not a container")
            yield from _changes(before, after, keys, is_config_map)
    else:
        raise WholeNeeded(f"{'.'.join(keys)} is not a self-contained value")


def _args(old: Any, new: Any) -> None:
    for args in (old, new):
        _require(isinstance(args, list) and all(isinstance(a, str) for a in args), "not strings")
    _literal(*(arg for arg in {*old, *new} if old.count(arg) != new.count(arg)))


def _env(old: Any, new: Any) -> Iterator[str]:
    before, after = _by_name(old), _by_name(new)
    _require([name for name in after if name in before] == list(before), "env lost its order")
    for name, entry in after.items():
        if entry == before.get(name):
            continue
        for version in (before.get(name, entry), entry):
            _require(version.keys() == {"name", "value"}, f"{name} is not a literal")
            _literal(*version.values())
        yield from ["value"] if name in before else ["name", "value"]


def _by_name(env: Any) -> dict[str, dict[str, Any]]:
    _require(isinstance(env, list), "env is not a list")
    named = {entry["name"]: entry for entry in env if isinstance(dig(entry, "name"), str)}
    _require(len(named) == len(env), "env has a nameless or repeated entry")
    return named


def _quantities(resources: Any) -> set[tuple[Keys, str | Bare]]:
    _require(resources is None or isinstance(resources, dict), "resources is not a mapping")
    found: set[tuple[Keys, str | Bare]] = set()
    for bound, amounts in (resources or {}).items():
        _require(bound in ("limits", "requests") and isinstance(amounts, dict), "not quantities")
        for name, amount in amounts.items():
            _literal(name, amount.text if isinstance(amount, Bare) else amount)
            found.add(((bound, name), amount))
    return found


def _literal(*values: Any) -> None:
    """Old values count too: the last use of a var decides whether kustomize warns about it."""
    _require(all(isinstance(value, str) and "$" not in value for value in values), "not a literal")


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise WholeNeeded(otherwise)
