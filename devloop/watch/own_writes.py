"""Telling a command's writes to its own inputs from the user's saves, by evidence.

A file that changes during a run counts as saved, and the command runs again. If that repeats, the
command is held back before each run. Only a file that changes in every run, and never while the
command is held back, is taken to be the command's own.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from devloop.diagnostics import listing, relative

_RUNS_BEFORE_HOLDING = 2
_RUNS_TO_CONCLUDE = 5
# For a file that an earlier run has left alone, as the user's sources nearly always have been.
_RUNS_TO_CONCLUDE_IF_CLEARED = 10
# Stands for a part of a name that has a digit in it, as a hash or a time does.
_RANDOM = "<random>"
_SHORTEST_HOLD, _LONGEST_HOLD = 0.2, 3.0


class _Suspect(NamedTuple):
    path: Path
    # The name is a pattern for new files, since a command may choose a new name each time.
    is_pattern: bool = False

    @property
    def is_broad(self) -> bool:
        """Whether it would cover a file that a person has named."""
        return self.is_pattern and self.path.name.startswith("*")

    def __str__(self) -> str:
        return relative(self.path).replace(_RANDOM, "*")


@dataclass(frozen=True)
class Judgement:
    # The changes that call for another run, and those that the command made.
    saves: frozenset[Path] = frozenset()
    own: frozenset[Path] = frozenset()
    # How long to hold that run back. A change meanwhile ends the hold, and goes to `saw_at_rest`.
    hold: float = 0
    # What the command is found to write, in words. Empty if nothing.
    written: str = ""


class OwnWrites:
    """Owns the evidence about one command. Make a new one when the command changes."""

    def __init__(self) -> None:
        # For how many runs in a row each has changed, with no change in between.
        self._streaks: dict[_Suspect, int] = {}
        # Those that have changed in every run that succeeded. None before the first.
        self._never_cleared: set[_Suspect] | None = None
        self._convicted: set[_Suspect] = set()

    def judge(
        self,
        changed: Iterable[Path],
        seconds: float,
        existed: Callable[[Path], bool],
        *,
        succeeded: bool = True,
    ) -> Judgement:
        """After each run, with what changed during it. `existed` tells of the time before the run."""
        suspects = {path: _suspects_for(path, existed(path)) for path in changed}
        # The narrowest explanation stands.
        suspects = {path: each & self._convicted or each for path, each in suspects.items()}
        seen = {suspect for each in suspects.values() for suspect in each}
        self._streaks = {suspect: self._streaks.get(suspect, 0) + 1 for suspect in seen}
        if succeeded:
            self._convicted &= seen
            self._never_cleared = (
                seen if self._never_cleared is None else self._never_cleared & seen
            )
        self._convicted |= {suspect for suspect in seen if self._is_proven(suspect)}
        own = frozenset(path for path, each in suspects.items() if each & self._convicted)
        saves = frozenset(suspects.keys() - own)
        longest = max((self._streaks[s] for path in saves for s in suspects[path]), default=0)
        # As long as the run, so that a person who keeps saving is as likely to save in either.
        hold = min(max(seconds, _SHORTEST_HOLD), _LONGEST_HOLD) * (longest >= _RUNS_BEFORE_HOLDING)
        return Judgement(saves, own, hold, listing(sorted(map(str, self._convicted))))

    def saw_at_rest(self, changed: Iterable[Path]) -> None:
        """These changed while the command was not running."""
        for path in changed:
            for suspect in _suspects_for(path, existed=False):
                self._streaks.pop(suspect, None)

    def _is_proven(self, suspect: _Suspect) -> bool:
        was_cleared = self._never_cleared is not None and suspect not in self._never_cleared
        needed = (
            _RUNS_TO_CONCLUDE_IF_CLEARED if was_cleared or suspect.is_broad else _RUNS_TO_CONCLUDE
        )
        return self._streaks[suspect] >= needed


def _suspects_for(path: Path, existed: bool) -> set[_Suspect]:
    if existed and path.exists():
        return {_Suspect(path)}
    patterns = (re.sub(r"[A-Za-z]*\d[A-Za-z\d]*", _RANDOM, path.name), f"*{path.suffix}")
    like_it = {
        _Suspect(path.parent / each, is_pattern=True) for each in patterns if each != path.name
    }
    return {_Suspect(path), *like_it}
