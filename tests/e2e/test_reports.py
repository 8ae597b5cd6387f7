"""Faults that people have reported against other tools."""

import json
import re

import pytest

from tests.support.project import CASES, objects_of


def cases(kind):
    return pytest.mark.parametrize("name", sorted(p.name for p in CASES.glob(f"reports/{kind}-*")))


def prepare(project, name):
    project.copy(CASES / "reports" / name)
    case = json.loads((project / "case.json").read_text())
    project.use("kustomize", *case.get("tools", []))
    for link, target in case.get("symlinks", {}).items():
        (project / link).symlink_to(target)
    return case


@cases("render")
def test_render(project, name):
    prepare(project, name)
    assert project.render().objects == objects_of((project / "expected.yaml").read_text())


@cases("watch")
def test_watch(project, name):
    case = prepare(project, name)
    loop = project.up()
    loop.next("rendered")
    project.edit(case["edit"]["file"], case["edit"]["old"], case["edit"]["new"])
    loop.next("rendered", case["expect"])
    assert case["expect"] in loop.output.read_text()


@cases("error")
def test_error(project, name):
    case = prepare(project, name)
    result = project.render()
    assert result.code == 1
    assert re.search(r"┌─ (\S+):\d+\n", result.err)[1] == case["points_at"]
    assert all(word in result.err for word in case["mentions"])
    assert "Devfile.py:1" in result.err
