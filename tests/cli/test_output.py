"""Where `-o` and stdout lead, and what happens when they cannot be written."""

import os
import socket

import pytest

from tests.support.project import DEVLOOP

needs_dev_full = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


def shell(project, script):
    return project.call("sh", "-c", script.replace("devloop", '"$@"'), "sh", *DEVLOOP)


@pytest.mark.parametrize(
    ("name", "number"),
    [("/dev/stdout", 1), ("/dev/fd/1", 1), ("link", 1), ("/dev/stderr", 2), ("/dev/fd/7", 7)],
)
def test_a_descriptor_is_added_to(app, name, number):
    app.write({"out": "before\n", "log": "history\n"})
    (app / "link").symlink_to("/dev/stdout")
    script = f"{{ devloop render -o {name}; echo after >&{number}; }} 2>>log {number}>>out"
    assert shell(app, script).code == 0
    assert (app / "out").read_text() == f"before\n{app.render().out}after\n"
    assert (app / "log").read_text() == "history\n"


@pytest.mark.parametrize("number", [3, 4, 9])
def test_a_descriptor_that_was_not_passed_is_refused(app, number):
    result = app.render(None, "-o", f"/dev/fd/{number}")
    assert (result.code, result.out, result.codes) == (1, "", ["output-refused"])


def test_a_pipe_stays_a_pipe(app):
    os.mkfifo(app / "pipe")
    assert shell(app, "devloop render -o pipe & cat pipe; wait").names == ["web"]
    assert (app / "pipe").is_fifo()


def test_the_loop_does_not_wait_for_a_pipes_reader(app):
    os.mkfifo(app / "pipe")
    found = app.up("--no-apply", "-o", "pipe").next("diagnostic", code="output-refused")
    assert found["message"] == "nothing reads from the pipe pipe"


def test_a_link_stays_a_link(app):
    app.write({"real/out.yaml": "earlier"})
    (app / "link").symlink_to("real/out.yaml")
    assert app.render(None, "-o", "link").code == 0
    assert (app / "link").is_symlink()
    assert (app / "real/out.yaml").read_text() == app.render().out


@pytest.mark.parametrize("name", ["ring", "socket", "app", "file/", "new/", "file/inside"])
def test_what_is_not_a_file_is_not_replaced(app, monkeypatch, name):
    app.write({"file": "mine"})
    (app / "ring").symlink_to("ring")
    monkeypatch.chdir(app.root)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("socket")
    before = {entry.name: entry.inode() for entry in os.scandir(app.root)}
    result = app.render(None, "-o", name)
    assert (result.code, result.codes) == (1, ["output-refused"])
    assert {entry.name: entry.inode() for entry in os.scandir(app.root)} == before


@needs_dev_full
@pytest.mark.parametrize(
    "command", ["render", "render -o /dev/stdout", "completion bash", "explain usage"]
)
def test_a_full_disk_on_stdout(app, command):
    result = shell(app, f"devloop {command} >/dev/full")
    assert (result.code, result.codes) == (1, ["output-refused"])
    assert "No space left" in result.err
