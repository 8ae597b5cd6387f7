"""Finding any of very many strings in a text, at a cost that does not grow with their number."""

import itertools
from collections.abc import Iterator

# Shorter strings turn up in any text by chance.
SHORTEST = 5


class Index:
    """One thread may add while others search."""

    def __init__(self) -> None:
        self._strings: set[str] = set()
        # For the first characters of each string, the lengths of those that start so.
        self._lengths: dict[tuple[str, ...], tuple[int, ...]] = {}

    def add(self, string: str) -> None:
        self._strings.add(string)
        head = tuple(string[:SHORTEST])
        if len(string) not in (lengths := self._lengths.get(head, ())):
            self._lengths[head] = tuple(sorted((*lengths, len(string))))

    def find(self, text: str) -> Iterator[tuple[int, str]]:
        """Every occurrence with its offset, those that overlap included."""
        if not self._strings:
            return
        # Built from iterators alone, so that the pass over the text runs no Python code.
        heads = zip(*[text[offset:] for offset in range(SHORTEST)], strict=False)
        for start in itertools.compress(itertools.count(), map(self._lengths.__contains__, heads)):
            for length in self._lengths[tuple(text[start : start + SHORTEST])]:
                if start + length > len(text):
                    break
                if (candidate := text[start : start + length]) in self._strings:
                    yield start, candidate
