import json
import sys

import pytest

from tests.support import project as support
from tests.support.project import eventually
from tests.support.samples import DEPLOYMENT, config_map

LARGE = {
    "Devfile.py": 'k8s_yaml(kustomize("overlay"))\n',
    "overlay/kustomization.yaml": "resources: [../base]\nnamePrefix: dev-\n",
    "base/kustomization.yaml": "resources: [web.yaml, account.yaml, bulk.yaml]\n",
    "base/web.yaml": DEPLOYMENT + "      serviceAccountName: runner\n",
    "base/account.yaml": "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: runner\n",
    "base/bulk.yaml": "---\n".join(config_map(f"bulk-{index}") for index in range(60)),
}
# devloop with a rule that lets every edit through.
CARELESS = """
import devloop.render.slices.splice as splice
splice.changed_fields = lambda old, new: set()
from devloop.cli.main import main
main()
"""


@pytest.fixture
def large(project):
    project.write(LARGE)
    return project


def whole_builds(project):
    lines = (project.base / "builds").read_text().splitlines()
    return sum("devloop-stage-" not in line for line in lines)


def test_a_thin_overlay_is_cut_inside_its_base(large, renderer):
    session = renderer("overlay")
    session.render()
    large.edit("base/web.yaml", "web:1", "web:2")
    assert session.agrees()
    assert session.builds == ["slice", "slice"]
    large.edit("base/web.yaml", "web:2", "web:3")
    assert session.agrees()
    assert session.builds == ["slice"]
    session.rest()
    assert session.builds == ["whole"]


def test_a_comparison_made_when_idle_outlasts_the_run(large, renderer):
    session = renderer("overlay")
    session.render()
    session.rest()
    large.edit("base/web.yaml", "web:1", "web:2")
    session = renderer("overlay")
    assert session.agrees()
    assert session.builds == ["slice"]


def test_a_small_tree_is_built_whole(large, renderer):
    large.write({"base/bulk.yaml": config_map("only")})
    session = renderer("overlay")
    session.render()
    large.edit("base/web.yaml", "web:1", "web:2")
    assert session.agrees()
    assert session.builds == ["whole"]


def test_a_slice_unlike_the_whole_is_not_used_or_tried_again(large, renderer):
    labelled = "labels: [{pairs: {a: b}}]\nconfigurations: [fields.yaml]\nresources: [bulk.yaml]\n"
    large.write(
        {
            "overlay/kustomization.yaml": "resources: [../base, ../rules]\nnamespace: shop\n",
            "base/kustomization.yaml": "resources: [web.yaml]\n",
            "rules/kustomization.yaml": labelled,
            "rules/bulk.yaml": LARGE["base/bulk.yaml"],
            "rules/fields.yaml": "namespace: [{kind: Deployment, path: spec/home, create: true}]",
        }
    )
    session = renderer("overlay")
    assert "home: shop" in session.render()
    session.rest()
    large.edit("base/web.yaml", "web:1", "web:2")
    session = renderer("overlay")
    assert session.agrees()
    assert session.builds == ["whole"]


def test_render_slices_across_runs_and_waits_for_no_check(large):
    builds = large.wrap_kustomize()
    large.render()
    for tag in ("web:2", "web:3", "web:3"):
        large.write({"base/web.yaml": LARGE["base/web.yaml"].replace("web:1", tag)})
        assert large.render().out == large.build("overlay").out
    assert (whole_builds(large), builds()) == (1, 4)


def test_up_stores_its_last_render_and_the_next_run_checks_it(large):
    large.wrap_kustomize()
    loop = large.up("--no-apply")
    loop.next("rendered")
    loop.stop()
    large.edit("base/web.yaml", "web:1", "web:2")
    assert "web:2" in large.render().out
    assert whole_builds(large) == 1
    loop = large.up("--no-apply")
    loop.until_rendered("web:2")
    eventually(lambda: whole_builds(large) == 2)


def test_no_cache_builds_the_whole_every_time(large):
    builds = large.wrap_kustomize()
    large.render()
    large.edit("base/web.yaml", "web:1", "web:2")
    loop = large.up("--no-apply", "--no-cache")
    loop.until_rendered("web:2")
    large.edit("base/web.yaml", "web:2", "web:3")
    loop.until_rendered("web:3")
    assert whole_builds(large) == builds() >= 3


def test_a_mismatch_is_corrected_and_reported_and_ends_slicing(large, golden, monkeypatch):
    large.edit(
        "base/bulk.yaml",
        "---",
        "---\n" + LARGE["base/account.yaml"].replace("runner", "far") + "---",
    )
    builds = large.wrap_kustomize()
    monkeypatch.setattr(support, "DEVLOOP", [sys.executable, "-c", CARELESS])
    loop = large.up("--no-apply")
    loop.next("rendered")
    large.edit("base/web.yaml", "replicas: 1", "replicas: 2")
    loop.next("rendered")
    large.edit("base/web.yaml", "runner", "far")
    golden("slice-mismatch", loop.next("diagnostic", code="slice-mismatch"))
    loop.until_rendered("serviceAccountName: dev-far")
    assert "dev-far" in json.dumps(loop.next("rendered")["changes"])
    loop.stop()

    slices = builds() - whole_builds(large)
    large.edit("base/web.yaml", "web:1", "web:2")
    assert large.render().out == large.build("overlay").out
    assert builds() - whole_builds(large) == slices
