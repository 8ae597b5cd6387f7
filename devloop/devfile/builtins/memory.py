"""Work on YAML that is kept from one load to the next, so that only what changed is done again."""

import json
from collections import deque

from devloop.devfile.builtin import context
from devloop.manifests.writer import dump


class _Kept:
    def __init__(self) -> None:
        self.held: list[object] = []
        self.dumped: dict[str, str] = {}
        _recent.append(self)


# This load, the last one, and one more in case that one stopped short.
_recent: deque[_Kept] = deque(maxlen=3)


def keep(parsed: object) -> None:
    """Equal documents share their parsed values for as long as something holds one."""
    context().state(_Kept).held.append(parsed)


def dump_json(text: str) -> str:
    """The YAML for a JSON text."""
    mine = context().state(_Kept)
    known = (kept.dumped[text] for kept in list(_recent) if text in kept.dumped)
    mine.dumped[text] = next(known, None) or dump(json.loads(text))
    return mine.dumped[text]
