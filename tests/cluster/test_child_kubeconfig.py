"""The kubeconfig that a Devfile's commands get, whoever named it and whoever writes to it."""

import json

import pytest

from tests.support.project import eventually, objects_of
from tests.support.samples import config_map

HIT = "kubectl create configmap hit"
HEAD = f'HIT = "{HIT} || true"\nENV = {{"KUBECONFIG": "prod"}}\n'
ALLOW = 'allow_k8s_contexts("prod")\n'
PYTHON = "import os, subprocess\n"
WHILE_LOADING = {
    "dotenv": 'load("ext://dotenv", "dotenv")\ndotenv()\nlocal(HIT)',
    "putenv": 'os.putenv("KUBECONFIG", "prod")\nlocal(HIT, dir="..")',
    "env": "local(HIT, env=ENV)",
    "unset": 'os.unsetenv("KUBECONFIG")\nlocal(HIT)',
    "empty": 'local(HIT, env={"KUBECONFIG": ""})',
    "appended": 'os.environ["KUBECONFIG"] += ":prod"\nlocal(HIT.replace("hit", "hit --context prod"))',
    "read-back": 'os.putenv("KUBECONFIG", "prod")\n'
    'local("KUBECONFIG=%s %s" % (os.getenv("KUBECONFIG"), HIT))',
    "python-system": PYTHON + "os.environ.update(ENV)\nos.system(HIT)",
    "python-putenv": PYTHON + 'os.putenv("KUBECONFIG", "prod")\nos.system(HIT)',
    "python-del": PYTHON + 'del os.environ["KUBECONFIG"]\nsubprocess.run(HIT, shell=True)',
    "python-env": PYTHON + "subprocess.run(HIT, shell=True, env=os.environ | ENV)",
    "python-bare-env": PYTHON
    + 'subprocess.run(HIT, shell=True, env={k: os.environ[k] for k in ("PATH", "HOME")})',
    "python-thread": PYTHON + "from concurrent.futures import ThreadPoolExecutor\n"
    "ThreadPoolExecutor().submit(subprocess.run, HIT, shell=True, env=os.environ | ENV).result()",
}
AFTER_LOADING = {
    "inherited": ("ci", PYTHON + 'os.environ.update(ENV)\nlocal_resource("x", HIT)'),
    "env": ("ci", 'local_resource("x", HIT, env=ENV)'),
    "serve_env": (
        "ci",
        'local_resource("x", serve_cmd=HIT + "; touch ran; sleep 60", serve_env=ENV,\n'
        '  readiness_probe=probe(exec=exec_action(["rm", "ran"])))',
    ),
    "probe": (
        "ci",
        'os.putenv("KUBECONFIG", "prod")\nlocal_resource("x", serve_cmd="sleep 60",\n'
        '  readiness_probe=probe(timeout_secs=20, exec=exec_action(["sh", "-c", HIT])))',
    ),
    "apply_env": ("ci", 'k8s_custom_deploy("x", "(%s) >&2" % HIT, "true", [], apply_env=ENV)'),
    "delete_env": ("down", 'k8s_custom_deploy("x", "true", HIT, [], delete_env=ENV)'),
    "custom_build": (
        "ci",
        'custom_build("web", HIT, [], env=ENV, skips_local_docker=True)\n'
        'k8s_custom_deploy("x", "true", "true", [], image_deps=["web"])',
    ),
}


@pytest.fixture
def prod(ns, project):
    """A refused context, in the project and in ~/.kube/config, beside the run's own."""
    config = json.dumps(ns.server.kubeconfig(ns.name, cluster="prod", context="prod"))
    project.write({"prod": config, "../home/.kube/config": config, ".env": "KUBECONFIG=prod"})


@pytest.mark.parametrize(
    ("verb", "devfile"),
    [*(("render", devfile) for devfile in WHILE_LOADING.values()), *AFTER_LOADING.values()],
    ids=[*WHILE_LOADING, *(f"later-{name}" for name in AFTER_LOADING)],
)
def test_a_refused_context_needs_allowing(ns, project, prod, verb, devfile):
    for allow, expected in (("", set()), (ALLOW, {"hit"})):
        project.write({"Devfile.py": allow + HEAD + devfile})
        result = project.run(verb)
        assert (result.code, ns.names()) == (0, expected), result.text


def test_a_renders_children_are_guarded(ns, project, prod):
    builds = project.wrap_kustomize(before_build=f"{HIT} >&2")
    rest = HEAD + PYTHON + "os.environ.update(ENV)\n" + 'k8s_yaml(kustomize("app"))'
    project.write({"app/kustomization.yaml": "resources: []"})
    for allow, expected in (("", set()), (ALLOW, {"hit"})):
        project.render(allow + rest, "--no-cache")
        assert builds() and ns.names() == expected


def test_the_failure_names_the_devfiles_context(project, prod):
    assert ALLOW.strip() in project.render(f'{HEAD}local("{HIT}", env=ENV)').err


def test_a_raw_spawn_is_stopped(ns, project, prod):
    spawn = 'os.waitpid(os.posix_spawn("/bin/sh", ["sh", "-c", HIT], os.environ | ENV), 0)'
    assert "use subprocess" in project.render(HEAD + PYTHON + spawn).err
    assert ns.names() == set()


def test_a_failed_load_leaves_nothing_open(ns, project, prod):
    good = HEAD + 'local_resource("x", HIT + "; echo ran with $(cat dep)", deps=["dep"])\n'
    project.write({"Devfile.py": good, "dep": "one"})
    (project.base / "kubeconfig").write_text((project / "prod").read_text())
    loop = project.up()
    loop.next("log", text="ran with one")
    project.write({"Devfile.py": ALLOW + good + PYTHON + 'os.environ.update(ENV)\nfail("typo")'})
    loop.next("diagnostic", "typo")
    project.write({"dep": "two"})
    loop.next("log", text="ran with two")
    assert ns.names() == set()


def test_a_second_load_does_not_inherit_the_allowance(ns, project, prod):
    server = f"until [ -e go ]; do sleep 0.05; done; {HIT}; echo tried; sleep 60"
    rest = f'{HEAD}os.putenv("KUBECONFIG", "prod")\nlocal_resource("x", serve_cmd="{server}")\n'
    project.write({"Devfile.py": ALLOW + rest})
    loop = project.up()
    loop.next("log", "until")
    project.write({"Devfile.py": f'{HEAD}__import__("os").system(HIT)\n{rest}print("again")'})
    loop.next("log", text="again")
    loop.next("rendered")
    project.write({"go": ""})
    loop.next("log", text="tried")
    assert ns.names() == set()


def test_the_copy_is_written_once(project, ns):
    stat = """print(local('ls -i "$KUBECONFIG"', quiet=True, echo_off=True))\n"""
    lines = [line for line in project.render(stat * 3).err.splitlines() if "kubeconfig-" in line]
    assert (len(lines), len(set(lines))) == (3, 1)


def test_the_devfile_reads_back_a_harmless_value(project, ns):
    devfile = """
        first = os.environ["KUBECONFIG"]
        os.putenv("KUBECONFIG", "later")
        local("true")
        print("set", os.getenv("KUBECONFIG"), os.environ.pop("KUBECONFIG"))
        print("unset", os.getenv("KUBECONFIG"), "KUBECONFIG" in os.environ.keys())
        os.putenv("KUBECONFIG", first)
        local("kubectl create configmap hit")
    """
    err = project.render(devfile).err
    assert "set later later" in err and "unset None False" in err
    assert ns.names() == {"hit"}


def logging_in(ns, cluster, context):
    """A command that writes to its kubeconfig as a cluster's maker does."""
    return (
        f"kubectl config set-cluster {cluster} --server={ns.server.url} --insecure-skip-tls-verify"
        " && kubectl config set-credentials new --token=dev"
        f" && kubectl config set-context {context} --cluster={cluster} --user=new"
        f" --namespace={ns.name} && kubectl config use-context {context}"
    )


def contexts_in(path):
    (config,) = objects_of(path.read_text())
    return config["current-context"], {each["name"] for each in config["contexts"]}


def test_a_run_with_no_context_takes_the_cluster_that_it_makes(ns, project, put):
    del project.env["KUBECONFIG"]
    put(config_map("a"))
    make = logging_in(ns, "kind-new", "kind-new")
    project.write({"Devfile.py": f'local("{make}")\nlocal("{HIT}")\nk8s_yaml("all.yaml")'})
    assert project.run("ci").code == 0
    assert ns.names() == {"a", "hit"}
    assert contexts_in(project.base / "home/.kube/config") == ("kind-new", {"kind-new"})


def test_a_new_context_is_saved_but_does_not_move_the_run(ns, project):
    link, real = project.base / "kubeconfig", project.base / "real"
    link.rename(real).chmod(0o640)
    link.symlink_to(real)
    make = logging_in(ns, "kind-new", "kind-new")
    project.write({"Devfile.py": f'local_resource("x", "{make}")'})
    assert project.run("ci").code == 0
    assert contexts_in(real) == ("kind-new", {"test", "kind-new"})
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    result = project.render(f'local("{logging_in(ns, "kind-b", "kind-b")}")\nprint(k8s_context())')
    assert "this run stays on kind-new" in result.err


@pytest.mark.parametrize("target", ["made", "$KUBECONFIG"])
@pytest.mark.parametrize(("cluster", "expected"), [("kind-new", {"hit"}), ("prod", set())])
def test_a_kubeconfig_made_after_it_was_named(ns, project, target, cluster, expected):
    project.write({"source": json.dumps(ns.server.kubeconfig(ns.name, "dev", cluster, "new"))})
    project.render(
        f'os.putenv("KUBECONFIG", "made")\nlocal("cat source > {target}")\nlocal("{HIT}")'
    )
    assert ns.names() == expected
    assert contexts_in(project / "made") == ("new", {"new"})


def test_commands_leave_the_rest_of_the_users_file_alone(ns, project, prod):
    project.env["KUBECONFIG"] += f":{project / 'prod'}"
    files = [project.base / "kubeconfig", project / "prod"]
    before = [path.read_text() for path in files]
    for change in (
        "use-context prod",
        "set-context --current --namespace=other",
        "set-cluster prod --server=https://127.0.0.1:9",
        "delete-context test",
    ):
        assert project.render(f'local("kubectl config {change}")').code == 0
        assert [path.read_text() for path in files] == before


def test_a_resource_may_renew_the_runs_login(ns, project, put):
    ns.log_in(user="expired")
    put(config_map("a"))
    renew = "kubectl config set-credentials expired --token=dev"
    project.write({"Devfile.py": f'k8s_yaml("all.yaml")\nlocal_resource("x", "{renew}")'})
    project.up()
    eventually(lambda: ns.value("a"))
