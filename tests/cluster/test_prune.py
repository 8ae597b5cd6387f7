import shutil
import signal
import time

import pytest

from devloop.cluster.apply.pruner import GRACE
from tests.support.project import eventually
from tests.support.samples import APP, CLAIM, DEPLOYMENT, NO_WAIT, config_map, crd, thing

A, B = config_map("a"), config_map("b")
KEEP = "  annotations: {tilt.dev/down-policy: keep}\n"


def past_the_grace():
    time.sleep(GRACE + 1)


def test_what_leaves_the_render_leaves_the_cluster_but_not_for_a_moment(ns, project, put):
    put(A, B)
    loop = project.up()
    loop.next("resource-status", state="ready")
    put(A)
    loop.next("rendered", "removed")
    put(A, B)
    past_the_grace()
    assert ("delete", "b") not in ns.writes()
    put(A)
    loop.next("deployed", "deleted")
    assert ns.names() == {"a"}


def test_also_what_was_removed_while_devloop_was_off(ns, project, put):
    put(A, B)
    project.run("ci")
    put(A)
    assert project.run("ci").code == 0
    assert ns.names() == {"a"}


@pytest.mark.parametrize("devfile", ['k8s_yaml("missing.yaml")', "exit()"])
def test_nothing_is_deleted_after_a_failed_or_partial_load(ns, project, put, devfile):
    put(A, B)
    loop = project.up()
    loop.next("resource-status", state="ready")
    put(A)
    loop.next("rendered", "removed")
    project.write({"Devfile.py": devfile})
    past_the_grace()
    assert ns.names() == {"a", "b"}


def test_unselected_resources_and_other_arguments_are_left_for_down(ns, project, put):
    devfile = """
        config.define_bool("extra")
        k8s_yaml(["all.yaml"] + (["b.yaml"] if config.parse().get("extra") else []))
        k8s_resource(new_name="one", objects=["a"])
        k8s_resource(new_name="two", objects=["c"])
    """
    project.write({"Devfile.py": devfile, "b.yaml": B})
    put(A, config_map("c"))
    project.run("ci", "--", "--extra")
    project.run("ci")
    loop = project.up("one")
    loop.next("resource-status", state="ready")
    past_the_grace()
    loop.stop()
    assert ns.names() == {"a", "b", "c"}
    project.run("down", "two")
    assert ns.names() == {"a", "b"}
    project.run("down")
    assert ns.get("configmaps")["items"] == []


def test_two_projects_in_one_namespace(ns, project, put):
    put(A, config_map("shared"))
    shutil.copytree(project.root, other := project.base / "worktree")
    (other / "all.yaml").write_text(f"{B}---\n{config_map('shared')}")
    assert project.run("ci").code == project.run("ci", cwd=other).code == 0
    assert ns.names() == {"a", "b", "shared"}
    assert "another project renders it too" in project.run("down").out
    assert ns.names() == {"b", "shared"}
    project.run("down", cwd=other)
    assert ns.names() == set()


def test_project_names_the_record_wherever_the_files_are(ns, project, put):
    put(A)
    project.run("ci", "--project", "shop")
    project.run("down")
    assert ns.names() == {"a"}
    project.run(
        "down", "--project", "shop", cwd=shutil.copytree(project.root, project.base / "moved")
    )
    assert ns.names() == set()


def test_what_existed_before_or_is_marked_keep_stays(ns, project, put):
    ns.change("POST", "configmaps", {"metadata": {"name": "a"}})
    put(A, config_map("kept", extra=KEEP), B)
    project.run("ci")
    put(config_map("a", "2"), config_map("kept", extra=KEEP), B)
    project.run("ci")
    project.run("down", "--delete-data")
    assert ns.names() == {"a", "kept"}
    assert "labels" not in ns.get("configmaps/a")["metadata"]


def test_data_is_deleted_only_with_the_flag(ns, project, put, golden):
    group = f"{ns.name}.example.test"
    namespace = f"apiVersion: v1\nkind: Namespace\nmetadata: {{name: {ns.name}-new}}\n"
    put(CLAIM, crd(group), namespace, config_map("owner"), A)
    project.run("ci")
    owner = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": "owner",
        "uid": ns.get("configmaps/owner")["metadata"]["uid"],
    }
    ns.change("PATCH", "persistentvolumeclaims/data", {"metadata": {"ownerReferences": [owner]}})
    put(B)
    assert "deletion-withheld" in project.run("ci").codes
    golden("deletion-withheld", project.run("down").out.replace(ns.name, "test"))
    assert (ns.names(), ns.names("persistentvolumeclaims")) == ({"owner"}, {"data"})
    assert project.run("down", "--delete-data").codes == []
    assert ns.names("persistentvolumeclaims") == set()
    eventually(lambda: not ns.server.request("GET", f"/apis/{group}/v1"))


def test_an_old_hashed_config_map_goes_once_no_pod_uses_it(ns, project):
    kustomization = "resources: [web.yaml]\nconfigMapGenerator: [{name: env, literals: [A=1]}]"
    web = DEPLOYMENT + "          envFrom: [{configMapRef: {name: env}}]\n"
    project.write(APP | {"app/kustomization.yaml": kustomization, "app/web.yaml": web})
    loop = project.up()
    (old_pod,) = eventually(lambda: ns.names("pods"))
    ready = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
    ns.change("PATCH", f"pods/{old_pod}/status", ready)
    loop.next("resource-status", state="ready")
    (old,) = ns.names()
    project.edit("app/kustomization.yaml", "A=1", "A=2")
    past_the_grace()
    assert old in ns.names()
    (new_pod,) = ns.names("pods") - {old_pod}
    ns.change("PATCH", f"pods/{new_pod}/status", ready)
    eventually(lambda: old not in ns.names())
    assert len(ns.names()) == 1


def test_a_kill_in_the_middle_of_an_apply_orphans_nothing(ns, project, put):
    put(*(config_map(f"c{number}") for number in range(300)))
    loop = project.up()
    eventually(ns.names)
    loop.stop(signal.SIGKILL)
    put(A)
    assert project.run("ci").code == 0
    assert ns.names() == {"a"}
    eventually(lambda: not list((project.base / "tmp").iterdir()))


def test_down_removes_dependents_first(ns, project, put):
    group = f"{ns.name}.example.test"
    put(DEPLOYMENT, DEPLOYMENT.replace("web", "db"), A, crd(group), thing(group))
    devfile = 'k8s_yaml("all.yaml")\nk8s_resource("db", pod_readiness="ignore")\n'
    project.write({"Devfile.py": devfile + NO_WAIT + 'k8s_resource("web", resource_deps=["db"])'})
    project.run("ci")
    project.run("down")
    assert [name for verb, name in ns.writes() if verb == "delete"] == ["one", "web", "db", "a"]


def test_a_deletion_that_fails_is_reported(ns, project, put, golden):
    put(A)
    project.run("ci", "--project", ns.name)
    ns.grant({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "patch"]})
    result = project.run("down", "--project", ns.name)
    assert result.code == 1
    golden("delete-failed", result.out.replace(ns.name, "test"))
