"""Which inputs gave which image, remembered across restarts."""

import hashlib
import json
from dataclasses import astuple, dataclass
from pathlib import Path

from devloop.process.files import cache_folder, store_if_possible

_KEPT_FOR_EACH_IMAGE = 20


@dataclass(frozen=True)
class BuildRecord:
    reference: str
    # Docker's IDs for the image and for the outside images that it starts from.
    ids: str


class BuildRecords:
    def __init__(self, project: Path, name: str, persistent: bool) -> None:
        file = hashlib.sha256(repr((project, name)).encode()).hexdigest()[:32]
        self._path = cache_folder("images") / f"{file}.json" if persistent else None
        self._records = _read(self._path) if self._path else {}

    def get(self, key: str) -> BuildRecord | None:
        return self._records.get(key)

    def put(self, key: str, record: BuildRecord) -> None:
        # A command may reuse a tag, which then no longer stands for the earlier inputs.
        others = [pair for pair in self._records.items() if pair[0] != key]
        others = [pair for pair in others if pair[1].ids or pair[1] != record]
        self._records = dict([*others, (key, record)][-_KEPT_FOR_EACH_IMAGE:])
        if self._path:
            checkable = {key: astuple(each) for key, each in self._records.items() if each.ids}
            store_if_possible(self._path, json.dumps(checkable).encode())


def _read(path: Path) -> dict[str, BuildRecord]:
    try:
        return {
            key: BuildRecord(*map(str, row)) for key, row in json.loads(path.read_bytes()).items()
        }
    except (OSError, ValueError, TypeError, AttributeError):
        return {}
