"""The devloop command, with pods that really run."""

import contextlib
import os
import socket
import threading
import urllib.request
from pathlib import Path

import pytest

from tests.support.api_server import free_port
from tests.support.binaries import binary
from tests.support.project import eventually
from tests.support.samples import config_map

pytestmark = pytest.mark.node

EXAMPLE = Path(__file__).parents[2] / "examples" / "two-services"
POD = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: IMAGE
"""
SLEEP = "          command: [sleep, inf]\n"


@pytest.fixture
def up(node, project):
    project.env |= {
        name: os.environ[name] for name in ("KUBECONFIG", "DOCKER_HOST") if name in os.environ
    }
    project.env |= {
        "PATH": f"{binary('kustomize').parent}:{os.environ['PATH']}",
        "BASE_IMAGE": node.base_image,
    }
    project.options = ["--context", node.context, "--namespace", node.namespace]

    def start(manifest=None, extra=""):
        if manifest:
            devfile = f'allow_k8s_contexts("{node.context}")\nk8s_yaml("app.yaml")\n{extra}'
            project.write(
                {"Devfile.py": devfile, "app.yaml": manifest.replace("IMAGE", node.base_image)}
            )
        return project.up(*project.options)

    return start


def page(port):
    with (
        contextlib.suppress(OSError),
        urllib.request.urlopen(f"http://127.0.0.1:{port}", timeout=5) as reply,
    ):
        return reply.read().decode()
    return ""


def test_the_example_from_edit_to_down(node, project, up):
    project.copy(EXAMPLE)
    web, api = free_port(), free_port()
    project.edit("Devfile.py", '"devloop-node"', f'"{node.context}"')
    project.edit("Devfile.py", "8080:", f"{web}:")
    project.edit("Devfile.py", "8081:", f"{api}:")
    loop = up()
    eventually(lambda: page(web) and page(api), timeout=60)
    assert loop.seen("resource-status", f"http://localhost:{web}/")

    def pods(name):
        return {
            pod["metadata"]["uid"]
            for pod in node.pods()
            if pod["metadata"]["name"].startswith(name)
        }

    before = pods("web")
    project.write({"web/site/index.html": "synced"})
    eventually(lambda: page(web) == "synced")
    assert pods("web") == before

    project.write({"api/message.json": "rebuilt"})
    eventually(lambda: page(api) == "rebuilt")

    project.edit("api/serve.sh", "set -e", "echo no database; exit 7")
    assert "log: no database" in loop.next("diagnostic", code="pod-crashed")["notes"]
    project.write({"api/message.json": "recovered"})
    project.edit("api/serve.sh", "echo no database; exit 7", "set -e")
    loop.next("resolved", code="pod-crashed")
    eventually(lambda: page(api) == "recovered")

    loop.stop()
    assert project.run("ci", *project.options).code == 0
    assert project.run("diff", *project.options).code == 0
    assert project.run("down", *project.options).code == 0
    assert node.kubectl("get", "deployments,services", "-o", "name") == ""


def test_logs_of_every_container_and_restart_come_once(project, up):
    script = "n=$(cat /state/n || echo 0); echo $((n+1)) > /state/n; "
    script += "seq 3000 | sed s/^/run$n-/; [ $n = 1 ] && sleep inf; exit 1"
    spec = f"""\
          command: [sh, -c, '{script}']
          volumeMounts: [{{name: state, mountPath: /state}}]
      initContainers: [{{name: first, image: IMAGE, command: [echo, initialised]}}]
      volumes: [{{name: state, emptyDir: {{}}}}]
"""
    loop = up(POD + spec)
    loop.next("log", text="run1-3000")
    assert loop.stays_quiet(2)
    lines = [event["text"] for event in loop.seen("log", '"run', source="app/app")]
    assert lines == [f"run{run}-{number}" for run in (0, 1) for number in range(1, 3001)]
    assert len(loop.seen("log", source="app/first", text="initialised")) == 1


TROUBLES = {
    "pod-crashed": POD + "          command: [sh, -c, 'echo no database; exit 7']\n",
    "pod-image": POD.replace("IMAGE", "localhost:5000/absent:1"),
    "pod-config": POD
    + SLEEP
    + "          env:\n            - name: A\n              valueFrom:\n"
    + "                configMapKeyRef: {name: settings, key: b}\n---\n"
    + config_map("settings"),
    "pod-unschedulable": POD + SLEEP + "          resources:\n            requests: {cpu: 1000}\n",
    "pod-probe": POD
    + SLEEP
    + "          readinessProbe:\n            exec: {command: ['false']}\n            periodSeconds: 1\n",
}


@pytest.mark.parametrize("code", TROUBLES)
def test_a_stuck_pod_is_explained_at_its_line(node, project, up, golden, code):
    loop = up(TROUBLES[code])
    found = loop.next("diagnostic", code=code)
    assert found["notes"] or code == "pod-config"
    # The kubelet's and the scheduler's own words vary.
    found["notes"] = [note for note in found["notes"] if note.startswith("log: ")]
    found["message"] = found["message"].replace(node.namespace, "test")
    golden(code, found)
    project.write({"app.yaml": POD.replace("IMAGE", node.base_image) + SLEEP})
    loop.next("resolved", code=code)
    eventually(lambda: loop.seen("resource-status", name="app")[-1]["state"] == "ready")


def test_a_busy_port_and_a_replaced_pod(node, project, up, golden):
    serve = "          command: [httpd, -f, -p, '8000', -h, /etc]\n          ports: [{containerPort: 8000}]\n"
    with socket.create_server(("127.0.0.1", 18765)):
        loop = up(POD + serve, 'k8s_resource("app", port_forwards=18765)')
        golden("port-busy", loop.next("diagnostic", code="port-busy"))
    first = eventually(lambda: page("18765/hostname"))
    node.kubectl("delete", "pods", "--all")
    eventually(lambda: page("18765/hostname") not in ("", first))


def test_a_forward_says_where_it_leads(up, golden):
    ports = "          ports: [{containerPort: 8000}, {containerPort: 9000}]\n"
    serve = "          command: [httpd, -f, -p, '8000', -h, /etc]\n"
    loop = up(POD + serve + ports, 'k8s_resource("app", port_forwards=[18766, "18767:80"])')
    golden("forward-warning", loop.next("diagnostic", code="forward-warning"))
    eventually(lambda: page("18766/hostname") and loop.seen("resource-status", state="ready"))
    socket.create_connection(("::1", 18766)).close()
    eventually(lambda: not page("18767/hostname") and loop.seen("diagnostic", "18767:8000"))


def test_large_transfers_pass_through_a_forward_whole(up):
    port, data = free_port(), os.urandom(8_000_000)
    loop = up(
        POD + "          command: [nc, -ll, -p, '8000', -e, cat]\n",
        f'k8s_resource("app", port_forwards="{port}:8000")',
    )
    loop.next("resource-status", state="ready")
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        threading.Thread(target=connection.sendall, args=(data,), daemon=True).start()
        assert connection.makefile("rb").read(len(data)) == data
