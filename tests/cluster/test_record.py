"""The record: of any size, edited by hand, and as the first release left it."""

import json
import shutil

import pytest

from tests.support.released import released
from tests.support.samples import CLAIM, DEPLOYMENT, NO_WAIT, config_map, secret

A, B, C = (config_map(name) for name in "abc")


def test_a_large_project_fills_several_pages(ns, project, put):
    put(*(config_map(f"c{number}-{'x' * 240}") for number in range(1000)))
    assert project.run("ci").code == 0
    assert len(ns.records()) == 2
    put(A)
    project.run("ci")
    assert ns.names() == {"a"}
    project.run("down")
    assert ns.get("configmaps")["items"] == []


@pytest.mark.parametrize("damage", ["deleted", "emptied", "garbled"])
def test_the_labels_rebuild_it(ns, project, put, damage):
    project.write({"Devfile.py": 'config.define_bool("x")\nconfig.parse()\nk8s_yaml("all.yaml")'})
    put(C)
    project.run("ci", "--", "--x")
    put(A, B)
    project.run("ci")
    # As a controller would copy them.
    labels = ns.get("configmaps/a")["metadata"]["labels"]
    ns.change("POST", "configmaps", {"metadata": {"name": "copy", "labels": labels}})
    record = f"configmaps/{ns.records()[0]}"
    keys = list(ns.get(record)["data"])
    if damage == "deleted":
        ns.change("DELETE", record)
    else:
        texts = (
            ["[1,2,3,4,5,6]", "{", '["v1","ConfigMap"]', "null"]
            if damage == "garbled"
            else [None] * 4
        )
        ns.change("PATCH", record, {"data": dict(zip(keys, texts, strict=True))})
    put(A)
    assert project.run("ci").codes == []
    assert ns.names() == {"a", "c", "copy"}
    assert project.run("down").codes == []
    assert (ns.names(), ns.records()) == ({"copy"}, [])


def test_a_newer_format_is_left_alone(ns, project, put, golden):
    put(A)
    project.run("ci")
    (record,) = ns.records()
    ns.change("PATCH", f"configmaps/{record}", {"data": {"format": "3"}})
    result = project.run("down")
    golden("record-unusable", result.err.replace(record, "devloop-ID").replace(ns.name, "test"))
    assert ns.names() == {"a"}


def test_format_1_opens(ns, project, put):
    """Its names and marks are spelt out here, since users' clusters hold them."""
    label = "devloop/project-a3c1bfe5f3a6"
    ns.change("POST", "configmaps", {"metadata": {"name": "a", "labels": {label: ""}}})
    entry = ["v1", "ConfigMap", ns.name, "a", "4f53cda1", "uncategorized", False, ""]
    metadata = {"name": "devloop-a3c1bfe5f3a6", "labels": {"devloop/record": "a3c1bfe5f3a6"}}
    record = {"metadata": metadata, "data": {"format": "1", "entry": json.dumps(entry)}}
    ns.change("POST", "configmaps", record)
    put()
    project.run("down", "--project", "format-1")
    assert ns.get("configmaps")["items"] == []


@pytest.mark.parametrize("is_named", [False, True])
def test_what_the_first_release_deployed_is_updated_pruned_and_taken_down(
    ns, project, put, is_named
):
    name, elsewhere = ("--project", ns.name) * is_named, ns.sibling()
    far = config_map("far", extra=f"  namespace: {elsewhere.name}\n")
    ns.change("POST", "configmaps", {"metadata": {"name": "c"}})
    project.write({"Devfile.py": 'k8s_yaml("all.yaml")\n' + NO_WAIT})
    put(A + "  old: x\n", B, C, far, secret(password="first-value"), DEPLOYMENT, CLAIM)
    assert released(project, "ci", *name).code == 0
    put(config_map("a", "2"), C, secret(password="other-value"), DEPLOYMENT, CLAIM)
    assert project.run("ci", *name).codes == []
    assert ns.get("configmaps/a")["data"] == {"a": "2"}
    assert ns.secret("s") == {"password": "other-value"}
    assert ns.get("deployments/web")["metadata"]["generation"] == 1
    assert (ns.names(), elsewhere.names()) == ({"a", "c"}, set())
    assert project.run("down", *name).codes == ["deletion-withheld"]
    assert (ns.names(), ns.names("secrets"), ns.names("deployments")) == ({"c"}, set(), set())
    project.run("down", "--delete-data", *name)
    assert (ns.names("persistentvolumeclaims"), ns.records()) == (set(), [])


def test_one_name_that_the_first_release_ran_in_two_namespaces(ns, project, put):
    second, name = ns.sibling(), ("--project", ns.name)
    put(A, config_map("shared", extra=f"  namespace: {ns.name}\n"))
    released(project, "ci", *name)
    released(project, "ci", *name, "-n", second.name)
    project.run("down", *name, "-n", second.name)
    assert (ns.names(), second.names()) == ({"a", "shared"}, set())
    project.run("down", *name)
    assert ns.get("configmaps")["items"] == []


def test_an_object_that_two_projects_shared_under_the_first_release(ns, project, put):
    put(A + "  old: x\n")
    other = shutil.copytree(project.root, project.base / "other")
    released(project, "ci")
    released(project, "ci", cwd=other)
    put(A + "  mine: x\n")
    project.run("ci")
    (other / "all.yaml").write_text(A + "  theirs: x\n")
    project.run("ci", cwd=other)
    assert ns.get("configmaps/a")["data"].keys() == {"a", "mine", "theirs"}
    project.run("down")
    assert ns.names() == {"a"}
    project.run("down", cwd=other)
    assert ns.names() == set()


def custom_deploy(name="c"):
    delete = "kubectl delete -f all.yaml && touch deleted # hunter2"
    return f'k8s_custom_deploy("{name}", "kubectl apply -f all.yaml -o yaml", "{delete}", [])\n'


def test_a_custom_deploy_that_left_the_devfile_waits_for_down(ns, project, put):
    put(A)
    project.write({"Devfile.py": custom_deploy()})
    project.run("ci")
    assert "hunter2" not in json.dumps(ns.get("configmaps"))
    project.write({"Devfile.py": ""})
    assert "k8s_custom_deploy c: has left the Devfile" in project.run("ci").out
    assert ns.names() == {"a"}
    assert project.run("down").code == 0
    assert (project / "deleted").exists()
    assert ns.get("configmaps")["items"] == []


@pytest.mark.parametrize("lost", ["project/all.yaml", "data"])
def test_without_its_files_or_its_command_it_goes_object_by_object(ns, project, put, lost):
    put(A, CLAIM)
    project.write({"Devfile.py": custom_deploy()})
    project.run("ci")
    project.write({"Devfile.py": ""})
    (project.base / lost).rename(project.base / "moved")
    assert project.run("down").codes == ["deletion-withheld"]
    assert (ns.names(), ns.names("persistentvolumeclaims")) == (set(), {"data"})
    project.run("ci", "--delete-data")
    assert ns.names("persistentvolumeclaims") == set()


def test_its_command_keeps_the_variables_that_the_devfile_set(ns, project, put):
    other = ns.sibling()
    put(A)
    project.write({"rm.sh": 'kubectl -n "$NS" delete configmap a'})
    deploy = 'k8s_custom_deploy("c", "kubectl -n $NS apply -f all.yaml -o yaml", "sh rm.sh", [])'
    project.write({"Devfile.py": f'os.putenv("NS", "{other.name}")\n{deploy}'})
    project.run("ci")
    ns.change("POST", "configmaps", {"metadata": {"name": "a"}})
    project.write({"Devfile.py": ""})
    project.run("down")
    assert (ns.names(), other.names()) == ({"a"}, set())


@pytest.mark.parametrize(("before", "after"), [([A, CLAIM], [A, CLAIM]), ([A], [CLAIM])])
def test_its_command_does_not_run_where_it_would_delete_data(ns, project, put, before, after):
    put(*before)
    project.write({"Devfile.py": custom_deploy()})
    project.run("ci")
    put(*after)
    project.call("kubectl", "apply", "-f", "all.yaml")
    project.write({"Devfile.py": ""})
    project.run("down")
    assert (ns.names(), ns.names("persistentvolumeclaims")) == (set(), {"data"})


def test_a_renamed_custom_deploy_keeps_its_objects(ns, project, put):
    put(A)
    project.write({"Devfile.py": custom_deploy()})
    project.run("ci")
    project.write({"Devfile.py": custom_deploy("new")})
    assert project.run("ci", "--delete-data").codes == []
    assert ns.names() == {"a"}
