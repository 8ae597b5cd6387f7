"""Ways to lose or miss an object that are easy to overlook."""

import base64
import time

from tests.support.project import eventually
from tests.support.samples import CLAIM, JOB, config_map, crd

A = config_map("a")
KEEP = {"tilt.dev/down-policy": "keep"}
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n"


def test_recreate_spares_what_existed_before(ns, project, put):
    ns.change(
        "POST", "configmaps", {"metadata": {"name": "a"}, "immutable": True, "data": {"a": "0"}}
    )
    put(A)
    assert "it existed before this project" in project.run("ci", "--recreate").out
    assert ns.value("a") == "0"


def test_a_namespace_or_crd_that_holds_what_must_stay(ns, project, put):
    name, group = f"{ns.name}-new", f"{ns.name}.example.test"
    claim = CLAIM.replace("name: data", f"name: data\n  namespace: {name}")
    put(f"apiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n", claim, crd(group))
    project.run("ci")
    kept = {
        "apiVersion": f"{group}/v1",
        "kind": "Thing",
        "metadata": {"name": "k", "annotations": KEEP},
    }
    ns.server.request("POST", f"/apis/{group}/v1/namespaces/{ns.name}/things", kept)
    put(claim)
    text = project.run("ci", "--delete-data").out
    assert "holds PersistentVolumeClaim data" in text
    assert "holds Thing k" in text
    assert ns.server.request("GET", f"/api/v1/namespaces/{name}")["status"]["phase"] == "Active"


def test_one_project_in_two_namespaces(ns, project, put):
    ns.server.request(
        "POST", "/api/v1/namespaces", {"metadata": {"name": (other := f"{ns.name}-2")}}
    )
    put(A, config_map("shared", extra=f"  namespace: {ns.name}\n"))
    project.run("ci")
    project.run("ci", "--namespace", other)
    assert project.run("down", "--namespace", other).codes == ["deletion-withheld"]
    assert ns.names() == {"a", "shared"}
    assert not ns.server.request("GET", f"/api/v1/namespaces/{other}/configmaps/a")
    project.run("down")
    assert ns.names() == set()


def test_down_takes_only_what_is_named_and_nothing_after_exit(ns, project, put):
    put(A, config_map("b"))
    project.write(
        {"Devfile.py": 'k8s_yaml("all.yaml")\nk8s_resource(new_name="one", objects=["a"])'}
    )
    project.run("ci")
    project.run("down", "--", "one")
    project.write({"Devfile.py": "exit()"})
    assert project.run("down").code == 1
    assert ns.names() == {"b"}


def test_an_object_that_moves_to_a_custom_deploy_is_not_pruned(ns, project, put):
    put(A)
    project.run("ci")
    project.write(
        {"Devfile.py": 'k8s_custom_deploy("c", "kubectl apply -f all.yaml -o yaml", "true", [])'}
    )
    assert project.run("ci").code == 0
    assert ns.names() == {"a"}


def test_the_default_namespace_spelt_out_is_the_same_object(ns, project, put):
    put(A, config_map("a", extra=f"  namespace: {ns.name}\n"))
    assert project.render().codes == ["duplicate-object"]


def test_a_key_removed_from_string_data_leaves_the_secret(ns, project, put):
    put(SECRET + "  a: one\n  b: two\n")
    project.run("ci")
    put(SECRET + "  a: one\n")
    project.run("ci")
    assert ns.get("secrets/s")["data"] == {"a": base64.b64encode(b"one").decode()}
    assert "Secret" not in project.run("ci").out


def test_a_long_secret_copied_into_a_rejected_field_stays_hidden(ns, project, put):
    token = "tok_" + "Ab3/" * 120
    put(f"{SECRET}  a: {token}\n", config_map("a", extra=f"  labels: {{a: {token}}}\n"))
    result = project.run("ci")
    assert "apply-rejected" in result.codes
    assert "Ab3/" not in result.text
    assert "resolved" not in result.text


def test_a_failed_pod_stays_failed_once_it_is_deleted(ns, project, put):
    put(
        "apiVersion: v1\nkind: Pod\nmetadata: {name: t}\nspec: {containers: [{name: c, image: x}]}\n"
    )
    loop = project.up()
    loop.next("deployed")
    ns.change("PATCH", "pods/t/status", {"status": {"phase": "Failed"}})
    loop.next("resource-status", state="failed")
    ns.change("DELETE", "pods/t")
    loop.next("resource-status", "was deleted", state="failed")


def test_an_object_stuck_in_deletion_is_explained_and_holds_nothing_up(ns, project, put):
    job = JOB.replace(
        "name: migrate\nspec", "name: migrate\n  finalizers: [example.test/hold]\nspec"
    )
    put(job, A)
    loop = project.up()
    eventually(lambda: ns.names() and ns.names("jobs"))
    put(job.replace(":1", ":2"))
    loop.next("diagnostic", "example.test/hold", code="apply-waiting")
    eventually(lambda: not ns.names())
    ns.change("PATCH", "jobs/migrate", {"metadata": {"finalizers": None}})
    loop.next("deployed", "re-created")


def test_devloop_does_not_fight_the_garbage_collector(ns, project, put):
    owner = "{apiVersion: v1, kind: ConfigMap, name: z, uid: 11111111-1111-1111-1111-111111111111}"
    put(config_map("a", extra=f"  ownerReferences: [{owner}]\n"))
    project.up().next("diagnostic", "keeps deleting", code="apply-waiting")
    before = len(ns.writes())
    time.sleep(1)
    assert len(ns.writes()) == before
