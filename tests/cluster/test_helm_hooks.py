"""Hooks for delete, rollback and test never reach the cluster, however they arrive."""

import pytest

from tests.support.project import objects_of


def hook(name, events):
    return f"""\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {name}
  annotations:
    "helm.sh/hook-weight": "1"
    "helm.sh/hook": {events}
"""


JOB = """\
apiVersion: batch/v1
kind: Job
metadata:
  name: wipe
  annotations:
    helm.sh/hook: pre-delete
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: wipe, image: example.test/shop:1}]
"""
CHART = {
    "charts/shop/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
    "charts/shop/values.yaml": "{}",
    "charts/shop/templates/wipe.yaml": JOB,
    "charts/shop/templates/hooks.yaml": "---\n".join(
        [
            hook("both", "pre-delete,post-upgrade"),
            hook("undo", "Pre-Rollback, post-delete"),
            hook("probe", "test"),
        ]
    ),
    "kustomization.yaml": "helmCharts:\n- {name: shop, releaseName: shop}\n",
}
HELM = 'k8s_yaml(helm("charts/shop"))'
KUSTOMIZE = 'k8s_yaml(kustomize(".", flags=["--enable-helm"]))'
LOCAL = 'k8s_yaml(local("helm template charts/shop", quiet=True))'


def add_chart(project, devfile):
    project.use("kustomize", "kubectl", "helm-3.19.0")
    project.write({**CHART, "Devfile.py": devfile})


@pytest.mark.parametrize("devfile", [HELM, KUSTOMIZE, LOCAL])
def test_only_hooks_for_install_and_upgrade_are_deployed(ns, project, devfile):
    add_chart(project, devfile)
    result = project.run("ci")
    assert (result.code, result.codes) == (0, ["helm-hook"] * 2), result.text
    assert (ns.names() - {"kube-root-ca.crt"}, ns.names("jobs")) == ({"both"}, set())


def test_a_devfile_may_still_name_a_hook(ns, project):
    named = """
k8s_resource("wipe", auto_init=False, objects=["undo"])
local_resource("after", "echo it ran", resource_deps=["wipe"])
config.set_enabled_resources(["wipe", "after"])
"""
    add_chart(project, HELM + named)
    result = project.run("ci")
    assert (result.code, set(result.codes)) == (0, {"helm-hook"}), result.text
    assert "│ it ran" in result.text


@pytest.mark.parametrize("devfile", [HELM, KUSTOMIZE])
def test_the_warning_is_at_the_annotation(project, golden, devfile):
    add_chart(project, devfile)
    assert "┌─ charts/shop/templates/hooks.yaml:15:" in project.render().err
    (project / "charts/shop/templates/hooks.yaml").unlink()
    golden("helm-hook", project.render().err)


def test_render_keeps_them_only_where_kustomize_does(project):
    add_chart(project, KUSTOMIZE)
    built = project.call("kustomize", "build", "--enable-helm")
    assert project.render().objects == objects_of(built.out)
    assert project.render(HELM).names == ["both"]


def test_a_hook_may_share_its_name_and_any_tests_folder_is_dropped(project):
    add_chart(project, HELM)
    project.write(
        {
            "charts/shop/templates/again.yaml": hook("both", "post-delete"),
            "charts/shop/templates/web/tests/data.yaml": hook("data", "pre-install"),
        }
    )
    result = project.render()
    assert result.names == ["both"]
    assert "┌─ charts/shop/templates/again.yaml:7:" in result.err
