import pytest

from devloop.drivers.base import Pending
from devloop.engine.scheduler import Decision, ResourceFacts, Step, schedule

REST, PREPARE, START = (Decision(step) for step in (Step.REST, Step.PREPARE, Step.START))


def waiting_for(*names):
    return Decision(Step.WAIT, waiting_for=names)


@pytest.mark.parametrize(
    ("fields", "decision"),
    [
        ({}, START),
        ({"manual": True}, START),
        ({"auto_init": False}, REST),
        ({"auto_init": False, "is_triggered": True}, START),
        ({"auto_init": False, "pending": Pending.CHANGES}, START),
        ({"has_started": True}, REST),
        ({"has_started": True, "pending": Pending.CHANGES}, START),
        ({"has_started": True, "pending": Pending.CHANGES, "manual": True}, REST),
        ({"has_started": True, "pending": Pending.NEW_IMAGE, "manual": True}, START),
        ({"has_started": True, "pending": Pending.CHANGES, "is_updating": True}, PREPARE),
        ({"has_its_images": False}, PREPARE),
        ({"obstacle": "no cluster"}, Decision(Step.WAIT, obstacle="no cluster")),
        ({"obstacle": "no cluster", "has_started": True}, REST),
    ],
)
def test_one_resource(fields, decision):
    assert schedule([ResourceFacts("a", **fields)]) == {"a": decision}


@pytest.mark.parametrize(
    ("first", "second", "decision"),
    [
        ({}, {"depends_on": ("a",)}, waiting_for("a")),
        ({"has_been_ready": True}, {"depends_on": ("a",)}, START),
        ({}, {"depends_on": ("a",), "is_triggered": True}, START),
        ({}, {"depends_on": ("a",), "has_started": True, "pending": Pending.CHANGES}, START),
        ({}, {"depends_on": ("a",), "has_its_images": False}, waiting_for("a")),
        ({"runs_alone": True}, {}, waiting_for("a")),
        ({"runs_alone": True}, {"runs_alone": True, "depends_on": ("a",)}, waiting_for("a")),
        ({"runs_alone": True, "has_started": True, "is_updating": True}, {}, waiting_for("a")),
        ({"runs_alone": True, "has_started": True}, {}, START),
        ({"has_started": True, "is_updating": True}, {"runs_alone": True}, START),
    ],
)
def test_a_second_resource(first, second, decision):
    assert schedule([ResourceFacts("a", **first), ResourceFacts("b", **second)])["b"] == decision


def test_what_runs_alone_has_the_first_turn_unless_it_waits():
    web, lint = ResourceFacts("web"), ResourceFacts("lint", runs_alone=True)
    assert schedule([web, lint]) == {"lint": START, "web": waiting_for("lint")}
    seed = ResourceFacts("seed", depends_on=("web",), runs_alone=True)
    assert schedule([web, seed]) == {"seed": waiting_for("web"), "web": START}
