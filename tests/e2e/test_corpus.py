import os
import re
import sys
from pathlib import Path

import pytest

from devloop.render.scan.scanner import Surroundings, scan
from devloop.watch.inputs import Inputs
from tests.support.binaries import binary, system_program
from tests.support.corpus import BUILDS, FOLDER, corpus

every_tree = pytest.mark.parametrize("build", BUILDS)


@every_tree
def test_same_objects_as_kustomize_and_no_false_warning(project, build):
    devfile = f'k8s_yaml(kustomize("{corpus(build)}", min_version="5.2", deployed_by="flux@2.8"))'
    result = project.render(devfile)
    assert result.objects == project.build(corpus(build)).objects
    assert set(result.codes) <= {"deprecated-field", "renderer-warning"}


@every_tree
@pytest.mark.skipif(sys.platform != "linux", reason="strace is Linux's")
def test_scan_finds_exactly_the_files_that_kustomize_opens(project, build):
    log = project.base / "strace"
    trace = [system_program("strace"), "-f", "--seccomp-bpf", "-e", "trace=openat", "-o", log]
    assert project.call(*trace, binary("kustomize"), "build", corpus(build)).code == 0
    named = (Path(path) for path in re.findall(r'openat\(\w+, "(.*?)"', log.read_text()))
    opened = {path for path in named if path.is_relative_to(FOLDER.resolve()) and path.is_file()}
    tree = scan(corpus(build), Surroundings(Inputs(), {}, fetch=None))
    files = {Path(os.path.realpath(p)) for p, state in tree.states.items() if state.kind == "file"}
    assert files == opened


def test_a_save_in_cluster_api_shows_the_changed_field(project):
    project.copy(corpus("cluster-api-1.9.0"))
    project.write({"Devfile.py": 'k8s_yaml(kustomize("config/default", min_version="5.0"))'})
    loop = project.up()
    loop.next("rendered")
    project.edit("config/manager/manager.yaml", "replicas: 1", "replicas: 3")
    (change,) = loop.next("rendered")["changes"]
    assert change["id"]["name"] == "capi-controller-manager"
    assert change["fields"] == [{"path": "spec.replicas", "old": "1", "new": "3", "lines": []}]


def test_cluster_api_of_2020_with_only_an_old_kubectl(project, golden):
    project.copy(corpus("cluster-api-2020-01"))
    project.use("kubectl-1.17.5")
    result = project.render('k8s_yaml(kustomize("config/default"))')
    assert result.codes == ["kubectl-fallback", "patch-no-match"]
    golden("patch-no-match.old-kubectl", result.err)


@pytest.mark.parametrize("version", ["1.17.5", "1.21.0", "1.22.4", "1.23.6", "1.25.3"])
def test_tekton_on_old_kubectls(project, version):
    project.use(f"kubectl-{version}")
    result = project.render(f'k8s_yaml(kustomize("{corpus("tekton-0.21.0")}"))')
    expected = project.build(corpus("tekton-0.21.0")).objects
    assert len(result.objects) == len(expected)
    assert all(body in expected for body in result.objects)
    assert "anchors-expanded" in result.codes
