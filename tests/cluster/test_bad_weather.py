"""A server that answers with errors, or from behind a gateway."""

import json

import pytest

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
