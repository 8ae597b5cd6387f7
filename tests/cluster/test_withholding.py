"""Only what the files can bring back is deleted unasked. The garbage collector is running."""

import json
import time

import pytest

from devloop.cluster.apply.pruner import GRACE
from tests.support.project import eventually, objects_of
from tests.support.samples import CLAIM, DEPLOYMENT, JOB, NO_WAIT, config_map, crd, secret, thing

A, B = config_map("a"), config_map("b")
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
(CLAIM_BODY,), (DEPLOYMENT_BODY,) = objects_of(CLAIM), objects_of(DEPLOYMENT)


class Things:
    """A custom kind that was installed by someone else."""

    def __init__(self, ns, scope):
        self._server, self.group = ns.server, f"{ns.name}-{scope.lower()}.example.test"
        self._server.request(
            "POST", CRDS, objects_of(crd(self.group).replace("Namespaced", scope))[0]
        )
        home = f"namespaces/{ns.name}/" if scope == "Namespaced" else ""
        self.path, self.manifest = f"/apis/{self.group}/v1/{home}things", thing(self.group)
        eventually(lambda: self._server.request("GET", self.path))

    @property
    def live(self):
        return self._server.request("GET", f"{self.path}/one")

    @property
    def is_untouched(self):
        return bool(self.live) and "deletionTimestamp" not in self.live["metadata"]

    def patch(self, **metadata):
        self._server.request("PATCH", f"{self.path}/one", {"metadata": metadata})


@pytest.fixture
def things(ns):
    made = []
    yield lambda scope="Namespaced": made.append(Things(ns, scope)) or made[-1]
    for each in made:
        if each.live:
            each.patch(finalizers=None)
        ns.server.request("DELETE", f"{CRDS}/things.{each.group}")


def owned_by(owner, body):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return body | {"metadata": body["metadata"] | {"ownerReferences": [reference]}}


def test_a_plain_custom_resource_is_pruned_with_what_it_owns(ns, project, put, things):
    kind = things()
    put(A, kind.manifest)
    project.run("ci")
    ns.change("POST", "deployments", owned_by(kind.live, DEPLOYMENT_BODY))
    put(A)
    assert project.run("ci").codes == []
    assert not kind.live


def test_a_finalizer_withholds_a_custom_resource(ns, project, put, things):
    kind = things()
    put(A, kind.manifest)
    project.run("ci")
    kind.patch(finalizers=["example.test/drop-volumes"])
    put(A)
    for command in ("ci", "down"):
        assert "has the finalizer example.test/drop-volumes" in project.run(command).out
    assert kind.is_untouched


STATEFUL_SET = DEPLOYMENT_BODY | {"kind": "StatefulSet"}
STATEFUL_SET["spec"] = STATEFUL_SET["spec"] | {"volumeClaimTemplates": [CLAIM_BODY]}
DATA = {
    "persistentvolumeclaims": (CLAIM_BODY, "owns PersistentVolumeClaim data"),
    "secrets": (objects_of(secret(password="made-up"))[0], "owns Secret s"),
    "statefulsets": (STATEFUL_SET, "owns StatefulSet web, which has volume claims"),
}


@pytest.mark.parametrize(
    ("scope", "plural"), [("Cluster", "secrets"), *(("Namespaced", plural) for plural in DATA)]
)
def test_so_does_data_at_any_depth_or_scope(ns, project, put, things, scope, plural):
    kind, (body, reason) = things(scope), DATA[plural]
    home = ns.sibling() if scope == "Cluster" else ns
    put(A, kind.manifest)
    project.run("ci")
    between = home.change(
        "POST", "serviceaccounts", owned_by(kind.live, {"metadata": {"name": "x"}})
    )
    home.change("POST", plural, owned_by(between, body))
    assert reason in project.run("down").out
    assert kind.is_untouched
    assert project.run("down", "--delete-data").codes == []
    assert not kind.live


def test_a_kind_that_cannot_be_listed_withholds_only_custom_resources(ns, project, put, things):
    kind = things()
    rule = {"apiGroups": ["", kind.group], "resources": ["configmaps", "things"], "verbs": ["*"]}
    ns.grant(rule)
    put(A, B, kind.manifest)
    project.run("ci")
    put(A)
    assert (
        "Thing " + ns.name + "/one: may own data, and devloop cannot list" in project.run("ci").out
    )
    assert (ns.names(), kind.is_untouched) == ({"a"}, True)


def test_a_namespace_that_cannot_be_inspected_stays_even_with_consent(ns, project, put):
    name = f"{ns.name}-new"
    put(f"apiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n")
    project.run("ci")
    ns.log_in_with_rights_here_only()
    rbac, metadata = "/apis/rbac.authorization.k8s.io/v1", {"name": name}
    rule = {"apiGroups": [""], "resources": ["namespaces"], "resourceNames": [name], "verbs": ["*"]}
    ns.server.request("POST", f"{rbac}/clusterroles", {"metadata": metadata, "rules": [rule]})
    binding = {"roleRef": {"kind": "ClusterRole", "name": name}, "metadata": metadata}
    binding["subjects"] = [{"kind": "User", "name": "limited"}]
    ns.server.request("POST", f"{rbac}/clusterrolebindings", binding)
    assert "may hold what must stay" in project.run("down", "--delete-data").out
    assert ns.server.request("GET", f"/api/v1/namespaces/{name}")["status"]["phase"] == "Active"


def test_keys_that_something_else_wrote(ns, project, put):
    put(A, B, secret(user="shop"), secret("plain", user="shop"), config_map("c"))
    project.run("ci")
    ns.change("PATCH", "secrets/s", {"stringData": {"password": "from-the-operator"}})
    ns.change("PATCH", "configmaps/a", {"data": {"a": "changed"}})
    ns.change("PATCH", "configmaps/b", {"metadata": {"annotations": {"seen": "yes"}}})
    put(config_map("c"))
    assert "has keys that something else wrote: password" in project.run("ci").out
    assert (ns.names(), ns.names("secrets")) == ({"a", "c"}, {"s"})


def test_a_job_that_owns_data_is_not_re_created(ns, project, put):
    put(JOB)
    loop = project.up()
    ns.change(
        "POST",
        "persistentvolumeclaims",
        owned_by(job := eventually(lambda: ns.get("jobs/migrate")), CLAIM_BODY),
    )
    put(JOB.replace(":1", ":2"))
    loop.next("diagnostic", "owns PersistentVolumeClaim data", code="immutable-field")
    assert ns.get("jobs/migrate")["metadata"]["uid"] == job["metadata"]["uid"]


def test_the_keep_marks_of_other_tools(ns, project, put):
    marks = [
        "annotations: {helm.sh/resource-policy: keep}",
        "annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}",
        "labels: {kustomize.toolkit.fluxcd.io/prune: Disabled}",
        "annotations: {argocd.argoproj.io/sync-options: 'Replace=true, Prune=false'}",
        "annotations: {argocd.argoproj.io/sync-options: Delete=false}",
    ]
    kept = [config_map(f"k{number}", extra=f"  {mark}\n") for number, mark in enumerate(marks)]
    other_option = "  annotations: {argocd.argoproj.io/sync-options: PruneLast=true}\n"
    put(*kept, config_map("a", extra=other_option), B)
    project.run("ci")
    put(config_map("b", extra=f"  {marks[0]}\n"))  # this mark never reaches the cluster
    project.run("down", "--delete-data")
    assert ns.names() == {"k0", "k1", "k2", "k3", "k4", "b"}


PIPELINE = 'watch_file("all.yaml")\nk8s_yaml(local("kustomize build . | cat", quiet=True))\n'


def test_a_call_that_suddenly_yields_nothing_prunes_nothing(ns, project, put, golden):
    project.write({"Devfile.py": PIPELINE + 'k8s_yaml("c.yaml")', "c.yaml": config_map("c")})
    project.write({"kustomization.yaml": "resources: [all.yaml]"})
    put(A, B)
    loop = project.up()
    loop.next("resource-status", state="ready")
    put(A, B + "[")
    warning = loop.next("diagnostic", code="render-empty")
    golden("render-empty", json.loads(json.dumps(warning).replace(ns.name, "test")))
    project.write({"c.yaml": config_map("d")})
    eventually(lambda: ns.names() == {"a", "b", "d"})
    put(A)
    loop.next("resolved", code="render-empty")
    eventually(lambda: ns.names() == {"a", "d"})


@pytest.mark.parametrize(
    "call", ['k8s_yaml("all.yaml")', 'k8s_yaml(local("ct b.yaml | cat"))', "k8s_yaml([])"]
)
def test_nor_after_a_restart_or_an_edit_of_the_call(ns, project, put, call):
    put(A)
    project.run("ci")
    project.write({"Devfile.py": call, "all.yaml": "# nothing"})
    for _ in range(2):
        assert project.run("ci").codes == ["render-empty"]
    assert project.run("diff").code == 0
    assert ns.names() == {"a"}
    project.run("ci", "--delete-data")
    assert ns.names() == set()


def test_everyday_removals_beside_an_empty_call(ns, project, put):
    always_empty = 'k8s_yaml(blob(""))\n'
    devfile = always_empty + 'k8s_yaml(["all.yaml", "b.yaml"])\n'
    project.write(
        {"Devfile.py": devfile + 'k8s_yaml("c.yaml")', "b.yaml": B, "c.yaml": config_map("c")}
    )
    put(A)
    assert project.run("ci").codes == []
    project.write({"Devfile.py": devfile, "b.yaml": "# commented out"})
    assert project.run("ci").codes == []
    assert ns.names() == {"a"}


def test_the_key_asks_first_and_covers_only_what_it_listed(ns, project, put, terminal):
    project.write({"Devfile.py": 'k8s_yaml("all.yaml")\n' + NO_WAIT})
    later = CLAIM.replace("name: data", "name: later")
    put(DEPLOYMENT, CLAIM, later)
    screen = terminal("up")
    screen.wait_for("2/2 ready")
    put(DEPLOYMENT, later)
    screen.wait_for("press D or pass --delete-data")
    screen.press("D")
    screen.wait_for(f"delete PersistentVolumeClaim {ns.name}/data: may hold data")
    screen.press("n", "y")
    screen.wait_for("left as they are")
    time.sleep(GRACE)
    assert ns.names("persistentvolumeclaims") == {"data", "later"}
    screen.press("D")
    put(DEPLOYMENT)
    screen.wait_for("not deleting 2 objects")
    screen.press("y")
    screen.wait_for("deleted PersistentVolumeClaim data")
    assert ns.names("persistentvolumeclaims") == {"later"}
