"""Learning the secrets among a chart's values, before helm has a chance to print them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from devloop.manifests.masking import secrets
from devloop.manifests.objects import dig, walk
from devloop.render.scan.tree import yaml_file
from devloop.watch.state import look

_SECRET_DATA = re.compile(r"^(?:data|stringData):.*(?:\n(?:[ \t{#].*)?$)*", re.MULTILINE)
_IS_SECRET = re.compile(r"""^kind: *["']?Secret\b""", re.MULTILINE)
_CONDITION = re.compile(r"\{\{-? *(?:else )?if .*?\}\}")
_VALUE = re.compile(r"\.Values\.([\w.]+)")
_ENTRY_LINE = re.compile(r"""^[\s-]*["']?([\w.-]+)["']?: +(.+)""", re.MULTILINE)
_COMMA = re.compile(r"(?<!\\),")


def learn_values(
    chart: Path, files: Iterable[Path], settings: Iterable[str] = (), inline: Any = None
) -> None:
    found = [*_leaves(inline), *(pair for setting in settings for pair in _set_by(setting))]
    for path in (chart / "values.yaml", *files):
        secrets.keep_private(path)
        file = yaml_file(path, look(path))
        if file.fault():
            found += _ENTRY_LINE.findall(file.data.decode(errors="replace"))
        else:
            found += [pair for document in file.values for pair in _leaves(document.value)]
    secrets.learn_settings(found)
    in_secrets = tuple(f"{name}." for name in _used_in_secrets(chart))
    secrets.learn_entries((key, value) for key, value in found if f"{key}.".startswith(in_secrets))


def _leaves(values: Any) -> Iterator[tuple[str, str]]:
    for path, value in walk(values):
        if isinstance(value, str | int) and not isinstance(value, bool):
            key = ".".join(step for step in path if isinstance(step, str))
            # An entry of `env` has its real key beside it.
            name = dig(values, *path[:-1], "name") if path[-1:] == ("value",) else None
            yield f"{key}.{name}" if name else key, str(value)


def _set_by(setting: str) -> Iterator[tuple[str, str]]:
    """A password with a bare comma falls apart, and helm's complaint quotes the second half."""
    key = ""
    for part in _COMMA.split(setting):
        name, has_key, value = part.partition("=")
        key, value = (name, value) if has_key else (key, part)
        yield from ((key, each) for each in (value.strip("{}"), re.sub(r"\\(.)", r"\1", value)))


def _used_in_secrets(chart: Path) -> set[str]:
    """The values that the chart's own templates name in the data of a Secret."""
    names = set()
    for path in (chart / "templates").rglob("*.y*ml"):
        for document in (look(path).data or b"").decode(errors="replace").split("\n---"):
            for section in _SECRET_DATA.findall(document) if _IS_SECRET.search(document) else []:
                names.update(_VALUE.findall(_CONDITION.sub("", section)))
    return names
