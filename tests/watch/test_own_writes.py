from pathlib import Path

from devloop.watch.own_writes import OwnWrites

FILE = Path(__file__)


def run(evidence, *changed):
    return evidence.judge(changed, 1.0, lambda path: path == FILE)


def test_a_file_that_changes_in_every_run_and_never_in_a_hold_is_the_commands():
    evidence = OwnWrites()
    judgements = [run(evidence, FILE) for _ in range(5)]
    assert [each.hold for each in judgements] == [0, 1, 1, 1, 0]
    assert [bool(each.saves) for each in judgements] == [True, True, True, True, False]
    assert judgements[-1].written.endswith(FILE.name)
    assert not run(evidence).written


def test_a_change_while_it_is_held_back_is_the_users():
    evidence = OwnWrites()
    for _ in range(20):
        assert run(evidence, FILE).saves == run(evidence, FILE).saves == {FILE}
        evidence.saw_at_rest([FILE])


def test_a_file_that_a_run_has_left_alone_needs_more_evidence():
    evidence = OwnWrites()
    run(evidence)
    assert all(run(evidence, FILE).saves for _ in range(9))


def test_a_new_name_each_time_comes_to_rest_without_hiding_the_files_beside_it():
    evidence = OwnWrites()
    for number in range(5):
        judgement = run(evidence, FILE.with_name(f"out-{number}"))
    assert not judgement.saves
    users = {FILE, FILE.with_name("out-new")}
    assert run(evidence, FILE.with_name("out-5"), *users).saves == users
