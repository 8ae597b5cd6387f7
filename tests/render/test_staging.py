import json

from tests.support.samples import config_map


def test_preprocess_runs_on_a_private_copy(app):
    before = (app / "app/web.yaml").read_bytes()
    (body,) = app.render(
        """
        k8s_yaml(kustomize("app", preprocess=[lambda path, text: text.replace("web:1", path.name)]))
        """
    ).objects
    assert body["spec"]["template"]["spec"]["containers"][0]["image"] == "web.yaml"
    assert (app / "app/web.yaml").read_bytes() == before
    assert not list((app.base / "tmp").iterdir())


def test_each_call_in_a_loop_sees_its_own_variables(app):
    devfile = """
        for name in ["a", "b"]:
            k8s_yaml(kustomize("app", preprocess=[lambda _, text: text.replace(": web", ": " + name)]))
    """
    assert app.render(devfile).names == ["a", "b"]


def test_errors_point_at_the_users_line(app):
    app.edit("app/web.yaml", "replicas: 1", "replicas: 1\n  replicas: 2")
    result = app.render('kustomize("app", preprocess=[lambda _, text: "# one\\n# two\\n" + text])')
    assert "┌─ app/web.yaml:7:3" in result.err
    assert "devloop-stage" not in result.err


def test_an_exception_in_a_preprocess_function_shows_the_users_frames(app):
    result = app.render(
        'def step(path, text):\n    return 1 / 0\nkustomize("app", preprocess=[step])'
    )
    assert result.codes == ["devfile-error"]
    assert "Devfile.py:2:" in result.err


def test_links_and_absolute_paths_mean_in_the_copy_what_they_mean_here(project):
    project.write(
        {
            "app/kustomization.yaml": f"resources: [link.yaml, base, {project.root}/app/b.yaml]",
            "app/inner/a.yaml": config_map("a"),
            "app/b.yaml": config_map("b"),
            "real/kustomization.yaml": "resources: [c.yaml]",
            "real/c.yaml": config_map("c"),
        }
    )
    (project / "app/link.yaml").symlink_to("inner/a.yaml")
    (project / "app/base").symlink_to(project / "real")
    devfile = 'k8s_yaml(kustomize("app", preprocess=[lambda _, text: text + "\\n"]))'
    assert project.render(devfile).objects == project.build("app").objects
    (project / "app/link.yaml").unlink()
    (project / "app/link.yaml").symlink_to("../real/c.yaml")
    assert project.render().codes == ["file-outside-root"]


def test_a_chart_is_whole_in_the_copy_and_watched_through_links(project):
    project.use("kustomize", "helm")
    project.write(
        {
            "Devfile.py": 'k8s_yaml(kustomize("app", flags=["--enable-helm"], preprocess=[lambda _, t: t + "\\n"]))',
            ".tiltignore": "**/*.conf",
            "app/kustomization.yaml": "helmCharts: [{name: web}]",
            "app/charts/web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0",
            "app/charts/web/values.yaml": "{}",
            "app/charts/web/a.conf": "from-file",
            "templates/map.yaml": config_map("one", "{{ .Files.Get `a.conf` }}"),
        }
    )
    (project / "app/charts/web/templates").symlink_to("../../../templates")
    loop = project.up()
    loop.until_rendered("from-file")
    project.edit("templates/map.yaml", "one", "two")
    loop.until_rendered("name: two")


def test_a_plugin_in_the_copy_reaches_any_file(project):
    function = "{config.kubernetes.io/function: 'exec: {path: ./plugin.sh}'}"
    project.write(
        {
            "app/kustomization.yaml": "generators: [plugin.yaml]",
            "app/plugin.yaml": f"apiVersion: a/v1\nkind: A\nmetadata: {{name: a, annotations: {function}}}",
            "app/plugin.sh": "#!/bin/sh\ncat ../outside.txt",
            "outside.txt": config_map("far"),
        }
    )
    (project / "app/plugin.sh").chmod(0o755)
    options = (
        'flags=["--enable-alpha-plugins", "--enable-exec"], preprocess=[lambda _, t: t + "\\n"]'
    )
    assert project.render(f'k8s_yaml(kustomize("app", {options}))').names == ["far"]
    assert (project / "outside.txt").exists()


def test_inline_anchors_are_expanded_and_generator_data_is_not(project):
    anchored = config_map("a", extra="  labels: &l {a: b}\n  annotations: *l\n")
    patch = config_map("b", extra="  labels: &l {c: d}\n  annotations:\n    <<: *l\n")
    kustomization = {
        "resources": ["a.yaml", "b.yaml"],
        "patches": [{"patch": patch}],
        "configMapGenerator": [{"name": "copy", "files": ["a.yaml"]}],
    }
    project.write(
        {
            "kustomization.yaml": json.dumps(kustomization),
            "a.yaml": anchored,
            "b.yaml": config_map("b"),
        }
    )
    project.use("kubectl-1.22.4")
    assert project.render('k8s_yaml(kustomize("."))').objects == project.build(".").objects
