"""Green only for what was checked. The tests stand in for controllers and for the kubelet."""

import pytest

from devloop.cluster.readiness import readiness
from devloop.manifests.objects import ObjectId
from tests.support.project import eventually
from tests.support.samples import DEPLOYMENT, JOB, config_map, crd, thing


def conditions(**statuses):
    return {"conditions": [{"type": name, "status": value} for name, value in statuses.items()]}


@pytest.mark.parametrize(
    ("status", "state"),
    [
        (None, "ready"),
        ("Running", "ready"),
        ({"conditions": ["odd", 1]}, "ready"),
        ({"conditions": 7}, "ready"),
        (conditions(Ready="True"), "ready"),
        (conditions(Ready="False"), "starting"),
        (conditions(Ready="Unknown"), "starting"),
        (conditions(Ready="True", Reconciling="True"), "starting"),
        (conditions(Ready="False", Stalled="True"), "failed"),
        (conditions(Ready="True") | {"observedGeneration": 1}, "starting"),
        (conditions(Stalled="True") | {"observedGeneration": 1}, "starting"),
        (
            {"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]},
            "starting",
        ),
    ],
)
def test_a_custom_resource_goes_by_its_conditions(status, state):
    live = {"metadata": {"generation": 2}, "status": status}
    assert readiness(ObjectId("example.test", "Thing", "", "one"), live).state == state


def test_dependents_wait_for_a_custom_resource(ns, project, put):
    group = f"{ns.name}.example.test"
    open_schema = crd(group).replace(
        "object}", "object, x-kubernetes-preserve-unknown-fields: true}"
    )
    put(
        open_schema,
        thing(group, "status: {conditions: [{type: Ready, status: 'False', message: not yet}]}"),
    )
    devfile = (
        'k8s_yaml("all.yaml")\nlocal_resource("after", "true", resource_deps=["uncategorized"])'
    )
    project.write({"Devfile.py": devfile})
    loop = project.up()
    loop.next("resource-status", detail="Thing one is not ready: not yet")
    assert loop.seen("resource-status", name="after")[-1]["waiting_for"] == ["uncategorized"]
    path = f"/apis/{group}/v1/namespaces/{ns.name}/things/one"
    ns.server.request("PATCH", path, {"status": conditions(Ready="True")})
    loop.next("resource-status", name="after", state="ready")


def test_a_job_fails_only_when_it_has_no_retries_left(ns, project, put):
    put(JOB.replace("spec:\n  template", "spec:\n  backoffLimit: 1\n  template"))
    loop = project.up()
    ended = {"name": "migrate", "state": {"terminated": {"exitCode": 1}}}
    failed = {"status": {"phase": "Failed", "containerStatuses": [ended]}}
    (first,) = eventually(lambda: ns.names("pods"))
    ns.change("PATCH", f"pods/{first}/status", failed)
    loop.next("resource-status", "tries again", state="starting")
    (second,) = eventually(lambda: ns.names("pods") - {first})
    assert not loop.seen("resource-status", state="failed")
    ns.change("PATCH", f"pods/{second}/status", failed)
    loop.next("resource-status", state="failed")


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_the_clusters_warning_is_shown_until_it_no_longer_holds(ns, project, put, golden, kind):
    def enforce(level):
        labels = {"pod-security.kubernetes.io/enforce": level}
        ns.server.request(
            "PATCH", f"/api/v1/namespaces/{ns.name}", {"metadata": {"labels": labels}}
        )

    enforce("baseline")
    put(DEPLOYMENT.replace("Deployment", kind) + "      hostNetwork: true\n")
    loop = project.up()
    warning = loop.next("diagnostic", "violates PodSecurity", code="cluster-warning")
    assert warning["resource"] == "web"
    if kind == "StatefulSet":
        golden(
            "cluster-warning", warning | {"message": warning["message"].replace(ns.name, "test")}
        )
    put(DEPLOYMENT.replace("Deployment", kind))
    loop.next("resolved", code="cluster-warning")


def test_a_custom_deploy_waits_for_each_of_its_workloads(ns, project, put):
    put(DEPLOYMENT, DEPLOYMENT.replace("web", "db"), config_map("a"))
    project.write(
        {"Devfile.py": 'k8s_custom_deploy("c", "kubectl apply -f all.yaml -o yaml", "true", [])'}
    )
    loop = project.up()
    eventually(lambda: len(ns.names("pods")) == 2)
    ready = {"status": {"phase": "Running", **conditions(Ready="True")}}
    older, newer = sorted(ns.names("pods"), reverse=True)
    ns.change("PATCH", f"pods/{newer}/status", ready)
    loop.next("resource-status", state="starting")
    assert loop.stays_quiet()
    assert not loop.seen("resource-status", state="ready")
    ns.change("PATCH", f"pods/{older}/status", ready)
    loop.next("resource-status", state="ready")


def test_objects_named_for_a_custom_deploy_are_still_deployed(ns, project, put):
    put(config_map("a"))
    devfile = 'k8s_yaml("all.yaml")\nk8s_custom_deploy("c", "true", "true", [])\n'
    project.write({"Devfile.py": devfile + 'k8s_resource("c", objects=["a"])'})
    assert project.run("ci").codes == ["resource-warning"]
    assert ns.names() == {"a"}


def test_a_custom_deploys_job_counts_as_it_ended(ns, project, put):
    put(JOB.replace("spec:\n  template", "spec:\n  backoffLimit: 0\n  template"))
    project.write(
        {"Devfile.py": 'k8s_custom_deploy("c", "kubectl apply -f all.yaml -o yaml", "true", [])'}
    )
    loop = project.up()
    (pod,) = eventually(lambda: ns.names("pods"))
    ns.change("PATCH", f"pods/{pod}/status", {"status": {"phase": "Failed"}})
    loop.next("resource-status", state="failed")
    ns.change("DELETE", "jobs/migrate")
    assert loop.stays_quiet()
    assert loop.seen("resource-status")[-1]["state"] == "failed"


def test_a_printed_workload_that_is_not_there_is_not_ready(ns, project, put):
    put(DEPLOYMENT)
    project.write({"Devfile.py": 'k8s_custom_deploy("c", "cat all.yaml", "true", [])'})
    project.up().next("resource-status", detail=f"Deployment {ns.name}/web is not in the cluster")
