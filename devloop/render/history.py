"""What each kustomize() call left behind, for the same call in the next load of the Devfile."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

from devloop.render.scan.tree import Tree
from devloop.render.source import Attempt, Output
from devloop.watch.inputs import Inputs
from devloop.watch.own_writes import OwnWrites


@dataclass(frozen=True)
class Result:
    # All that the Devfile gave to the call.
    given: object
    tree: Tree
    output: Output
    attempt: Attempt

    def inputs_if_unchanged(self) -> Inputs | None:
        # The attempt's own record may have accepted changes to ignored files.
        inputs = Inputs()
        inputs.presume(self.tree.states)
        inputs.programs |= self.attempt.inputs.programs
        return None if inputs.disturbed() else inputs


class History:
    """Owns the last scan and the last result of each folder, and what its plugins write."""

    def __init__(self, enabled: bool) -> None:
        self._keeps_scans = self._keeps_results = enabled
        self._scans: dict[Path, Tree] = {}
        self._results: dict[Path, Result] = {}
        self._own_writes: dict[Hashable, OwnWrites] = defaultdict(OwnWrites)

    def scan_of(self, folder: Path) -> Tree | None:
        return self._scans.get(folder)

    def keep_scan(self, folder: Path, tree: Tree) -> None:
        # What an opaque tree reads also depends on the environment and on the ignore rules.
        if self._keeps_scans and not tree.opaque:
            self._scans[folder] = tree
        else:
            self._scans.pop(folder, None)

    def result_of(self, folder: Path, given: object) -> Result | None:
        result = self._results.get(folder) if self._keeps_results else None
        return result if result and result.given == given else None

    def keep_result(self, folder: Path, result: Result) -> None:
        if self._keeps_results:
            self._results[folder] = result

    def distrust_results(self) -> None:
        """For the rest of the run, since a render that is under way may still add a wrong one."""
        self._keeps_results = False

    def own_writes(self, command: Hashable) -> OwnWrites:
        return self._own_writes[command]

    def forget(self) -> None:
        self._scans.clear()
        self._results.clear()
