import base64
import json
import os
import sys

import pytest

from tests.support.api_server import free_port
from tests.support.binaries import binary
from tests.support.corpus import corpus
from tests.support.project import eventually
from tests.support.samples import APP, CLAIM, DEPLOYMENT, JOB, NO_WAIT, config_map, crd, thing
from tests.support.tilt import loopback_only

WEB = 'k8s_yaml("all.yaml")\n' + NO_WAIT


def test_only_what_changed_is_applied_and_a_restart_applies_nothing(ns, project, put):
    project.write({"Devfile.py": WEB})
    put(config_map("a"), config_map("b"), DEPLOYMENT + "          ports: [{containerPort: 80}]\n")
    loop = project.up()
    eventually(lambda: len(loop.seen("resource-status", state="ready")) == 2)
    before = len(ns.writes())
    project.edit("all.yaml", '"1"', '"2"')
    loop.next("deployed", "updated")
    loop.stop()
    assert project.run("ci").code == 0
    assert ns.writes()[before:] == [("patch", "a")]


def test_a_restart_repairs_a_change_by_hand_and_names_the_other_manager(ns, project, put, golden):
    put(config_map("a"))
    project.run("ci")
    ns.change(
        "PATCH", "configmaps/a?fieldManager=kubectl-edit", {"data": {"a": "9", "theirs": "x"}}
    )
    golden("fields-taken", project.run("ci").out.replace(ns.name, "test"))
    assert ns.get("configmaps/a")["data"] == {"a": "1", "theirs": "x"}


def test_namespaces_and_crds_go_first(ns, project, put):
    new, group = f"{ns.name}-new", f"{ns.name}.example.test"
    put(
        thing(group, f"  namespace: {new}\n"),
        config_map("a", extra=f"  namespace: {new}\n"),
        crd(group),
        f"apiVersion: v1\nkind: Namespace\nmetadata: {{name: {new}}}\n",
    )
    result = project.run("ci", "--namespace", new)
    assert (result.code, result.codes) == (0, [])
    assert ns.server.request("GET", f"/apis/{group}/v1/namespaces/{new}/things/one")


def test_argo_cds_large_crds(ns, project):
    project.write({"Devfile.py": f'k8s_yaml(kustomize("{corpus("argo-cd/manifests/crds")}"))'})
    assert project.run("ci").code == 0
    assert ns.server.request("GET", "/apis/argoproj.io/v1alpha1/applicationsets")
    assert "CustomResourceDefinition" not in project.run("ci").out


REJECTED = {
    "apply-rejected": {
        "app/web.yaml": DEPLOYMENT.replace("image:", "imagePullPolcy: Never\n          image:")
    },
    "apply-rejected.patch": {
        "app/kustomization.yaml": "namePrefix: dev-\nresources: [web.yaml]\npatches: [{path: p.yaml}]",
        "app/p.yaml": "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  replicas: -1",
    },
    "apply-rejected.type": {
        "app/web.yaml": DEPLOYMENT + "          env:\n            - {name: PORT, value: 80}"
    },
    "apply-rejected.quantity": {
        "app/web.yaml": DEPLOYMENT + "          resources:\n            limits: {memory: 1GB}"
    },
    "unknown-kind": {"app/web.yaml": DEPLOYMENT.replace("apps/v1", "apps/v1beta1")},
}


@pytest.mark.parametrize("name", REJECTED)
def test_a_bad_object_is_shown_at_its_line_and_stops_no_other(ns, project, put, golden, name):
    project.write(APP | REJECTED[name] | {"Devfile.py": 'k8s_yaml([kustomize("app"), "all.yaml"])'})
    put(config_map("a"))
    loop = project.up()
    golden(name, loop.next("diagnostic", severity="error"))
    eventually(lambda: ns.value("a"))
    project.write(APP | {"Devfile.py": (project / "Devfile.py").read_text()})
    eventually(lambda: ns.get("deployments/web"))


@pytest.mark.parametrize(
    "body",
    [
        "data: {a: s3cr3t-marker!}",
        "stringData: {a: [s3cr3t-marker]}",
        "stringData: {a: 5318008531}",
        "stringData: {a b: s3cr3t-marker}",
        "stringdata: {a: s3cr3t-marker}",
        "type: kubernetes.io/dockerconfigjson\nstringData: {.dockerconfigjson: s3cr3t-marker}",
    ],
)
def test_a_rejected_secret_shows_no_value(ns, project, put, body):
    put(f"apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\n{body}\n")
    result = project.run("diff")
    assert "apply-rejected" in result.codes
    for value in ("s3cr3t-marker", base64.b64encode(b"s3cr3t-marker").decode(), "5318008531"):
        assert value not in result.text


def test_a_webhook_that_is_not_up_yet_is_retried(ns, project, put, golden):
    hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    hook = {
        "name": "down.example.test",
        "clientConfig": {"url": f"https://127.0.0.1:{free_port()}/"},
        "rules": [
            {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "operations": ["*"],
                "resources": ["configmaps"],
            }
        ],
        "objectSelector": {"matchLabels": {"hooked": ns.name}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    ns.server.request("POST", hooks, {"metadata": {"name": ns.name}, "webhooks": [hook]})
    put(config_map("a", extra=f"  labels: {{hooked: {ns.name}}}\n"))
    eventually(lambda: project.run("diff").code == 2)
    loop = project.up()
    golden("apply-waiting", loop.next("diagnostic", code="apply-waiting"))
    ns.server.request("DELETE", f"{hooks}/{ns.name}")
    loop.next("resolved", code="apply-waiting")
    assert ns.value("a") == "1"


def test_it_resumes_when_the_api_server_comes_back(own_ns, project, put, golden):
    put(config_map("a"), config_map("b"))
    loop = project.up()
    loop.next("resource-status", state="ready")
    own_ns.server.stop("kube-apiserver")
    put(config_map("a", "2"), config_map("b"))
    loop.next("diagnostic", code="cluster-unreachable")
    result = project.run("down")
    assert result.code == 1
    golden("cluster-unreachable", result.err)
    own_ns.server.start()
    eventually(lambda: own_ns.value("a") == "2")
    own_ns.change("DELETE", "configmaps/b")
    eventually(lambda: own_ns.value("b"))


def finish_job(ns):
    (pod,) = eventually(lambda: ns.names("pods"))
    ns.change("PATCH", f"pods/{pod}/status", {"status": {"phase": "Succeeded"}})


def test_a_finished_job_runs_again_only_on_a_change(ns, project, put):
    put(JOB)
    loop = project.up()
    finish_job(ns)
    loop.next("resource-status", state="ready")
    ns.change("DELETE", "jobs/migrate", {"propagationPolicy": "Background"})
    assert loop.stays_quiet()
    loop.stop()
    loop = project.up()
    loop.next("resource-status", state="ready")
    assert ns.names("jobs") == set()
    project.edit("all.yaml", "migrate:1", "migrate:2")
    loop.next("deployed", "created")
    project.edit("all.yaml", "migrate:2", "migrate:3")
    assert (
        loop.next("deployed", "re-created")["actions"][0]["reason"] == "an immutable field changed"
    )
    assert "migrate:3" in json.dumps(ns.get("jobs/migrate"))


def test_other_immutable_changes_wait_for_consent(ns, project, put, golden):
    project.write({"Devfile.py": WEB})
    put(DEPLOYMENT, CLAIM)
    project.run("ci")

    def uids():
        return [
            ns.get(n)["metadata"]["uid"] for n in ("deployments/web", "persistentvolumeclaims/data")
        ]

    web, claim = uids()
    put(DEPLOYMENT.replace("app: web", "app: shop"), CLAIM)
    golden("immutable-field", project.run("ci").out)
    assert uids() == [web, claim]
    put(DEPLOYMENT.replace("app: web", "app: shop"), CLAIM.replace("WriteOnce", "WriteMany"))
    assert "--delete-data" in project.run("ci", "--recreate").out
    assert uids()[0] != web
    assert uids()[1] == claim
    assert project.run("ci", "--recreate", "--delete-data").code == 0
    assert uids()[1] != claim


def test_what_tilt_deployed_is_adopted_with_its_fields(request, project, put):
    tools = [binary(name) for name in ("tilt", "etcd", "kube-apiserver", "kubectl")]
    if not os.environ.get("DEVLOOP_TEST_LOOPBACK_ONLY"):
        # Tilt needs the API server, so this whole test runs again where there is only loopback.
        project.env = dict(os.environ)
        again = loopback_only(
            project, sys.executable, "-m", "pytest", f"{__file__}::{request.node.name}"
        )
        assert "1 passed" in again.out, again.text
        return
    ns = request.getfixturevalue("own_ns")
    put(config_map("a") + "  old: x\n")
    project.write({"Tiltfile": 'k8s_yaml("all.yaml")'})
    project.env["TILT_DISABLE_ANALYTICS"] = "1"
    assert project.call(tools[0], "ci").code == 0
    put(config_map("a", "2"))
    assert project.run("ci").codes == []
    live = ns.get("configmaps/a")
    assert live["data"] == {"a": "2"}
    assert [entry["manager"] for entry in live["metadata"]["managedFields"]] == ["devloop"]
    assert "tilt" not in live["metadata"]["labels"].values()
    project.run("down")
    assert ns.names() == set()


def test_diff_shows_what_an_apply_would_change(ns, project, put):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: %s}\n"
    project.write({"Devfile.py": WEB})
    put(DEPLOYMENT, config_map("old"), secret % "first-value")
    project.run("ci")
    assert project.run("diff").code == 0
    before = ns.writes()
    put(DEPLOYMENT.replace("replicas: 1", "replicas: 3"), config_map("new"), secret % "other-value")
    result = project.run("diff")
    assert [line.partition("  (")[0] for line in result.out.splitlines()[1:]] == [
        "  + ConfigMap new",
        "  ~ Secret s  data.a [hidden] → [hidden]",
        "  ~ Deployment web  spec.replicas 1 → 3",
        "  - ConfigMap old",
    ]
    assert (result.code, ns.writes()) == (1, before)


def test_throttling_is_waited_out(ns, project, put):
    api, metadata = "/apis/flowcontrol.apiserver.k8s.io/v1", {"name": ns.name}
    limited = {
        "nominalConcurrencyShares": 1,
        "borrowingLimitPercent": 0,
        "limitResponse": {"type": "Reject"},
    }
    level = {"metadata": metadata, "spec": {"type": "Limited", "limited": limited}}
    ns.server.request("POST", f"{api}/prioritylevelconfigurations", level)
    user = {"kind": "User", "user": {"name": "limited"}}
    writes = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": [ns.name]}
    rules = [{"subjects": [user], "resourceRules": [writes]}]
    flow = {"priorityLevelConfiguration": metadata, "matchingPrecedence": 100, "rules": rules}
    ns.server.request("POST", f"{api}/flowschemas", {"metadata": metadata, "spec": flow})
    ns.log_in_with_rights_here_only()
    put(*(config_map(f"c{number}") for number in range(40)))
    result = project.run("ci")
    assert (result.code, result.codes, len(ns.names())) == (0, [], 40)
    with ns.server.open("GET", "/metrics") as metrics:
        assert f'rejected_requests_total{{flow_schema="{ns.name}"' in metrics.read().decode()
