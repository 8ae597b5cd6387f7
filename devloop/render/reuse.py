"""A call's last result, for the next load of the Devfile to take over if nothing has changed."""

from dataclasses import dataclass

from devloop.render.scan.tree import Tree
from devloop.render.source import Attempt, Output
from devloop.watch.inputs import Inputs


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
