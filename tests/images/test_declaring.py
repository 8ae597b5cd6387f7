import pytest

from devloop.devfile.builtins.images import unused_image_warnings
from devloop.diagnostics import Problem
from devloop.images.inject import Injector
from devloop.manifests.objects import Manifest, dig, split
from tests.support.images import declare, deployment, evaluate

CONTAINER = ("spec", "template", "spec", "containers", 0)
MISTAKES = {
    'sync("web", "/app")': "never used",
    'sync("web", "app")': "not an absolute path",
    'docker_build("Web", "web")': "not an image reference",
    'docker_build("web", "nowhere")': "not a folder",
    'docker_build("web", "web", only="*.py")': "not patterns",
    'docker_build("web", "web"); docker_build("docker.io/library/web", "web")': "built twice",
    'docker_build("web", "web", live_update=[run("x"), sync("web", "/a")])': "too late",
    'docker_build("web", "web", live_update=[restart_container()])': "restart_process",
    'docker_build("web", "web", live_update=[sync("other", "/a")])': "not among the files",
    'docker_build("web", "web"); custom_build("base", "x", [], image_deps=["web"])': "in a ring",
    'custom_build("web", "x", [], image_deps=["other"])': "nothing builds",
    'default_registry("a.example"); default_registry("b.example")': "already set",
    'default_registry("https://a.example")': "without a scheme",
    'k8s_kind("Task", image_json_path="spec.image")': "not a JSONPath",
    'k8s_kind("Task", image_object={"json_path": "{.spec}"})': "wrong keys",
    'k8s_image_json_path("{.spec.image}")': "every object",
}


@pytest.fixture
def web(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write({"web/Dockerfile": "FROM base\n"})
    return project


@pytest.mark.parametrize("devfile", MISTAKES)
def test_mistakes(web, devfile):
    with pytest.raises(Problem) as raised:
        declare(web, devfile)
    assert MISTAKES[devfile] in str(raised.value)
    assert raised.value.diagnostic.span.path == web / "Devfile.py"


def test_an_image_is_equal_until_its_meaning_changes(web):
    devfile = 'docker_build("web", "web", live_update=[sync("web", "/app"), run("make")])'
    first = declare(web, devfile)
    assert declare(web, f"# moved down\n{devfile}") == first
    web.write({"web/.dockerignore": "*.log"})
    assert declare(web, devfile) != first


def test_warnings(web, golden):
    golden("image-argument-ignored", *evaluate(web, 'docker_build("web", "web", cache="/x")').notes)
    images = declare(web, "\n".join(f'docker_build("{n}", "web")' for n in ("web", "base", "old")))
    golden("image-unused", *unused_image_warnings(images, {"web"}, []))
    assert not unused_image_warnings(images, {"web"}, ["docker.io/library/old"])
    assert not unused_image_warnings(images, set(), ["*"])
    (warning,) = unused_image_warnings(
        images, {"web", "base"}, [], [deployment("registry.test:5000/old:1")]
    )
    assert "`registry.test:5000/old`" in warning.help


@pytest.mark.parametrize(
    ("declared", "written", "matches"),
    [
        ("web", "web:1.2", True),
        ("web", "docker.io/library/web@sha256:" + "0" * 64, True),
        ("web", "team/web", False),
        ("web:dev", "web:dev", True),
        ("web:dev", "web", False),
        ("localhost:5000/web", "localhost:5000/web:1", True),
    ],
)
def test_matching(web, declared, written, matches):
    images = declare(web, f'docker_build("{declared}", "web")')
    assert images.used_by(deployment(written)) == (declared,) * matches


def test_injection_into_containers(web):
    images = declare(
        web,
        """
        docker_build("web", "web", entrypoint="serve now", container_args=[])
        docker_build("job", "web", match_in_env_vars=True)
        """,
    )
    env = [{"name": "A", "value": "job"}, {"name": "B", "value": "web"}]
    manifest, injector = deployment("web", args=["old"], env=env), Injector()
    references = {"web": "r/web:1", "job": "r/job:1"}
    injected = injector.inject(manifest, images, references)
    assert dig(injected.body, *CONTAINER) == {
        "name": "main",
        "image": "r/web:1",
        "command": ["sh", "-c", "serve now"],
        "args": [],
        "env": [{"name": "A", "value": "r/job:1"}, {"name": "B", "value": "web"}],
        "imagePullPolicy": "IfNotPresent",
    }
    assert dig(manifest.body, *CONTAINER, "image") == "web"
    assert injector.inject(manifest, images, dict(references)) is injected
    assert injector.inject(manifest, images, {"web": "r/web:2"}) is not injected
    assert injector.inject(other := deployment("nginx"), images, references) is other


@pytest.mark.parametrize(
    "path",
    [
        "{.spec.steps[*].image}",
        "{.spec.steps[-1]['image']}",
        '{.spec.steps[?(@.name=="b")].image}',
        "{..image}",
    ],
)
def test_injection_through_locators(web, path):
    images = declare(
        web,
        f"""
        docker_build("web", "web")
        k8s_kind("^task$", image_json_path={path!r}, pod_readiness="ignore")
        k8s_kind("Task", image_object=dict(json_path="{{.spec.app}}", repo_field="r", tag_field="t"))
        """,
    )
    spec = {
        "steps": [{"name": "a", "image": "x"}, {"name": "b", "image": "web"}],
        "app": {"r": "web"},
    }
    task = Manifest({"apiVersion": "a/v1", "kind": "Task", "metadata": {"name": "t"}, "spec": spec})
    assert (images.is_workload_kind(task), images.pod_readiness(task)) == (True, "ignore")
    assert Injector().inject(task, images, {"web": "host:5000/web:1"}).body["spec"] == {
        "steps": [{"name": "a", "image": "x"}, {"name": "b", "image": "host:5000/web:1"}],
        "app": {"r": "host:5000/web", "t": "1"},
    }


def test_a_definition_is_never_parsed(web):
    images = declare(web, 'docker_build("web", "web"); k8s_kind(".", image_json_path="{..image}")')
    head = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n"
    [definition] = split(f"{head}metadata:\n  name: a\nspec:\n  a: [not closed\n")[0].rendered
    assert images.used_by(definition) == ()
