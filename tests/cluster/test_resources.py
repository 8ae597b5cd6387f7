import json

from tests.support.project import eventually
from tests.support.samples import DEPLOYMENT, JOB, NO_WAIT, config_map, crd, thing

USES = DEPLOYMENT + "          envFrom: [{configMapRef: {name: a}}]\n"


def test_pods_restart_when_their_unhashed_configuration_changes(ns, project, put):
    put(USES, config_map("a"), config_map("unrelated"))
    loop = project.up()
    eventually(lambda: len(ns.names("pods")) == 1)
    put(USES, config_map("a"), config_map("unrelated", "2"))
    eventually(lambda: ns.value("unrelated") == "2")
    assert ns.get("deployments/web")["metadata"]["generation"] == 1
    put(USES, config_map("a", "2"))
    eventually(lambda: len(ns.names("pods")) == 2)
    assert loop.seen("resource-status", name="web", detail="0/1 pods ready")


def test_resource_deps_wait_for_readiness(ns, project, put):
    put(JOB, DEPLOYMENT)
    project.write(
        {"Devfile.py": 'k8s_yaml("all.yaml")\nk8s_resource("web", resource_deps="migrate")'}
    )
    loop = project.up()
    loop.next("resource-status", name="web", detail="waiting for migrate")
    (pod,) = eventually(lambda: ns.names("pods"))
    assert ns.names("deployments") == set()
    ns.change("PATCH", f"pods/{pod}/status", {"status": {"phase": "Succeeded"}})
    eventually(lambda: ns.names("deployments"))


def test_ci_gives_up_within_its_settings(ns, project, put, golden):
    put(DEPLOYMENT)
    project.write({"Devfile.py": 'k8s_yaml("all.yaml")\nci_settings(readiness_timeout="3s")'})
    result = project.run("ci")
    assert result.code == 1
    golden("ci-failed", result.err)


def test_ci_skips_what_starts_only_by_hand(ns, project, put):
    put(DEPLOYMENT, config_map("a"))
    project.write({"Devfile.py": 'k8s_yaml("all.yaml")\nk8s_resource("web", auto_init=False)'})
    assert project.run("ci").code == 0
    assert (ns.names(), ns.names("deployments")) == ({"a"}, set())


def test_custom_deploy(ns, project, put):
    devfile = 'k8s_custom_deploy("c", "kubectl apply -f all.yaml -o yaml", "kubectl delete -f all.yaml", ["all.yaml"])'
    project.write({"Devfile.py": devfile})
    put(config_map("a"))
    loop = project.up()
    loop.next("resource-status", state="ready")
    put(config_map("a", "2"))
    eventually(lambda: ns.value("a") == "2")
    loop.stop()
    assert project.run("down").code == 0
    assert ns.names() == set()


def test_keys_select_trigger_and_re_create(ns, project, put, terminal):
    devfile = 'k8s_yaml("all.yaml")\ntrigger_mode(TRIGGER_MODE_MANUAL)\n' + NO_WAIT
    project.write({"Devfile.py": devfile})
    put(DEPLOYMENT)
    screen = terminal("up")
    screen.wait_for("1/1 ready on test")
    put(DEPLOYMENT.replace("replicas: 1", "replicas: 2"))
    screen.wait_for("changes pending")
    assert ns.get("deployments/web")["spec"]["replicas"] == 1
    screen.press("Down", "t")
    screen.wait_for("updated Deployment web")
    assert ns.get("deployments/web")["spec"]["replicas"] == 2
    screen.press("t")
    eventually(lambda: "restartedAt" in json.dumps(ns.get("deployments/web")))
    put(DEPLOYMENT.replace("app: web", "app: shop"))
    screen.wait_for("changes pending")
    screen.press("t")
    screen.wait_for("error[immutable-field]")
    screen.press("R")
    screen.wait_for("re-created Deployment web")


def test_a_trigger_runs_a_finished_job_again(ns, project, put, terminal):
    put(JOB)
    screen = terminal("up")
    (pod,) = eventually(lambda: ns.names("pods"))
    ns.change("PATCH", f"pods/{pod}/status", {"status": {"phase": "Succeeded"}})
    screen.wait_for("completed")
    first = ns.get("jobs/migrate")["metadata"]["uid"]
    screen.press("t")
    screen.wait_for("re-created Job migrate")
    assert ns.get("jobs/migrate")["metadata"]["uid"] != first


def test_a_custom_kind_is_ready_when_its_pods_are(ns, project, put):
    group = f"{ns.name}.example.test"
    put(crd(group), thing(group))
    devfile = """
        k8s_yaml("all.yaml")
        k8s_kind("Thing", pod_readiness="wait")
        k8s_resource("one", labels=["shop"], links=[link("http://localhost:1/", "docs")])
    """
    project.write({"Devfile.py": devfile})
    loop = project.up()
    status = loop.next("resource-status", name="one", detail="waiting for its pods")
    assert (status["labels"], status["links"]) == (
        ["shop"],
        [{"url": "http://localhost:1/", "name": "docs"}],
    )
    live = ns.server.request("GET", f"/apis/{group}/v1/namespaces/{ns.name}/things/one")
    owner = {
        "apiVersion": f"{group}/v1",
        "kind": "Thing",
        "name": "one",
        "uid": live["metadata"]["uid"],
    }
    spec = {"containers": [{"name": "c", "image": "x"}]}
    ns.change("POST", "pods", {"metadata": {"name": "p", "ownerReferences": [owner]}, "spec": spec})
    ns.change(
        "PATCH", "pods/p/status", {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
    )
    loop.next("resource-status", name="one", state="ready")
