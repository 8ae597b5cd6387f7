import re

import pytest

from tests.support.samples import DEPLOYMENT, config_map

MISTAKES = {
    "devfile-syntax": 'k8s_yaml(kustomize("app")\n',
    "devfile-error": "def image(name):\n    return nam + ':1'\n\nimage('é'), image('web')\n",
    "devfile-error.builtin": 'k8s_yml("a.yaml")',
    "devfile-error.library": 'import json\njson.loads("{")',
    "devfile-failed": 'fail("set REGISTRY first")',
    "devfile-warning": 'warn("this is slow")',
    "bad-argument": 'kustomize("app",\n          min_verison="5.1")',
    "bad-argument.type": 'kustomize("app", flags="--enable-helm")',
    "bad-argument.text": 'k8s_yaml("kind: A\\n")',
    "command-failed": 'local("echo no such cluster >&2; exit 3", quiet=True)',
    "file-missing.devfile": 'k8s_yaml("app/web.yml")',
    "file-unreadable": 'k8s_yaml("app")',
    "yaml-syntax.blob": 'k8s_yaml(blob("a: b: c"))',
    "duplicate-object.calls": 'k8s_yaml(kustomize("app"))\nk8s_yaml("app/web.yaml")',
    "load-failed": 'include("Devfile.py")',
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes(app, golden, name):
    result = app.render(MISTAKES[name])
    assert result.code == (0 if name == "devfile-warning" else 1)
    assert "devloop/" not in result.err
    golden(name, result.err)


def test_imported_builtins_are_the_ones_in_scope(app):
    devfile = (
        "before = kustomize\nfrom devloop import kustomize, k8s_yaml\nassert before is kustomize"
    )
    assert app.render(devfile + '\nk8s_yaml(kustomize(paths="app"))').names == ["web"]


def test_only_yaml_reaches_stdout(app):
    result = app.render(
        'import os\nprint("[b]hi")\nos.system("echo child")\nk8s_yaml("app/web.yaml")'
    )
    assert result.names == ["web"]
    assert sorted(result.err.splitlines()) == ["[b]hi", "child"]


def test_no_objects_is_not_an_error(project):
    assert project.render("").objects == []


def test_duplicates_can_be_allowed(app):
    assert app.render('k8s_yaml(["app/web.yaml"] * 2, allow_duplicates=True)').names == ["web"] * 2


def test_local(project):
    project.write({"sub/a": ""})
    result = project.render(
        """
        print(repr(str(local("cat; ls; echo $A", dir="sub", env={"A": "b"}, stdin="in ", quiet=True))))
        local(["echo", "$HOME; *"], echo_off=True)
        """
    )
    assert "'in a\\nb\\n'" in result.err
    assert result.err.endswith("local │ $HOME; *\n")


@pytest.mark.parametrize("overwrite", ['local("echo > app/web.yaml")', 'open("app/web.yaml", "w")'])
def test_a_call_sees_the_files_as_they_were_when_it_was_made(app, overwrite):
    app.wrap_kustomize("sleep 0.3")
    assert app.render(f'k8s_yaml(kustomize("app"))\n{overwrite}').names == ["web"]


def test_calls_run_side_by_side(app):
    # Each build goes on only once the other has begun.
    app.wrap_kustomize(
        "touch $(basename $2).started; until [ -e app.started -a -e b.started ]; do sleep 0.05; done"
    )
    app.write({"b/kustomization.yaml": "resources: [b.yaml]", "b/b.yaml": config_map("b")})
    assert app.render('k8s_yaml(kustomize("app"))\nk8s_yaml(kustomize("b"))').names == ["web", "b"]


def test_a_devfile_elsewhere_with_an_odd_path(project):
    project.write({"my app/ü/Devfile.py": 'k8s_yaml("a b.yaml")', "my app/ü/a b.yaml": DEPLOYMENT})
    assert project.run("-f", "my app/ü/Devfile.py", "render", "-o", "out.yaml").code == 0
    assert "name: web" in (project / "out.yaml").read_text()


def test_without_a_devfile(project, golden):
    golden("no-devfile", project.run("up").err)


@pytest.mark.parametrize(
    "body", ["kind: Secret\nstringData:\n  a: %s", "data:\n  a: %s\nkind: Secret"]
)
def test_a_secret_that_local_prints_is_not_echoed(project, body):
    project.write({"s.yaml": "apiVersion: v1\nmetadata: {name: s}\n" + body % "c2VjcmV0"})
    result = project.render('k8s_yaml(local("cat s.yaml; sleep 0.2"))')
    assert result.names == ["s"]
    assert "c2VjcmV0" not in result.err


def test_two_definitions_in_one_file_are_both_named(project):
    project.write({"a.yaml": f"{config_map('a')}---\n{config_map('a')}"})
    assert re.findall(r"a\.yaml:(\d+)", project.render('k8s_yaml("a.yaml")').err) == ["11", "4"]
