from pathlib import Path

from tests.support.samples import config_map

SHOP = Path(__file__).parents[2] / "examples/shop"


def test_the_development_overlay_is_used_and_the_others_are_comments(project):
    project.copy(SHOP)
    project.write(
        {
            "overlays/a-prod/kustomization.yaml": "resources: [../../base]\nlabels: []",
            "overlays/local/kustomization.yaml": "resources: [../../base]",
            "overlays/remote/kustomization.yaml": "resources: [file:///absent.git]",
            "db/dev/kustomization.yaml": "resources: [a.yaml]",
            "db/dev/a.yaml": config_map("db"),
        }
    )
    assert project.run("init").code == 0
    lines = [line for line in (project / "Devfile.py").read_text().splitlines() if "k8s" in line]
    assert lines == [
        'k8s_yaml(kustomize("db/dev"))',
        'k8s_yaml(kustomize("overlays/dev", min_version="3.7"))',
        '# k8s_yaml(kustomize("overlays/local", min_version="2.1"))',
        '# k8s_yaml(kustomize("overlays/remote"))',
        '# k8s_yaml(kustomize("overlays/a-prod", min_version="4.1"))',
    ]
    result = project.render()
    assert result.names == ["db", *project.build("overlays/dev").names]
    assert result.codes == []


def test_it_never_overwrites(app, golden):
    before = (app / "Devfile.py").read_text()
    golden("init-refused", app.run("init").err)
    assert (app / "Devfile.py").read_text() == before


def test_it_never_shadows_a_tiltfile(app):
    (app / "Devfile.py").rename(app / "Tiltfile")
    for arguments in ([], ["-f", "."], ["-f", "Devfile.py"]):
        result = app.run("init", *arguments)
        assert (result.code, result.codes) == (1, ["init-refused"])
        assert not (app / "Devfile.py").exists()
    assert "devloop up -f other.py" in app.run("init", "-f", "other.py").out


def test_without_a_kustomization(project):
    assert project.run("init").codes == ["init-refused"]
    assert not (project / "Devfile.py").exists()
