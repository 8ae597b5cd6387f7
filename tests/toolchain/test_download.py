import hashlib
import subprocess
import threading

import pytest

from devloop.toolchain.releases import this_platform
from tests.support.binaries import binary
from tests.support.project import DEVLOOP, eventually


@pytest.fixture
def release(app, site):
    app.use()
    app.online()
    app.env["DEVLOOP_KUSTOMIZE_MIRROR"] = app.env["DEVLOOP_KUBECTL_MIRROR"] = site.url
    return site.publish_kustomize("5.8.1", binary("kustomize"))


def installed(project):
    return project.run("tools", "list").out


def test_a_download_is_announced_once_and_kept(app, site, release, golden):
    result = app.render('k8s_yaml(kustomize("app"))\nkustomize("app", min_version="5")')
    assert result.names == ["web"]
    golden("tool-downloaded", result.err)
    assert app.render().err == ""
    assert site.requests.count(release) == 1


def test_a_corrupt_download_leaves_nothing(app, site, release, golden):
    site.files[release] = site.files[release][:-1] + b"x"
    golden("download-failed", app.run("tools", "install", "kustomize").err)
    assert not [path for path in (app.base / "data").rglob("*") if path.is_file()]


def test_an_interrupted_download_leaves_nothing(app, site, release):
    whole, killed = site.files[release], threading.Event()

    def half(response):
        response.begin(len(whole))
        response.wfile.write(whole[:100_000])
        killed.wait(30)

    site.files[release] = half
    child = subprocess.Popen([*DEVLOOP, "tools", "install", "kustomize"], env=app.env)
    eventually(lambda: release in site.requests)
    child.kill()
    child.wait()
    killed.set()
    assert "no tools" in installed(app)
    assert "closed after" in app.render().err
    site.files[release] = whole
    assert app.render().names == ["web"]


def test_concurrent_downloads(app, release):
    argv = [*DEVLOOP, "tools", "install", "kustomize@5.8"]
    children = [subprocess.Popen(argv, env=app.env) for _ in range(3)]
    assert [child.wait() for child in children] == [0, 0, 0]
    assert app.render().names == ["web"]


def test_list_and_remove(app, site, release):
    path, data = f"/v1.34.3/bin/{this_platform()}/kubectl", binary("kubectl").read_bytes()
    site.files |= {path: data, f"{path}.sha256": hashlib.sha256(data).hexdigest().encode()}
    assert app.run("tools", "install", "kustomize", "kubectl").code == 0
    assert [line.split()[:2] for line in installed(app).splitlines()] == [
        ["kustomize", "5.8.1"],
        ["kubectl", "1.34.3"],
    ]
    assert app.run("tools", "remove", "kustomize@5.8.1").code == 0
    assert "kustomize" not in installed(app)
    assert app.run("tools", "remove", "kustomize").code == 1
    assert app.run("tools", "install", "../kustomize").code == 2


def test_conda_forge_where_the_release_cannot_be_reached(app):
    app.use()
    app.online()
    (app.bin / "micromamba").symlink_to(binary("micromamba"))
    result = app.render('k8s_yaml(kustomize("app", version="5.4"))')
    assert result.names == ["web"]
    assert "conda-forge" in result.err
    assert installed(app).startswith("kustomize 5.4.3")
