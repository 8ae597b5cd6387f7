"""Which clusters count as local. Tables only: nothing here connects."""

import base64
import json
import sys

import pytest

from devloop.cluster.contexts.kubeconfig import read_context

LOOPBACK, PRIVATE, REMOTE = (
    f"https://{host}:6443" for host in ("127.0.0.1", "192.168.49.2", "203.0.113.7")
)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("MINIKUBE_HOME", raising=False)

    def read(cluster, server, context=None, file="config", token="a", **fields):
        entry = {"server": server} | {k.replace("_", "-"): v for k, v in fields.items()}
        config = {
            "current-context": context or cluster,
            "contexts": [
                {"name": context or cluster, "context": {"cluster": cluster, "user": "u"}}
            ],
            "clusters": [{"name": cluster, "cluster": entry}],
            "users": [{"name": "u", "user": {"token": token}}],
        }
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(json.dumps(config))
        return read_context((tmp_path / file,))

    return read


@pytest.mark.parametrize(
    ("context", "cluster", "server", "product"),
    [
        ("renamed", "kind-dev", LOOPBACK, "kind"),
        ("renamed", "kind-dev", "https://[::1]:6443", "kind"),
        ("renamed", "kind-dev", "https://[::ffff:127.0.0.1]:6443", "kind"),
        ("renamed", "kind", "LocalHost:8080", "kind"),
        ("kind-dev", "kind-dev", "https://172.18.0.2:6443", "kind"),
        ("kind-dev", "kind-dev", "https://dev-control-plane:6443", "kind"),
        ("renamed", "k3d-dev", "https://0.0.0.0:39933", "k3d"),
        ("renamed", "k3d-dev", "https://host.docker.internal:39933", "k3d"),
        ("minikube", "minikube", PRIVATE, "minikube"),
        ("microk8s", "microk8s-cluster", "https://127.0.0.1:16443", "MicroK8s"),
        ("a", "docker-desktop", "https://kubernetes.docker.internal:6443", "Docker Desktop"),
        ("a", "docker-for-desktop-cluster", "https://localhost:6443", "Docker Desktop"),
        ("rancher-desktop", "rancher-desktop", "https://172.31.151.118:6443", "Rancher Desktop"),
        ("orbstack", "orbstack", "https://k8s.orb.local:26443", "OrbStack"),
        ("colima-work", "colima-work", PRIVATE, "Colima"),
        ("crc-admin", "api-crc-testing:6443", "https://api.crc.testing:6443", "CRC"),
        ("shop/api-crc-testing:6443/kubeadmin", "api-crc-testing:6443", PRIVATE, "CRC"),
    ],
)
def test_what_the_products_write_is_local(read, context, cluster, server, product):
    found = read(cluster, server, context)
    assert (found.locality.product, found.refusal([])) == (product, None)


@pytest.mark.parametrize(
    "cluster", ["prod", "kindergarten", "colimar-prod", "minikubes", "my-kind-dev", "krucible-a"]
)
def test_an_unknown_product_is_refused_even_on_loopback(read, cluster):
    assert read(cluster, LOOPBACK, "kind-dev").refusal([]).notes == (f"its cluster is {cluster}",)


@pytest.mark.parametrize(
    ("context", "cluster", "server", "why"),
    [
        ("kind-dev", "kind-dev", REMOTE, "203.0.113.7, is not on this machine"),
        ("kind-dev", "kind-dev", "https://100.64.0.1", "not on this machine"),
        ("kind-dev", "kind-dev", "https://localhost.example.com", "not on this machine"),
        ("kind-dev", "kind-dev", "https://127.0.0.1.example.com", "not on this machine"),
        ("kind-dev", "kind-dev", "https://localhost:pw@example.com", "server, example.com, is"),
        ("kind-dev", "kind-dev", "https://api.crc.testing", "not on this machine"),
        ("kind-dev", "kind-dev", "https://[::1", "invalid"),
        ("prod", "kind-words-prod", PRIVATE, "neither its CA nor the context's name"),
        ("minikube-prod", "minikube-prod", PRIVATE, "neither its CA nor the context's name"),
        ("production", "microk8s-cluster", PRIVATE, "neither its CA nor the context's name"),
    ],
)
def test_a_known_name_is_not_enough(read, context, cluster, server, why):
    found = read(cluster, server, context)
    assert why in found.refusal([]).notes[0]
    assert found.refusal([context]) is None


@pytest.mark.parametrize(("platform", "is_local"), [("linux", False), ("darwin", True)])
def test_microk8s_has_a_vm_only_off_linux(read, monkeypatch, platform, is_local):
    monkeypatch.setattr(sys, "platform", platform)
    assert read("microk8s-cluster", "https://10.254.253.252", "microk8s").is_local == is_local


def test_a_minikube_profile_is_known_by_its_ca(read, tmp_path, monkeypatch):
    ca = tmp_path / ".minikube/ca.crt"
    ca.parent.mkdir()
    ca.write_bytes(b"ours")
    for fields in (
        {"certificate_authority": ".minikube/ca.crt"},
        {"certificate_authority_data": base64.b64encode(b"ours").decode()},
    ):
        found = read("kind-of-dev", PRIVATE, "renamed", **fields)
        assert (found.locality.product, found.is_local) == ("minikube", True)
        assert not read("dev", REMOTE, **fields).is_local
    assert not read("dev", PRIVATE, certificate_authority=".minikube/../ca.crt").is_local
    assert not read("dev", PRIVATE, certificate_authority_data="b3RoZXI=").is_local
    monkeypatch.setenv("MINIKUBE_HOME", str(tmp_path / "big"))
    assert read("dev", PRIVATE, certificate_authority="big/.minikube/ca.crt").is_local


@pytest.mark.parametrize("file", ["kind-config-dev", ".config/k3d/dev/kubeconfig.yaml"])
def test_a_files_name_counts_only_on_loopback(read, file):
    assert read("dev", LOOPBACK, file=file).is_local
    assert not read("dev", PRIVATE, file=file).is_local


@pytest.mark.parametrize(
    ("cluster", "before", "after", "fields", "is_taken_up"),
    [
        ("kind-dev", LOOPBACK, "https://127.0.0.1:7443", {}, True),
        ("kind-dev", LOOPBACK, REMOTE, {}, False),
        ("kind-dev", LOOPBACK, LOOPBACK, {"proxy_url": "socks5://localhost:1080"}, False),
        ("staging", REMOTE, REMOTE, {}, True),
        ("staging", REMOTE, "https://203.0.113.8", {}, False),
        ("staging", REMOTE, REMOTE, {"proxy_url": "socks5://localhost:1080"}, False),
    ],
)
def test_a_refresh_never_moves_the_run_away(read, cluster, before, after, fields, is_taken_up):
    context = read(cluster, before)
    read(cluster, after, token="new", **fields)
    context.refresh()
    expected = (after, "new") if is_taken_up else (before, "a")
    assert (context.server, context.entries["user"]["user"]["token"]) == expected


@pytest.mark.parametrize("text", ["just text", "contexts: 3", "a: b: c"])
def test_a_file_that_is_no_kubeconfig(tmp_path, text):
    (tmp_path / "config").write_text(text)
    assert "cannot be read" in read_context((tmp_path / "config",)).refusal([]).message
