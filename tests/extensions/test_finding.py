import re
from pathlib import Path

import pytest

HELLO = 'load("ext://hello", "WHO")\nprint(WHO)\n'


@pytest.fixture
def public(project):
    """A local stand-in for Tilt's public repository. Returns a function that commits files."""
    folder = project.base / "public"
    folder.mkdir()
    project.env["DEVLOOP_EXTENSIONS_REPO"] = f"file://{folder}"

    def commit(files):
        project.write({f"../public/{name}": text for name, text in files.items()})
        git = "git -c user.name=a -c user.email=a@example.com"
        script = f"git init -q -b main && git add . && {git} commit -qm change"
        assert project.call("sh", "-c", script, cwd=folder).code == 0
        return folder

    commit(
        {
            "hello/Tiltfile": 'load("../lib.star", "NAME")\nWHO = NAME + str(read_file("end.txt"))',
            "hello/end.txt": "!",
            "lib.star": 'NAME = "public"',
            "namespace/Tiltfile": "namespace_extra = 1",
        }
    )
    return commit


def test_the_public_repository_is_cloned_once_and_not_offline(project, public, golden):
    golden("load-failed.offline", project.render(HELLO).err)
    project.online()
    first = project.render()
    assert "public!" in first.err
    golden("extension-cloned", first.err)
    public({"lib.star": 'NAME = "newer"'})
    assert project.render().err == project.render(None, "--offline").err == "public!\n"


def test_an_extension_newer_than_the_clone_is_fetched(project, public, golden):
    project.online()
    golden("load-failed.unknown", project.render('load("ext://namespce", "a")').err)
    public({"later/Tiltfile": "print('ran')"})
    assert "ran\n" in project.render('include("ext://later")').err


def test_ours_come_before_the_public_ones_and_after_a_declared_default(project, public, golden):
    project.online()
    devfile = 'load("ext://namespace", "namespace_extra")'
    golden("bad-argument.bundled", project.render(devfile).err)
    declared = f'v1alpha1.extension_repo("default", url="file://{project.base}/public")\n'
    result = project.render(declared + devfile + '\nload("ext://dotenv", "dotenv")')
    assert (result.code, result.err) == (0, "")


def test_declared_names_hosts_and_refs(project, public):
    project.online()
    folder = public({"tools/greet/Tiltfile": 'WHO = "committed"'})
    (folder / "tools/greet/Tiltfile").write_text('WHO = "edited"')
    result = project.render(
        f"""
        v1alpha1.extension_repo("pinned", url="file://{folder}", ref="main")
        v1alpha1.extension("hi", repo_name="pinned", repo_path="tools/greet")
        v1alpha1.extension_repo("live", url="file://{folder}", load_host="us", git_subpath="tools")
        print(load_dynamic("ext://hi")["WHO"], load_dynamic("ext://us/greet")["WHO"])
        """
    )
    assert "committed edited\n" in result.err
    assert result.codes == ["extension-cloned"]


def test_a_repository_that_cannot_be_cloned(project):
    project.online()
    project.env["DEVLOOP_EXTENSIONS_REPO"] = f"file://{project.base}/absent"
    result = project.render(HELLO)
    assert result.codes == ["load-failed"]
    assert "cannot clone" in result.err


def test_bundled_extensions_use_only_the_public_api():
    sources = [
        path.read_text() for path in (Path(__file__).parents[2] / "extensions").rglob("*.py")
    ]
    imported = re.findall(r"(?m)^\s*(?:from|import) (devloop[\w.]*)", "\n".join(sources))
    assert set(imported) == {"devloop", "devloop.sdk"}
