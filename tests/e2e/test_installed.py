"""devloop as users get it: from a wheel, from a git URL, and with `make up` in a fresh clone."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import commit

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.timeout(600)


def sh(*argv):
    subprocess.run(argv, check=True, capture_output=True)


@pytest.fixture
def clone(project):
    """The files that are, or would be, committed."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    folder = project.base / "clone"
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file() and not name.startswith("tests/"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(app, clone, source):
    if source == "wheel":
        sh(sys.executable, "-m", "build", "--wheel", "--outdir", app.base / "dist", clone)
        (requirement,) = (app.base / "dist").iterdir()
    else:
        requirement = "git+" + commit(clone)
    sh(sys.executable, "-m", "venv", "--without-pip", venv := app.base / "venv")
    sh(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", requirement)
    shutil.rmtree(clone)
    devfile = """
        load("ext://namespace", "namespace_create")
        load("ext://restart_process", "docker_build_with_restart")
        namespace_create("shop")
        docker_build_with_restart("web", "app", "./serve", [sync("app", "/app")], dockerfile_contents="FROM scratch")
        k8s_yaml(kustomize("app", min_version="5"))
    """
    app.write({"Devfile.py": devfile})
    result = app.call(venv / "bin/devloop", "render")
    assert (result.names, result.err) == (["shop", "web"], "")
    assert app.call(venv / "bin/devloop", "explain", "pod-crashed").code == 0
    assert app.call(venv / "bin/python", "-c", "import extensions").code == 1


def test_make_up_in_a_fresh_clone(project, clone):
    pips_own = {key: value for key, value in os.environ.items() if key.startswith("PIP_")}
    make = subprocess.Popen(
        ["make", "up", f"PYTHON={sys.executable}"],
        cwd=clone,
        env=project.env
        | pips_own
        | {"HOME": os.environ["HOME"], "KUBECONFIG": str(project / "none")},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    try:
        assert any("rendered 5 objects" in line for line in make.stdout)
    finally:
        os.killpg(make.pid, signal.SIGINT)
        make.wait()
