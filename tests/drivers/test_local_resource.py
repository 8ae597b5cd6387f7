import sys
import time

import psutil
import pytest

from tests.support.api_server import free_port
from tests.support.project import eventually


def is_gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_cmd_runs_again_when_its_deps_change(project):
    devfile = 'local_resource("build", "cat src/a", deps=["src"], ignore=["src/*.o"])'
    project.write({"Devfile.py": devfile, "src/a": "one"})
    loop = project.up()
    loop.next("log", source="build", text="one")
    loop.next("resource-status", state="ready")
    project.write({"src/a.o": "x", "Devfile.py": devfile + "\n# a comment"})
    loop.next("rendered")
    project.write({"src/a": "two"})
    loop.next("log", text="two")
    assert len(loop.seen("log", text="one")) == 1


def test_a_cmd_that_writes_into_its_deps_comes_to_rest(project):
    project.write(
        {"Devfile.py": 'local_resource("b", "echo $$ > src/out", deps="src")', "src/a": ""}
    )
    loop = project.up()
    loop.next("resource-status", state="ready")
    assert loop.seen("diagnostic", "each run of b changes src/out", code="own-writes")
    runs = len(loop.seen("log"))
    assert loop.stays_quiet()
    assert len(loop.seen("log")) == runs


def test_a_servers_whole_group_ends_on_restart_and_on_exit(project):
    serve = "trap '' TERM; sleep 600 & echo pid $!; wait"
    project.write({"Devfile.py": f'local_resource("s", serve_cmd="{serve}", deps="a")', "a": "1"})
    loop = project.up()
    first = int(loop.next("log", '"pid ')["text"].split()[1])
    project.write({"a": "2"})
    second = int(loop.next("log", '"pid ')["text"].split()[1])
    eventually(lambda: is_gone(first))
    loop.stop()
    eventually(lambda: is_gone(second))


def test_probes_and_ordering(project):
    port = free_port()
    devfile = f"""
        serve = "sleep 0.5; exec {sys.executable} -m http.server --bind 127.0.0.1 {port}"
        check = probe(http_get=http_get_action({port}, host="127.0.0.1", path="/Devfile.py"))
        local_resource("server", serve_cmd=serve, readiness_probe=check)
        local_resource("port", serve_cmd="sleep 600", readiness_probe=probe(tcp_socket=tcp_socket_action({port})))
        local_resource("file", serve_cmd="sleep 600", readiness_probe=probe(exec=exec_action(["test", "-e", "got"])))
        fetch = "import urllib.request as r; r.urlretrieve('http://127.0.0.1:{port}/', 'got')"
        local_resource("client", ["{sys.executable}", "-c", fetch], resource_deps=["server"])
    """
    project.write({"Devfile.py": devfile})
    assert project.run("ci").code == 0
    assert (project / "got").exists()


def test_commands_run_one_at_a_time_unless_allowed(project):
    project.write(
        {"Devfile.py": 'for n in "abc": local_resource(n, "mkdir lock && sleep 0.1 && rmdir lock")'}
    )
    assert project.run("ci").code == 0
    meet = "touch {}; until [ -e a -a -e b ]; do sleep 0.02; done"
    project.write(
        {"Devfile.py": f'for n in "ab": local_resource(n, "{meet}".format(n), allow_parallel=True)'}
    )
    assert project.run("ci").code == 0


def test_a_failure_fails_ci_and_secret_values_are_masked(project, golden):
    devfile = """
        kustomize("app")
        local_resource("check", "cat app/word; echo; base64 app/word; exit 3")
    """
    generator = "secretGenerator: [{name: s, files: [word]}]"
    project.write(
        {"Devfile.py": devfile, "app/kustomization.yaml": generator, "app/word": "s3cr3t-marker"}
    )
    result = project.run("ci")
    assert result.code == 1
    assert result.out.count("check │ [hidden]") == 2
    golden("command-failed.resource", result.out)


def test_a_flood_loses_no_line_and_stalls_no_render(app):
    app.write(
        {
            "Devfile.py": 'k8s_yaml(kustomize("app"))\nlocal_resource("f", serve_cmd="seq 1000000000")'
        }
    )
    loop = app.up()
    loop.next("log", text="1000")
    app.edit("app/web.yaml", "replicas: 1", "replicas: 3")
    loop.next("rendered", "spec.replicas")
    numbers = [event["text"] for event in loop.seen("log")][1:]
    assert numbers == [str(number) for number in range(1, len(numbers) + 1)]


def test_saves_during_run_after_run_all_arrive(project):
    devfile = 'local_resource("copy", "cp a out; echo began; sleep 0.4", deps=["a"])'
    project.write({"Devfile.py": devfile, "a": "0"})
    loop = project.up()
    for number in range(1, 5):
        loop.next("log", text="began")
        project.write({"a": str(number)})
    loop.next("resource-status", state="ready")
    assert (project / "out").read_text() == "4"
    assert not loop.seen("diagnostic")


def test_a_file_is_watched_once_it_is_no_longer_ignored(project):
    call = 'local_resource("b", "cat src/a", deps=["src"]%s)'
    project.write({"Devfile.py": call % ', ignore=["src/a"]', "src/a": "one"})
    loop = project.up()
    loop.next("resource-status", state="ready")
    project.write({"Devfile.py": call % ""})
    loop.next("rendered")
    assert loop.stays_quiet(0.3)
    project.write({"src/a": "two"})
    loop.next("log", text="two")


def test_a_server_that_exits_during_the_rebuild_is_started_again(project):
    serve = "echo serving; while [ -e alive ]; do sleep 0.02; done"
    devfile = (
        f'local_resource("s", "rm -f alive; sleep 0.3; touch alive", ["a"], serve_cmd="{serve}")'
    )
    project.write({"Devfile.py": devfile, "a": "1"})
    loop = project.up()
    loop.next("resource-status", state="ready")
    project.write({"a": "2"})
    loop.next("log", text="serving")
    loop.next("resource-status", state="ready")


def test_ci_does_not_wait_for_what_only_starts_by_hand(project):
    devfile = 'for n in "ab": local_resource(n, "true", auto_init=False)\n'
    project.write({"Devfile.py": devfile + 'local_resource("c", "true", resource_deps=["a", "b"])'})
    assert "c waits for a resource that starts only by hand" in project.run("ci").err


def test_the_timeout_of_ci_covers_the_load(project):
    project.write({"Devfile.py": 'ci_settings(timeout="1s")\nlocal("sleep 600")'})
    assert "has not been rendered after 1 s" in project.run("ci").err


def test_down_needs_no_cluster_for_local_resources(project):
    project.write({"Devfile.py": 'local_resource("a", "touch ran")'})
    result = project.run("down")
    assert (result.code, result.codes, (project / "ran").exists()) == (0, [], False)


def test_a_change_that_comes_with_a_reload_is_not_lost(project):
    devfile = 'local_resource("b", "cat src/*", deps=["src"])'
    project.write({"Devfile.py": devfile, "src/a": "one\n", "src/extra": ""})
    loop = project.up()
    loop.next("resource-status", state="ready")
    assert loop.stays_quiet(0.3)
    # As in a branch switch. The deletion keeps the other change waiting past the reload.
    with (project / "src/log").open("w"):
        (project / "src/extra").unlink()
        project.write({"src/a": "two\n", "Devfile.py": devfile + " # edited"})
        loop.next("log", text="two")


@pytest.mark.parametrize(
    "devfile",
    [
        'local_resource("b", "rm -f src/*.js; touch src/main.$$.js", deps="src")',
        'local_resource("b", serve_cmd="sleep 0.1; echo $$ > src/pid; sleep 600", deps="src")',
        'for n in "ab": local_resource(n, "echo $$ > src/" + n, deps="src")',
    ],
)
def test_other_ways_to_write_ones_deps_come_to_rest(project, devfile):
    project.write({"Devfile.py": devfile, "src/source": ""})
    loop = project.up()
    loop.next("diagnostic", code="own-writes")

    def is_at_rest():
        runs = len(loop.seen("log"))
        return loop.stays_quiet() and len(loop.seen("log")) == runs

    eventually(is_at_rest)
    runs = len(loop.seen("log"))
    project.write({"src/source": "saved"})
    eventually(lambda: len(loop.seen("log")) > runs)


def test_a_chain_of_commands_is_never_taken_for_a_circle(project):
    devfile = """
        local_resource("generate", "cp a src/generated", deps="a")
        local_resource("build", "cat src/generated", deps="src", resource_deps=["generate"])
    """
    project.write({"Devfile.py": devfile, "a": "0", "src/source": ""})
    loop = project.up()
    for number in range(1, 13):
        loop.next("log", text=str(number - 1))
        time.sleep(0.3)
        project.write({"a": str(number)})
    loop.next("log", text="12")
    assert not loop.seen("diagnostic")


def test_a_hung_command_is_named_and_gives_way_to_its_fix(project):
    project.write({"Devfile.py": 'local_resource("a", "sleep 600")'})
    loop = project.up()
    loop.next("log", text="$ sleep 600")
    project.write({"Devfile.py": 'local_resource("a", "echo fixed")'})
    loop.next("log", "still running")
    loop.next("log", text="fixed")


def test_a_server_follows_its_environment_and_its_new_name(project):
    serve = (
        "mkdir port || exit; trap 'sleep 0.3; rmdir port; exit' TERM; printenv V; sleep 600 & wait"
    )
    devfile = (
        f'load("ext://dotenv", "dotenv")\ndotenv()\nlocal_resource("old", serve_cmd="{serve}")'
    )
    project.write({"Devfile.py": devfile, ".env": "V=1"})
    loop = project.up()
    loop.next("log", text="1")
    project.write({".env": "V=2"})
    loop.next("log", text="2")
    project.edit("Devfile.py", '"old"', '"new"')
    loop.next("log", source="new", text="2")


def test_ci_sees_what_its_last_command_has_changed(project):
    devfile = """
        local_resource("check", "grep good src/a", deps=["src"])
        local_resource("spoil", "sleep 0.3; rm src/old; echo bad > src/a", resource_deps=["check"])
    """
    project.write({"Devfile.py": devfile, "src/a": "good", "src/old": ""})
    assert "check failed" in project.run("ci").err
