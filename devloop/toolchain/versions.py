"""Version ranges, and the tables of versions in facts/."""

import functools
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

# Stands for every release that is newer than the tables.
FUTURE = Version("999")

_NUMBERS = re.compile(r"\d+(?:\.\d+){0,2}")


@functools.cache
def facts(name: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).with_name("facts") / f"{name}.toml").read_text("utf-8"))


@functools.cache
def releases(tool: str) -> tuple[Version, ...]:
    return tuple(map(Version, facts("releases")[tool]["versions"].split()))


def embedded_kustomize(host: str, version: Version) -> Version | None:
    """None for a version outside the table. `3.3` means the latest 3.3.x."""
    table = {Version(key): Version(value) for key, value in facts("embedded")[host].items()}
    if version.release[:2] > max(table).release[:2]:
        return None
    latest = version if len(version.release) > 2 else Version(f"{version}.999")
    return next((table[key] for key in reversed(table) if key <= latest), None)


@dataclass(frozen=True)
class Range:
    """Versions that meet any of some specifier sets, written `>=5.1,<5.8 | ==4.5.7`."""

    spec: str

    @classmethod
    def at_least(cls, text: str) -> "Range":
        """Raises ValueError, as `matching` does."""
        if not _NUMBERS.fullmatch(number := text.strip().removeprefix("v")):
            raise ValueError(text)
        return cls(f">={number}")

    @classmethod
    def matching(cls, text: str) -> "Range":
        """`5.4.3`, `5.4` for any 5.4.x, or comparisons."""
        text = re.sub(r"\.[x*]$|\bv(?=\d)", "", text.strip()) if "=" not in text else text
        if _NUMBERS.fullmatch(text):
            return cls(f"=={text}" if text.count(".") == 2 else f"=={text}.*")
        spec = re.sub(r"(?<=[\d*])[\s,]+(?=[<>=!~])", ",", re.sub(r"\bv(?=\d)", "", text.strip()))
        if not SpecifierSet(spec):
            raise ValueError(text)
        return cls(spec)

    def __contains__(self, version: Version) -> bool:
        return _contains(self.spec, version)

    @property
    def named(self) -> list[Version]:
        """The versions that its bounds name, padded to three numbers."""
        found = (Version(number).release for number in _NUMBERS.findall(self.spec))
        return [Version(".".join(map(str, (*release, 0, 0)[:3]))) for release in found]

    def __str__(self) -> str:
        return " or ".join(map(_in_words, self.spec.split("|")))


@functools.lru_cache(maxsize=4096)
def _contains(spec: str, version: Version) -> bool:
    return any(version in SpecifierSet(part) for part in spec.split("|"))


def _in_words(spec: str) -> str:
    match = re.fullmatch(r"(>=|==|<)([\d.]+\*?)(,!=.*)?", spec := spec.strip())
    if not match:
        return spec
    words = {">=": "{} or newer", "==": "{}", "<": "older than {}"}
    excluded = f" (not {match[3][3:].replace(',!=', ', ')})" if match[3] else ""
    return words[match[1]].format(match[2].replace("*", "x")) + excluded
