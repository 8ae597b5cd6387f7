"""The `tilt` extension, under real Tilt."""

import json
import shlex
from pathlib import Path

import pytest

from tests.support.project import DEVLOOP
from tests.support.tilt import comparable, run_tilt, tilt_objects

ROOT = Path(__file__).parents[2]
LOAD = f"""
v1alpha1.extension_repo(name="devloop", url="file://{ROOT}")
v1alpha1.extension(name="devloop", repo_name="devloop", repo_path="extensions/tilt")
load("ext://devloop", "kustomize")
"""


@pytest.fixture
def shop(project):
    project.copy(ROOT / "examples/shop")
    project.script("devloop", f'exec {shlex.join(DEVLOOP)} "$@"')
    return project


def test_tilt_gets_the_objects_and_the_whole_watch_list(shop):
    shop.write({"Tiltfile": LOAD + 'k8s_yaml(kustomize("overlays/dev", min_version="5.1"))'})
    result = run_tilt(shop)
    expected = comparable(shop.build("overlays/dev").objects)
    assert tilt_objects(result) == expected == comparable(shop.run("render").objects)
    watched = json.loads(result.out)["ConfigFiles"]
    assert str(shop / "base/settings.env") in watched
    assert str(shop / "base") not in watched


def test_tilt_shows_our_diagnostics(shop):
    shop.write({"Tiltfile": LOAD + 'kustomize("base", min_version="99")'})
    result = run_tilt(shop)
    assert result.code
    assert "error[version-mismatch]" in result.text
    assert '│ kustomize("base", min_version="99")' in result.text


def test_a_failed_render_still_lists_what_to_watch(shop):
    (shop / "base/service.yaml").unlink()
    answer = json.loads(shop.run("tilt", '{"path": "base"}').out)
    assert "error[file-missing]" in answer["errors"][0]
    assert str(shop / "base/service.yaml") in answer["watch"]
