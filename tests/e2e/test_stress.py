"""Seeded storms of saves and branch switches, and a hostile machine. STRESS_SAVES makes them longer."""

import os
import random
import time

import pytest

from tests.support.project import DEVLOOP, eventually, objects_of
from tests.support.storm import storm


@pytest.mark.parametrize("seed", [1, 2])
def test_after_a_storm_the_render_is_a_fresh_builds(project, seed):
    loop = storm(project, random.Random(seed), int(os.environ.get("STRESS_SAVES", "150")))
    expected = project.build("app").objects
    eventually(lambda: objects_of(loop.output.read_text()) == expected)


def test_two_loops_in_one_project(app):
    loops = [app.up(), app.up()]
    for tag in range(2, 8):
        app.edit("app/web.yaml", f"web:{tag - 1}", f"web:{tag}")
        time.sleep(0.05)
    for loop in loops:
        loop.until_rendered("web:7")


def test_a_full_disk_is_reported_and_loses_nothing(app):
    if not os.path.exists("/dev/full"):
        pytest.skip("needs /dev/full")
    result = app.render(None, "-o", "/dev/full")
    assert (result.code, result.codes) == (1, ["output-refused"])
    assert "No space left" in result.err


def test_no_room_for_the_cache_or_a_staged_copy(app):
    app.write({"out.yaml": "earlier"})
    devloop = "ulimit -f 0; trap '' XFSZ; exec \"$@\""
    assert app.call("sh", "-c", devloop, "sh", *DEVLOOP, "render").names == ["web"]
    assert app.call("sh", "-c", devloop, "sh", *DEVLOOP, "render", "-o", "out.yaml").code == 1
    assert (app / "out.yaml").read_text() == "earlier"
    app.write({"Devfile.py": 'kustomize("app", preprocess=[lambda _, text: text + "\\n"])'})
    assert app.call("sh", "-c", devloop, "sh", *DEVLOOP, "render").codes == ["render-failed"]
