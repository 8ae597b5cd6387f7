"""The values that are known to be secret, and in which texts each of them is hidden.

To replace `orders` everywhere would spoil names and sentences, and so give the value away. The more
a value looks like an everyday word, the fewer places it is hidden in.
"""

import enum
import re
import threading
from collections.abc import Iterable, Iterator

from devloop.manifests.masking import spellings
from devloop.manifests.masking.index import SHORTEST, Index
from devloop.manifests.masking.looks import is_ordinary, is_switch

_LONGEST_NAME = 253
_WORD_OR_NUMBER = re.compile(r"[A-Z]?[a-z]{1,12}|[A-Z]{1,12}|\d{1,5}")
_NUMBERED_NAME = re.compile(r"[a-z]{1,12}\d{0,2}([-_.][a-z]{1,12}\d{0,2}){0,3}")
# Not after an escape such as `\n`, whose letter is no part of a name.
_JOINED_BEFORE = re.compile(r"(?<=\w)(?<!\\[nrt])|(?<=\w[-./])")
_JOINED_AFTER = re.compile(r"[-./]?\w")
_NAME_CHARACTERS = re.compile(r"[\w.-]*")


class Text(enum.IntEnum):
    """Whose words a text is. A value that is hidden in one sort is hidden in those above it too."""

    # What a program printed, and the values in a diff.
    OUTPUT = 0
    # A line of the user's files, or what a message has in quotes.
    QUOTED = 1
    # The sentences of devloop.
    OWN = 2


class KnownValues:
    """Nothing is ever forgotten: a value stays secret after the file that held it has changed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._index = Index()
        self._reach: dict[str, Text] = {}
        # These count only where they stand alone, and not as part of a name or a path.
        self._only_alone: set[str] = set()
        self._names: set[str] = set()

    def add(self, value: str, is_credential: bool) -> None:
        bare = value.strip()
        if not bare or is_switch(bare):
            return
        reach, only_alone = _treatment(bare, is_credential)
        with self._lock:
            for spelling in spellings.escaped(bare):
                self._add(spelling, reach, only_alone)
            for spelling in spellings.encoded(bare) | spellings.encoded(value):
                self._add(spelling, Text.OWN, only_alone=False)

    def add_line(self, line: str) -> None:
        """One line of a longer value. Its other spellings are those of the whole."""
        with self._lock:
            self._add(line, *_treatment(line, is_credential=False))

    def spare(self, names: Iterable[str]) -> None:
        self._names.update(names)

    def find(self, text: str, sort: Text) -> Iterator[tuple[int, int]]:
        for start, value in self._index.find(text):
            end, reach = start + len(value), self._reach[value]
            if sort > reach:
                continue
            if value in self._only_alone and (
                _JOINED_BEFORE.match(text, start) or _JOINED_AFTER.match(text, end)
            ):
                continue
            name = _name_around(text, start, end)
            # A password that equals a name is still hidden where a program prints it.
            is_printed_password = name == value and sort == Text.OUTPUT and reach > Text.OUTPUT
            if is_printed_password or name not in self._names:
                yield start, end

    def _add(self, spelling: str, reach: Text, only_alone: bool) -> None:
        if len(spelling) < SHORTEST:
            return
        if not only_alone:
            self._only_alone.discard(spelling)
        elif spelling not in self._reach:
            self._only_alone.add(spelling)
        self._reach[spelling] = max(reach, self._reach.get(spelling, reach))
        self._index.add(spelling)


def _treatment(value: str, is_credential: bool) -> tuple[Text, bool]:
    """How far the value is hidden, and whether only where it stands alone."""
    if is_credential:
        return (Text.QUOTED, True) if _WORD_OR_NUMBER.fullmatch(value) else (Text.OWN, False)
    if len(value) <= _LONGEST_NAME and is_ordinary(value):
        # Several words together are no longer met by chance.
        return (Text.QUOTED if " " in value or len(value) > 24 else Text.OUTPUT), True
    return Text.OWN, bool(_NUMBERED_NAME.fullmatch(value))


def _name_around(text: str, start: int, end: int) -> str:
    before = _NAME_CHARACTERS.match(text[max(start - _LONGEST_NAME, 0) : start][::-1])
    after = _NAME_CHARACTERS.match(text, end, end + _LONGEST_NAME)
    assert before
    assert after
    return text[start - before.end() : end] + after[0].rstrip(".")
