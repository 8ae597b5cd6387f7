"""Whatever decides the output is in the key, so a second render equals a fresh build."""

import os

import pytest

from devloop.devfile.load import Load
from devloop.devfile.session import Session
from devloop.model.settings import Settings
from tests.support.binaries import binary
from tests.support.samples import config_map

DEVFILE = 'k8s_yaml(kustomize("app"))'
PLAIN = {
    "Devfile.py": DEVFILE,
    "app/kustomization.yaml": "resources: [conf/deep/a.yaml]",
    "app/conf/deep/a.yaml": config_map("a", "TAG"),
}


@pytest.fixture
def load(project, monkeypatch):
    """Runs the Devfile in this process, each time in the same session."""
    for name in ("PATH", "HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"):
        monkeypatch.setitem(os.environ, name, project.env[name])
    session = Session(Settings(project / "Devfile.py", offline=True), lambda event: None)

    def run():
        """The output, or None for a failure."""
        started = Load(session)
        return started.outcome().config and started.sources[0].output().file.text

    return run


def test_kustomizes_own_variables(project):
    project.write(PLAIN)
    assert "managed-by" not in project.render().out
    project.env["KUSTOMIZE_ENABLE_MANAGEDBY_LABEL"] = "on"
    assert "managed-by" in project.render().out


def test_the_environment_of_a_script_on_path(project):
    project.write(PLAIN)
    project.script("kustomize", f'"{binary("kustomize")}" "$@" | sed "s/TAG/$TAG/"')
    for tag in ("one", "two"):
        project.env["TAG"] = tag
        assert project.render().objects[0]["data"] == {"a": tag}


def test_a_script_that_the_devfile_names_may_read_anything(project, load):
    script = f'#!/bin/sh\n"{binary("kustomize")}" "$@" | sed "s/TAG/$(cat {project.root}/tag)/"'
    project.write(PLAIN | {"Devfile.py": 'k8s_yaml(kustomize("app", "./wrap"))', "wrap": script})
    (project / "wrap").chmod(0o755)
    for tag in ("one", "two"):
        project.write({"tag": tag})
        assert f"a: {tag}" in load().replace('"', "")


def test_a_plugin_runs_again_in_each_load(project, load):
    function = 'config.kubernetes.io/function: "exec: {path: ./generate}"'
    flags = ["--enable-alpha-plugins", "--enable-exec"]
    project.write(
        {
            "Devfile.py": f'k8s_yaml(kustomize("app", flags={flags}))',
            "app/kustomization.yaml": "generators: [plugin.yaml]",
            "app/plugin.yaml": config_map("plugin", extra=f"  annotations:\n    {function}\n"),
            "app/generate": f"#!/bin/sh\ncat > /dev/null; cat {project / 'outside.yaml'}\n",
        }
    )
    (project / "app/generate").chmod(0o755)
    for name in ("first", "second"):
        project.write({"outside.yaml": config_map(name)})
        assert name in load()


def test_the_helm_that_inflates_a_chart(project, load):
    project.use("kustomize", "helm-3.19.0")
    project.write(
        {
            "Devfile.py": 'k8s_yaml(kustomize("app", flags=["--enable-helm"]))',
            "app/kustomization.yaml": "helmCharts: [{name: web, releaseName: r}]",
            "app/charts/web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
            "app/charts/web/values.yaml": "{}",
            "app/charts/web/templates/a.yaml": config_map(
                "a", "{{ .Capabilities.HelmVersion.Version }}"
            ),
        }
    )
    first = load()
    project.use("kustomize", "helm-4.2.0")
    assert first
    assert load() not in (first, None)


def test_kubectls_preferences(project):
    project.use("kubectl")
    project.write(PLAIN | {"app/kustomization.yaml": "resources: [../a.yaml]"})
    project.write({"a.yaml": config_map("outside")})
    kuberc = project.base / "home/.kube/kuberc"
    kuberc.parent.mkdir()
    kuberc.write_text(
        "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\ndefaults:\n"
        "- {command: kustomize, options: [{name: load-restrictor, default: LoadRestrictionsNone}]}"
    )
    assert project.render().names == ["outside"]
    kuberc.unlink()
    assert project.render().code == 1


@pytest.mark.parametrize("folder", ["app/conf", "app/conf/deep"])
def test_a_folder_that_is_moved_out_and_linked_back(project, folder):
    project.write(PLAIN)
    assert project.render().code == 0
    (project / folder).rename(project / "shared")
    (project / folder).symlink_to(project / "shared")
    assert project.render().code == project.build("app").code == 1


@pytest.mark.parametrize(
    ("entry", "name"),
    [
        ("resources: [a.yaml]\npatches: [{path: '%s'}]", "{env: dev}.yaml"),
        ("resources: [a.yaml]\npatchesStrategicMerge: ['%s']", "{env}.yaml"),
        ("resources: ['%s']", "github.com/org/repo/a.yaml"),
    ],
)
def test_a_file_whose_name_looks_like_something_else(project, entry, name):
    project.write({"app/kustomization.yaml": entry % name, "app/a.yaml": config_map("a")})
    for value in ("first", "second"):
        project.write({f"app/{name}": config_map("a", value)})
        assert project.render(DEVFILE).objects[0]["data"] == {"a": value}


def test_a_folder_that_is_moved_and_linked_back_is_noticed_within_a_run(project, load):
    project.write(PLAIN)
    assert load()
    (project / "app/conf").rename(project / "shared")
    (project / "app/conf").symlink_to(project / "shared")
    assert load() is None


def test_a_dependency_of_an_inflated_chart_is_packed_again(project):
    project.use("kustomize", "helm")
    dependency = "dependencies: [{name: sub, version: 1.0.0, repository: 'file://../../../sub'}]"
    project.write(
        {
            "Devfile.py": """
                local("helm dependency update app/charts/web", quiet=True)
                k8s_yaml(kustomize("app", flags=["--enable-helm"]))
            """,
            "app/kustomization.yaml": "helmCharts: [{name: web, releaseName: r}]",
            "app/charts/web/Chart.yaml": f"apiVersion: v2\nname: web\nversion: 1.0.0\n{dependency}",
            "app/charts/web/values.yaml": "{}",
            "sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0\n",
            "sub/templates/a.yaml": config_map("before"),
        }
    )
    loop = project.up()
    loop.until_rendered("before")
    project.edit("sub/templates/a.yaml", "before", "after")
    loop.until_rendered("after")
