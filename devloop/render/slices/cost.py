"""A rough idea of how long kustomize takes, which is enough to tell when a slice pays."""

from collections.abc import Iterable

from devloop.manifests.yaml_file import YamlFile

_PER_BYTE = 0.0005
_PER_FILE = 1.0
_PER_DOCUMENT = 1.0
# Staging, splicing and a first comparison have to be paid for.
LEAST_SAVING = 25
_LARGEST_SHARE = 0.6
# Counting the documents of a larger file takes time and changes no decision.
_COUNTED_BYTES = 50_000


def milliseconds(files: Iterable[YamlFile]) -> float:
    return sum(
        _PER_FILE
        + _PER_BYTE * len(file.data)
        + _PER_DOCUMENT * file.data.count(b"\n---", 0, _COUNTED_BYTES)
        for file in files
    )


def is_worth_it(part: float, whole: float) -> bool:
    return whole - part >= LEAST_SAVING and part <= whole * _LARGEST_SHARE
