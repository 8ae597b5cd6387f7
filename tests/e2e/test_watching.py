import os
import shutil
import signal
import sys
import time

import psutil
import pytest

from tests.support.project import eventually
from tests.support.samples import DEPLOYMENT, config_map
from tests.support.servers import commit, git


def with_image(tag):
    return DEPLOYMENT.replace("web:1", f"web:{tag}")


def in_place(path, text):
    path.write_text(text)


def rename_over(path, text):
    path.with_name("temporary").write_text(text)
    path.with_name("temporary").replace(path)


def rename_away(path, text):
    path.replace(path.parents[2] / "backup")
    time.sleep(0.02)
    path.write_text(text)


def replace_folder(path, text):
    new = shutil.copytree(path.parent, path.parents[2] / "new")
    (new / path.name).write_text(text)
    shutil.rmtree(path.parent)
    new.rename(path.parent)


@pytest.fixture
def loop(app):
    loop = app.up("--no-apply")
    loop.next("rendered")
    return loop


@pytest.mark.parametrize("save", [in_place, rename_over, rename_away, replace_folder])
def test_ways_to_save(app, loop, save):
    for tag in ("v2", "v3", "v4"):
        save(app / "app/web.yaml", with_image(tag))
        loop.next("rendered", f"web:{tag}")
    assert not loop.seen("render-failed")


@pytest.mark.parametrize("save", [in_place, rename_over, rename_away])
def test_a_save_that_changes_nothing_does_nothing(app, loop, save):
    before = len(loop.events)
    save(app / "app/web.yaml", DEPLOYMENT)
    (app / "app/unrelated.yaml").touch()
    assert loop.stays_quiet()
    assert len(loop.events) == before


def test_a_burst_ends_at_the_last_save(app, loop):
    for tag in range(200):
        in_place(app / "app/web.yaml", with_image(f"v{tag}"))
        time.sleep(0.001)
    loop.until_rendered("web:v199")


def test_a_branch_switch(app, loop):
    commit(app.root)
    git(app.root, "switch", "--create", "other")
    git(app.root, "rm", "-r", "app")
    commit(
        app.root, {"app/kustomization.yaml": "resources: [b.yaml]", "app/b.yaml": config_map("b")}
    )
    for branch, name in [("main", "web"), ("other", "b")] * 2:
        git(app.root, "switch", branch)
        loop.until_rendered(f"name: {name}\n")


def test_a_link_that_is_pointed_elsewhere(project):
    for name in ("a", "b"):
        project.write(
            {
                f"{name}/kustomization.yaml": "resources: [m.yaml]",
                f"{name}/m.yaml": config_map(name),
            }
        )
    project.write({"Devfile.py": 'k8s_yaml(kustomize("current"))'})
    (project / "current").symlink_to("a")
    loop = project.up()
    loop.next("rendered")
    (project / "next").symlink_to("b")
    (project / "next").replace(project / "current")
    loop.until_rendered("name: b")
    project.write({"b/m.yaml": config_map("c")})
    loop.until_rendered("name: c")


def test_a_broken_first_render_recovers_when_the_missing_file_appears(app):
    app.write({"app/kustomization.yaml": "resources: [deep/er/a.yaml]"})
    loop = app.up()
    loop.next("render-failed", has_last_good=False)
    app.write({"app/deep/er/a.yaml": config_map("a")})
    loop.next("resolved", code="file-missing")
    loop.until_rendered("name: a")


def test_a_failure_keeps_the_last_good_render(app, loop):
    app.write({"app/web.yaml": "a: [\n"})
    loop.next("render-failed", has_last_good=True)
    assert "web:1" in loop.output.read_text()
    app.write({"app/web.yaml": with_image("v2")})
    assert len(loop.next("rendered")["changes"]) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere only a quiet period can tell")
def test_a_half_written_file_is_never_published(app, golden):
    app.write({"app/kustomization.yaml": "configMapGenerator: [{name: a, envs: [a.env]}]"})
    app.write({"app/a.env": "A=1\nB=1\n"})
    loop = app.up()
    loop.next("rendered")
    with (app / "app/a.env").open("w") as file:
        file.write("A=2\n")
        file.flush()
        busy = loop.next("diagnostic", code="file-busy")
        file.write("B=2\n")
    loop.next("rendered")
    assert len(loop.seen("rendered")) == 2
    assert 'B: "2"' in loop.output.read_text()
    golden("file-busy", busy)


def test_an_outdated_render_is_cancelled(app):
    app.wrap_kustomize("grep -q slow app/web.yaml && sleep 600")
    app.write({"app/web.yaml": with_image("slow")})
    loop = app.up()
    sleeper = eventually(lambda: descendants(loop, "sleep"))[0]
    app.write({"app/web.yaml": with_image("v2")})
    loop.until_rendered("web:v2")
    eventually(lambda: has_ended(sleeper))


def descendants(loop, name=""):
    children = psutil.Process(loop.process.pid).children(recursive=True)
    return [child for child in children if child.is_running() and name in child.name()]


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_leaves_no_child(app, number):
    app.wrap_kustomize("sleep 600")
    app.write({"Devfile.py": 'local("sleep 600 >/dev/null 2>&1 &")\nkustomize("app")'})
    loop = app.up()
    children = eventually(lambda: descendants(loop, "sleep") and descendants(loop))
    assert loop.stop(number) == (-number if number == signal.SIGKILL else 128 + number)
    eventually(lambda: all(map(has_ended, children)))


def test_a_manifest_reruns_the_devfile_only_if_it_was_read(app):
    app.write({"Devfile.py": 'print("ran")\nk8s_yaml([kustomize("app"), "a.yaml"])', "a.yaml": ""})
    loop = app.up()
    loop.next("rendered")
    app.write({"app/web.yaml": with_image("v2"), "a.yaml": config_map("new")})
    loop.until_rendered("web:v2")
    loop.until_rendered("name: new")
    assert len(loop.seen("log", text="ran")) == 1
    app.write({"Devfile.py": 'print("v3" in str(kustomize("app")))'})
    loop.next("log", text="False")
    app.write({"app/web.yaml": with_image("v3")})
    loop.next("log", text="True")


def test_whatever_the_devfile_reads_reloads_it(project):
    devfile = """
        import os
        from helpers import word
        watch_file("folder")
        print(word, read_file("a", default="-"), open("b").read(), sorted(os.listdir("folder")))
    """
    project.write({"Devfile.py": devfile, "b": "b", "folder/x": ""})
    loop = project.up()
    loop.next("diagnostic", "No module named 'helpers'")
    for files, printed in [
        ({"helpers.py": "word = 1"}, "1 - b ['x']"),
        ({"helpers.py": "word = 2"}, "2 - b ['x']"),
        ({"a": "a"}, "2 a b ['x']"),
        ({"b": "B"}, "2 a B ['x']"),
        ({"folder/y/z": ""}, "2 a B ['x', 'y']"),
    ]:
        project.write(files)
        loop.next("log", text=printed)


@pytest.mark.parametrize("stuck", ["while True: pass", 'local("sleep 600")'])
def test_a_stuck_devfile_gives_way_to_the_next_save(project, stuck):
    project.write({"Devfile.py": f'print("stuck")\n{stuck}'})
    loop = project.up()
    loop.next("log", text="stuck")
    project.write({"Devfile.py": "pass"})
    loop.next("rendered")


def test_what_local_writes_causes_no_endless_loop(app, golden):
    devfile = """
        watch_file("stamp")
        local("date +%N > stamp; echo $$ >> stamp; echo $$ > later; cp app/web.yaml copy.yaml")
        read_file("later")
        k8s_yaml("copy.yaml")
    """
    app.write({"Devfile.py": devfile})
    loop = app.up()
    golden("own-writes", loop.next("diagnostic", code="own-writes"))
    loop.next("rendered")
    assert loop.stays_quiet()
    app.write({"stamp": "by hand"})
    loop.next("rendered")
    assert loop.stays_quiet()


def test_a_save_during_a_slow_command_is_not_lost(project):
    devfile = 'text = read_file("a")\nlocal("echo started; sleep 0.5")\nprint(text)'
    project.write({"Devfile.py": devfile, "a": "old"})
    loop = project.up()
    loop.next("log", text="started")
    project.write({"a": "new"})
    loop.next("log", text="new")


def test_a_plugin_is_watched_and_may_write_beside_itself(project):
    function = "{config.kubernetes.io/function: 'exec: {path: ./plugin.sh}'}"
    flags, metadata = (
        ["--enable-alpha-plugins", "--enable-exec"],
        f"name: a, annotations: {function}",
    )
    project.write(
        {
            "Devfile.py": f'k8s_yaml(kustomize("app", flags={flags}))',
            "app/kustomization.yaml": "generators: [plugin.yaml]",
            "app/plugin.yaml": f"apiVersion: a/v1\nkind: A\nmetadata: {{{metadata}}}",
            "app/plugin.sh": "#!/bin/sh\necho $$ >> runs.log\ncat data.txt",
            "app/data.txt": config_map("one"),
        }
    )
    (project / "app/plugin.sh").chmod(0o755)
    loop = project.up()
    loop.until_rendered("name: one")
    project.write({"app/data.txt": config_map("two")})
    loop.until_rendered("name: two")
    assert loop.stays_quiet()
    assert loop.stop() == 130
    assert not list((project.base / "cache").glob("devloop/renders/*"))


def test_ignored_paths_trigger_nothing(project):
    devfile = 'watch_settings(ignore="src/*.log")\nwatch_file("src")'
    project.write({"Devfile.py": devfile, ".tiltignore": "src/out\n", "src/a": ""})
    loop = project.up()
    loop.next("rendered")
    project.write({"src/a.log": "x", "src/out/b": "x", "src/.a.swp": "x"})
    assert loop.stays_quiet()
    project.write({"src/a": "x"})
    loop.next("rendered")


def test_the_output_file_is_private_and_never_an_input(app, loop, golden):
    assert os.stat(loop.output).st_mode & 0o777 == 0o600
    (app / "link.yaml").symlink_to("app/web.yaml")
    for name in ("link.yaml", "Devfile.py", "app/web.yaml"):
        result = app.render(None, "-o", name)
        assert result.code == 1
    golden("output-refused", result.err)
    assert (app / "app/web.yaml").read_text() == DEPLOYMENT


def test_temporary_files_cause_no_endless_loop(app):
    devfile = """
        import shutil, tempfile
        with tempfile.TemporaryDirectory() as folder:
            k8s_yaml(kustomize(shutil.copytree("app", folder + "/app")))
    """
    app.write({"Devfile.py": devfile})
    loop = app.up()
    loop.until_rendered("web:1")
    assert loop.stays_quiet()
    app.write({"app/web.yaml": with_image("v2")})
    loop.until_rendered("web:v2")
