"""A server that answers with errors, or from behind a gateway."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.binaries import binary
from tests.support.gateway import Gateway
from tests.support.project import eventually
from tests.support.samples import config_map

A, B = config_map("a"), config_map("b-46t5g8bk2m")


@pytest.fixture
def gateway(ns, project):
    gateway, config = Gateway(ns.server), ns.server.kubeconfig(ns.name)
    config["clusters"][0]["cluster"] = {"server": gateway.url}
    (project.base / "kubeconfig").write_text(json.dumps(config))
    yield gateway
    gateway.close()


def test_the_path_of_the_servers_url_is_kept_and_one_failure_is_retried(ns, project, put, gateway):
    answers = [500]
    gateway.intercept = lambda method, path: (
        answers.pop() if method == "PATCH" and answers else None
    )
    put(A)
    assert project.run("ci").codes == []
    assert (ns.names(), answers) == ({"a"}, [])


@pytest.mark.parametrize(
    ("unknown", "command", "code"),
    [
        ("persistentvolumeclaims", "down", "delete-failed"),
        ("configmaps/devloop-", "down", "record-unusable"),
        ("pods", "ci", None),
    ],
)
def test_not_knowing_is_no_reason_to_delete(ns, project, put, gateway, unknown, command, code):
    put(A, B)
    project.run("ci")
    put(A)
    gateway.intercept = lambda method, path: 503 if unknown in path else None
    assert set(project.run(command).codes) == {code} - {None}
    assert len(ns.names()) == 2


def test_a_login_page_is_not_a_cluster(project, put, gateway):
    put(A)
    gateway.intercept = lambda method, path: b"<html>Log in</html>"
    assert "something else answers" in project.run("down").err


def test_a_new_login_is_taken_up(ns, project, put):
    put(A)
    ns.log_in(user="expired")
    assert "credentials" in project.up().next("diagnostic", code="cluster-unreachable")["notes"][0]
    ns.log_in()
    eventually(lambda: ns.value("a"))


GARBAGE = [b"<html>\nLog in\n</html>\n", b"<html>Log in</html>", b"null\n", b'{"error": "no"}\n']


@pytest.mark.parametrize("request_of", ["watch=1", "labelSelector=devloop%2Fproject"])
def test_an_unparsable_watch_or_list_is_retried(ns, project, put, gateway, request_of):
    answers = list(GARBAGE)
    gateway.intercept = lambda method, path: (
        answers.pop() if "configmaps" in path and request_of in path and answers else None
    )
    put(A)
    project.up()
    eventually(lambda: ns.value("a") and not answers)
    ns.change("DELETE", "configmaps/a")
    eventually(lambda: ns.value("a"))


def test_a_page_in_place_of_some_replies_is_named(project, put, gateway):
    put(A)
    gateway.intercept = lambda method, path: GARBAGE[0] if "configmaps" in path else None
    loop = project.up()
    assert "something else answers" in project.run("down").err
    loop.next("diagnostic", code="cluster-unreachable")
    gateway.intercept = lambda method, path: None
    loop.next("resource-status", state="ready")


def test_a_proxy_that_hangs_is_named_then_given_up_or_started_again(ns, project, put, golden):
    put(A)
    # Each command's first proxy hangs, and its later ones only if the command is not `up`.
    hangs = f"mkdir {project.base}/hung-$PPID || ! [ -e {project.base}/up-$PPID ]"
    waiting = f'case " $* " in *" proxy "*) {hangs} && exec sleep 300;; esac'
    project.script("kubectl", f'{waiting}\nexec {binary("kubectl")} "$@"')
    loop = project.up()
    (project.base / f"up-{loop.process.pid}").touch()
    with ThreadPoolExecutor() as pool:
        results = pool.map(project.run, ["down", "diff", "doctor"])
        golden("kubectl-slow", loop.next("diagnostic", code="kubectl-slow"))
        for result in results:
            assert "`kubectl proxy` did not start serving within 10 s" in result.text
    eventually(lambda: ns.value("a"))
