"""Pods that a restart of devloop, or a crash, would leave with the wrong files."""

import pytest

from tests.node.test_inner_loop import POD, up  # noqa: F401
from tests.support.project import eventually

pytestmark = pytest.mark.node

LIVE = """
docker_build("shop/app", "app", live_update=[sync("app/src", "/app"), run("cp /app/page /made")])
"""
SERVE = "          command: [sh, -c, 'while ! grep fatal /app/page; do sleep 0.1; done; exit 1']\n"
MANIFEST = POD.replace("IMAGE", "shop/app") + SERVE
# Unlike a Deployment, it keeps no good pod beside the one that crashes.
STATEFUL = MANIFEST.replace("Deployment", "StatefulSet")


@pytest.fixture
def inside(node, project):
    dockerfile = f"FROM {node.base_image}\nCOPY src /app\nCOPY src/page /made\n"
    project.write({"app/Dockerfile": dockerfile, "app/src/page": "good", "app/src/old": ""})
    script = "echo $(cat /app/page) $(cat /made) $(ls /app)"

    def read():
        names = [pod["metadata"]["name"] for pod in node.pods()]
        found = (node.kubectl("exec", n, "--", "sh", "-c", script, check=False) for n in names)
        return "".join(found).strip()

    return read


def test_ci_undoes_what_up_has_synced(node, project, up, inside):  # noqa: F811
    loop = up(MANIFEST, LIVE)
    loop.next("resource-status", state="ready")
    project.write({"app/src/page": "trial", "app/src/new": ""})
    (project / "app/src/old").unlink()
    eventually(lambda: inside() == "trial trial new page")
    loop.stop()
    [pod] = node.pods()
    project.write({"app/src/page": "good", "app/src/old": ""})
    (project / "app/src/new").unlink()
    assert project.run("ci", *project.options).code == 0
    assert inside() == "good good old page"
    assert [each["metadata"]["uid"] for each in node.pods()] == [pod["metadata"]["uid"]]


@pytest.mark.parametrize(
    ("manifest", "devfile"),
    [(MANIFEST, LIVE), (STATEFUL, 'docker_build("shop/app", "app")')],
    ids=["synced", "built"],
)
def test_an_undo_does_not_wait_for_the_back_off(node, project, up, inside, manifest, devfile):  # noqa: F811
    def is_backing_off():
        statuses = [s for pod in node.pods() for s in pod["status"].get("containerStatuses", ())]
        return any(each["restartCount"] and "running" not in each["state"] for each in statuses)

    loop = up(manifest, devfile)
    loop.next("resource-status", state="ready")
    project.write({"app/src/page": "fatal"})
    eventually(is_backing_off, timeout=60)
    crashed = {pod["metadata"]["uid"] for pod in node.pods()}
    project.write({"app/src/page": "good"})
    eventually(lambda: inside() == "good good old page")
    assert {pod["metadata"]["uid"] for pod in node.pods()} - crashed
