"""Whatever `kubectl apply` would do with a file, devloop does."""

import json
from typing import NamedTuple

import pytest

from tests.support.project import eventually
from tests.support.samples import CLAIM, DEPLOYMENT, JOB, NO_WAIT, crd, secret, thing


def workload(kind="Deployment", pod=None, spec=None, **container):
    containers = [{"name": "main", "image": "web:1", **container}]
    template = {"metadata": {"labels": {}}, "spec": {"containers": containers, **(pod or {})}}
    replicas = {} if kind == "DaemonSet" else {"replicas": 0}
    spec = {"selector": {}, "template": template, **replicas, **(spec or {})}
    return {"apiVersion": "apps/v1", "kind": kind, "spec": spec}


def core(kind, **fields):
    return {"apiVersion": "v1", "kind": kind, **fields}


def service(**spec):
    return core("Service", spec={"ports": [{"name": "http", "port": 80}], **spec})


def env(*pairs):
    return [{"name": name, "value": value} for name, value in pairs]


def volume(**source):
    return workload(pod={"volumes": [{"name": "v", **source}]})


def replacing(path, value):
    return [{"op": "add" if path[-1].isalpha() else "replace", "path": path, "value": value}]


class Edit(NamedTuple):
    before: dict
    after: dict
    # A JSON patch, made between the two.
    by_hand: list | None = None
    # Where kubectl cannot make the edit, the result must be what it would create.
    beats_kubectl: bool = False


POD, MAIN = "/spec/template/spec", "/spec/template/spec/containers/0"
HTTP, EXEC = {"httpGet": {"port": 80}}, {"exec": {"command": ["true"]}}
FROM_FIELD = {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
RECREATE, ON_DELETE = {"type": "Recreate"}, {"updateStrategy": {"type": "OnDelete"}}
SURGE = {"strategy": {"rollingUpdate": {"maxSurge": 2}}}
PLAIN, WITH_A = workload(), workload(env=env(("A", "1")))
WITH_PORT = workload(ports=[{"name": "http", "containerPort": 80}])
SIDECAR = [{"name": "main", "image": "web:1"}, {"name": "side", "image": "side:1"}]
EDITS = {
    "key-removed": Edit(
        core("ConfigMap", data={"a": "1", "b": "2"}), core("ConfigMap", data={"a": "1"})
    ),
    "data-removed": Edit(core("ConfigMap", data={"a": "1"}), core("ConfigMap")),
    "label-removed": Edit(core("ConfigMap", metadata={"labels": {"a": "1"}}), core("ConfigMap")),
    "key-by-hand": Edit(
        core("ConfigMap", data={"a": "1"}),
        core("ConfigMap", data={"b": "2"}),
        replacing("/data/mine", "x"),
    ),
    "env-removed": Edit(workload(env=env(("A", "1"), ("B", "2"))), WITH_A),
    "env-by-hand": Edit(
        workload(env=env(("A", "1"), ("B", "2"))),
        WITH_A,
        [{"op": "add", "path": f"{MAIN}/env/-", "value": {"name": "MINE", "value": "x"}}],
    ),
    "env-from-field": Edit(WITH_A, workload(env=[FROM_FIELD])),
    "env-to-value": Edit(workload(env=[FROM_FIELD]), WITH_A),
    "env-source-by-hand": Edit(WITH_A, WITH_A, replacing(f"{MAIN}/env/0", FROM_FIELD), True),
    "env-repeat-removed": Edit(workload(env=env(("A", "0"), ("A", "1"))), WITH_A, None, True),
    "sidecar-removed": Edit(workload(pod={"containers": SIDECAR}), PLAIN),
    "args-removed": Edit(workload(args=["-v"], resources={"limits": {"cpu": "1"}}), PLAIN),
    "probe-removed": Edit(workload(readinessProbe=HTTP), PLAIN),
    "probe-null": Edit(workload(readinessProbe=HTTP), workload(readinessProbe=None)),
    "env-null": Edit(WITH_A, workload(env=None)),
    "resources-emptied": Edit(workload(resources={"limits": {"cpu": "1"}}), workload(resources={})),
    "probe-handler": Edit(workload(readinessProbe=HTTP), workload(readinessProbe=EXEC)),
    "probe-by-hand": Edit(
        workload(livenessProbe=HTTP),
        workload(livenessProbe=HTTP),
        replacing(f"{MAIN}/livenessProbe", EXEC),
        True,
    ),
    "volume-source": Edit(volume(configMap={"name": "c"}), volume(secret={"secretName": "s"})),
    "volume-default": Edit(volume(), volume(configMap={"name": "c"})),
    "volume-by-hand": Edit(
        volume(emptyDir={}),
        volume(configMap={"name": "c"}),
        replacing(f"{POD}/volumes/0", {"name": "v", "hostPath": {"path": "/x"}}),
    ),
    "recreate": Edit(PLAIN, workload(spec={"strategy": RECREATE})),
    "recreate-null": Edit(PLAIN, workload(spec={"strategy": RECREATE | {"rollingUpdate": None}})),
    "recreate-from-surge": Edit(workload(spec=SURGE), workload(spec={"strategy": RECREATE})),
    "recreate-removed": Edit(workload(spec={"strategy": RECREATE}), PLAIN),
    "daemons-on-delete": Edit(workload("DaemonSet"), workload("DaemonSet", spec=ON_DELETE)),
    "set-on-delete": Edit(
        workload("StatefulSet"), workload("StatefulSet", spec=ON_DELETE), None, True
    ),
    "to-node-port": Edit(service(), service(type="NodePort")),
    "from-node-port": Edit(service(type="NodePort"), service()),
    "from-balancer": Edit(service(type="LoadBalancer", externalTrafficPolicy="Local"), service()),
    "to-external": Edit(service(), service(type="ExternalName", externalName="db.example.test")),
    "from-external": Edit(service(type="ExternalName", externalName="db.example.test"), service()),
    "affinity-removed": Edit(service(sessionAffinity="ClientIP"), service()),
    "port-changed": Edit(service(), service(ports=[{"name": "http", "port": 81}])),
    "port-by-hand": Edit(service(), service(), replacing("/spec/ports/0/port", 81), True),
    "nameless-port-by-hand": Edit(
        service(ports=[{"port": 80}]),
        service(ports=[{"port": 80}]),
        replacing("/spec/ports/0/port", 81),
        True,
    ),
    "pod-port-by-hand": Edit(
        WITH_PORT, WITH_PORT, replacing(f"{MAIN}/ports/0/containerPort", 81), True
    ),
}
KINDS = "configmaps,services,deployments,daemonsets,statefulsets"


def named(name, body):
    body = json.loads(json.dumps(body))
    body.setdefault("metadata", {})["name"] = name
    if "template" in body.get("spec", {}):
        body["spec"]["selector"]["matchLabels"] = {"app": name}
        body["spec"]["template"]["metadata"]["labels"] = {"app": name}
    return json.dumps(body) + "\n"


@pytest.fixture
def kubectl(ns, project):
    def run(*arguments, stdin=None):
        result = project.call("kubectl", *arguments, stdin=stdin)
        assert result.code == 0, result.text
        return result.out

    return run


def contents(kubectl, namespace):
    """Without what the server allocates, and devloop's marks."""
    found = {}
    for body in json.loads(kubectl("get", KINDS, "-n", namespace, "-o", "json"))["items"]:
        spec, labels = body.get("spec", {}), body["metadata"].get("labels", {})
        for holder in (spec, *spec.get("ports", [])):
            for field in holder.keys() & {"clusterIP", "clusterIPs", "nodePort"}:
                holder[field] = "allocated"
        if spec.get("updateStrategy", {}).get("type") == "OnDelete":
            spec["updateStrategy"].pop("rollingUpdate", None)  # a default that has no effect
        labels = {key: value for key, value in labels.items() if not key.startswith("devloop/")}
        found[body["metadata"]["name"]] = (labels, spec, body.get("data"))
    return {name: found[name] for name in EDITS}


@pytest.mark.parametrize("deployed_by", ["devloop", "kubectl"])
def test_each_edit_ends_as_it_does_with_kubectl(ns, project, put, kubectl, deployed_by):
    twin = ns.sibling()
    workloads = [name for name, edit in EDITS.items() if "template" in edit.after.get("spec", {})]
    ignoring = f'for name in {workloads}:\n    k8s_resource(name, pod_readiness="ignore")\n'
    project.write({"Devfile.py": 'k8s_yaml("all.yaml")\n' + ignoring})
    put(*(named(name, edit.before) for name, edit in EDITS.items()))
    if deployed_by == "devloop":
        assert project.run("ci").code == 0
    else:
        kubectl("apply", "-f", "all.yaml")
    possible = [named(name, edit.before) for name, edit in EDITS.items() if not edit.beats_kubectl]
    kubectl("apply", "-n", twin.name, "-f", "-", stdin="".join(possible))
    for name, edit in EDITS.items():
        for each in () if not edit.by_hand else [ns] if edit.beats_kubectl else [ns, twin]:
            patch = ("--type=json", "-p", json.dumps(edit.by_hand))
            kubectl("patch", "-n", each.name, edit.before["kind"], name, *patch)

    put(*(named(name, edit.after) for name, edit in EDITS.items()))
    kubectl("apply", "-n", twin.name, "-f", "all.yaml")
    diff = project.run("diff")
    assert (diff.code, set(diff.codes) - {"entry-repeated"}) == (1, set()), diff.text
    result = project.run("ci")
    assert result.code == 0, result.text
    ours, kubectls = contents(kubectl, ns.name), contents(kubectl, twin.name)
    assert {
        name: (ours[name], kubectls[name]) for name in EDITS if ours[name] != kubectls[name]
    } == {}
    assert [name for name in EDITS if f" {name} " not in diff.out] in ([], ["env-repeat-removed"])
    assert "MINE" not in diff.out
    writes = ns.writes()
    diff = project.run("diff")
    assert (diff.code, project.run("ci").code) == (0, 0), diff.text
    assert ns.writes() == writes


@pytest.mark.parametrize("how", [[], ["--server-side"]])
def test_what_kubectl_applied_stays_preexisting(ns, project, put, kubectl, how):
    project.write({"Devfile.py": 'k8s_yaml("all.yaml")\n' + NO_WAIT})
    put(DEPLOYMENT + "          env: [{name: SKIP_AUTH, value: 'true'}]\n")
    kubectl("apply", "-f", "all.yaml", *how)
    assert project.run("diff").code == 0
    put(DEPLOYMENT)
    (change,) = project.run("diff").out.splitlines()[1:]
    assert "env" in change
    assert project.run("ci").codes == []
    project.run("down")
    assert "SKIP_AUTH" not in json.dumps(ns.get("deployments/web")["spec"])


def test_a_takeover_changes_nothing_immutable_and_covers_custom_resources(
    ns, project, put, kubectl
):
    group = f"{ns.name}.example.test"
    anything = "{type: object, x-kubernetes-preserve-unknown-fields: true}"
    kubectl("apply", "-f", "-", stdin=crd(group).replace("{type: object}", anything))
    kubectl("wait", "--for=condition=Established", f"crd/things.{group}")
    pod = named("one", core("Pod", spec={"containers": SIDECAR}))
    put(JOB, CLAIM, pod, thing(group, "spec: {a: [1], b: {c: 2}}\n"))
    kubectl("apply", "-f", "all.yaml")
    project.edit("all.yaml", ", b: {c: 2}", "")
    diff = project.run("diff")
    assert (diff.codes, diff.out.count("~"), "spec.b" in diff.out) == ([], 1, True), diff.text
    loop = project.up()
    eventually(lambda: sum(len(event["actions"]) for event in loop.seen("deployed")) == 4)
    assert loop.seen("diagnostic", severity="error") == []
    assert json.loads(kubectl("get", f"things.{group}/one", "-o", "json"))["spec"] == {"a": [1]}


def test_a_secret_value_from_kubectl_goes_only_if_the_files_had_it(ns, project, put, kubectl):
    put(secret(user="shop", old="from-files", token="only-live", password="the-real-one"))
    kubectl("apply", "-f", "all.yaml")
    ns.change("PATCH", "secrets/s?fieldManager=operator", {"stringData": {"ca": "issued"}})
    put(secret(user="shop", old="from-files", password="changeme"))
    assert project.run("diff").code == 0
    assert project.run("ci").codes == ["value-kept"]
    put(secret(user="shop", password="changeme"))
    assert "data.old" in project.run("diff").out
    project.run("ci")
    live = {"user": "shop", "token": "only-live", "password": "the-real-one", "ca": "issued"}
    assert ns.secret("s") == live
    project.run("ci", "--delete-data")
    assert ns.secret("s") == {"user": "shop", "password": "changeme", "ca": "issued"}


def test_nothing_is_taken_for_a_manifest_with_a_fault_of_its_own(ns, project, put, kubectl):
    put(named("shop", service()))
    project.run("ci")
    kubectl(
        "patch", "svc/shop", "--type=json", "-p", json.dumps(replacing("/spec/ports/0/port", 81))
    )
    before = ns.get("services/shop")
    put(named("shop", service(sessionAffinity="Sticky")))
    result = project.run("ci")
    assert ("sessionAffinity" in result.out, "Duplicate" in result.out) == (True, False)
    assert ns.get("services/shop") == before
    put(named("shop", service()))
    assert "were set by kubectl-patch" in project.run("ci").out


REPEATS = """\
          env:
            - {name: MODE, value: plain}
            - {name: PATH, value: /bin}
            - {name: MODE, value: debug}
            - {name: PATH, value: "$(PATH):/more $$(PATH)"}
          ports:
            - {name: http, containerPort: 80}
            - {name: dns, containerPort: 80, protocol: UDP}
            - {name: metrics, containerPort: 80, protocol: TCP}
          readinessProbe: {httpGet: {port: http}}
      imagePullSecrets: [{name: pull}, {name: pull}]
      hostAliases: [{ip: 10.0.0.1, hostnames: [a]}, {ip: 10.0.0.1, hostnames: [b]}]
"""


def test_of_repeated_entries_the_later_wins(ns, project, put, golden):
    project.write({"Devfile.py": 'k8s_yaml("all.yaml")\n' + NO_WAIT})
    put(DEPLOYMENT + REPEATS)
    result = project.run("ci")
    assert (result.code, result.codes) == (0, ["entry-repeated"] * 3)
    golden("entry-repeated", result.out)
    pod = eventually(lambda: ns.get("deployments/web"))["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert container["env"] == env(
        ("DEVLOOP_EARLIER_1", "/bin"),
        ("MODE", "debug"),
        ("PATH", "$(DEVLOOP_EARLIER_1):/more $$(PATH)"),
    )
    assert [port["name"] for port in container["ports"]] == ["dns", "metrics"]
    assert container["readinessProbe"]["httpGet"]["port"] == 80
    assert pod["hostAliases"] == [{"ip": "10.0.0.1", "hostnames": ["a", "b"]}]
    writes = ns.writes()
    assert (project.run("diff").code, project.run("ci").codes) == (0, result.codes)
    assert ns.writes() == writes
