import shlex
import threading

import pytest

from tests.support.binaries import binary
from tests.support.project import DEVLOOP
from tests.support.samples import config_map


def test_a_save_shows_its_diff_above_the_status_line(app, terminal):
    screen = terminal("up", "--no-apply")
    screen.wait_for("watching 3 files")
    app.edit("app/web.yaml", "replicas: 1", "replicas: 3")
    screen.wait_for("~ Deployment web  spec.replicas 1 → 3")
    app.edit("app/web.yaml", "replicas: 3", "replicas: [")
    screen.wait_for("waiting for a fix · 1 error")
    assert screen.text.count("q quit") == 1
    screen.press("?")
    screen.wait_for("show the last diff in full")
    screen.press("q")
    screen.wait_for("exit=0")


def test_a_long_diff_folds_and_markup_stays_text(app, terminal):
    screen = terminal("up", "--no-apply")
    screen.wait_for("watching")
    maps = [config_map(f"c{number}") for number in range(40)]
    app.write({"app/web.yaml": "---\n".join([*maps, config_map("z", "x")])})
    screen.wait_for("more lines; press d")
    assert "ConfigMap z" not in screen.text
    screen.press("d")
    screen.wait_for("+ ConfigMap z")
    app.edit("app/web.yaml", '"x"', '"[bold red]a[/]\\e[2J"')
    screen.wait_for("[bold red]a[/]\\u001b[2J")


@pytest.mark.parametrize(("key", "code"), [("C-c", 130), ("q", 0)])
def test_the_terminal_is_left_sane(app, terminal, key, code):
    screen = terminal("up")
    screen.wait_for("q quit")
    screen.press(key)
    screen.wait_for(f"exit={code}")
    screen.press("stty -a | grep -o -- '-*icanon' | sed s/^/mode:/", "Enter")
    screen.wait_for("mode:icanon")


def test_logs_can_be_filtered_to_one_resource(project, terminal):
    serve = "until [ -e go ]; do sleep 0.05; done; echo {}-$((6*7)); sleep 600"
    devfile = f'for n in ["one", "two"]: local_resource(n, serve_cmd="{serve}".format(n))'
    project.write({"Devfile.py": devfile})
    screen = terminal("up")
    screen.wait_for("serving")
    screen.press("j", "l")
    screen.wait_for("only logs of one")
    project.write({"go": ""})
    screen.wait_for("one │ one-42")
    assert "two-42" not in screen.text
    screen.press("l", "j", "l")
    screen.wait_for("two │ two-42")


def test_a_download_shows_a_progress_bar(app, site, terminal):
    app.use()
    app.online()
    app.env["DEVLOOP_KUSTOMIZE_MIRROR"] = site.url
    release = site.publish_kustomize("5.8.1", binary("kustomize"))
    whole, seen = site.files[release], threading.Event()

    def slowly(response):
        response.begin(len(whole))
        response.wfile.write(whole[:3_000_000])
        seen.wait(30)
        response.wfile.write(whole[3_000_000:])

    site.files[release] = slowly
    screen = terminal("render")
    screen.wait_for("3.0 MB")
    assert "fetching kustomize 5.8.1  ━" in screen.text
    seen.set()
    screen.wait_for("exit=0")
    assert "3.0 MB" not in screen.text


def test_a_key_fetches_remote_bases_again(project, site, terminal):
    project.online()
    site.files["/a.yaml"] = config_map("a", "old").encode()
    kustomization = f"resources:\n  - {site.url}/a.yaml"
    project.write({"Devfile.py": 'k8s_yaml(kustomize("."))', "kustomization.yaml": kustomization})
    screen = terminal("up", "--no-apply")
    screen.wait_for("rendered 1 object")
    site.files["/a.yaml"] = config_map("a", "new").encode()
    screen.press("r")
    screen.wait_for("data.a old → new")


def test_a_slow_reader_gets_all_of_the_output(project):
    project.write({"Devfile.py": 'for n in range(1500): print("x" * 99)'})
    slowly = f"{shlex.join(DEVLOOP)} ci | (sleep 4; grep -c xxx)"
    assert project.call("sh", "-c", slowly).out == "1500\n"
