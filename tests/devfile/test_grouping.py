import pytest

from devloop.devfile.load import Load
from devloop.devfile.session import Session
from devloop.model.settings import Settings
from tests.support.samples import DEPLOYMENT, JOB, config_map

SERVICE = "apiVersion: v1\nkind: Service\nmetadata: {name: front}\nspec: {selector: {app: web}}\n"
USES = "          envFrom: [{configMapRef: {name: shared}}, {configMapRef: {name: %s}}]\n"
OBJECTS = [
    DEPLOYMENT + USES % "own-46t5g8bk2m",
    JOB + USES % "absent",
    SERVICE,
    *map(config_map, ["shared", "own-46t5g8bk2m", "other-9h2f7c4mdt"]),
]


@pytest.fixture
def resources(project, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(project / "none"))

    def load(devfile, objects=OBJECTS, **settings):
        project.write(
            {"Devfile.py": devfile + '\nk8s_yaml("all.yaml")', "all.yaml": "---\n".join(objects)}
        )
        outcome = Load(Session(Settings(project / "Devfile.py", "up", **settings), print)).outcome()
        assert outcome.config, outcome.diagnostics
        return {name: [key.name for key in r.objects] for name, r in outcome.config.enabled.items()}

    return load


def test_services_and_configuration_join_their_workload(resources):
    assert resources("") == {
        "web": ["web", "front", "own-46t5g8bk2m"],
        "migrate": ["migrate"],
        "uncategorized": ["shared", "other-9h2f7c4mdt"],
    }


def test_names_grow_until_they_are_unique(resources):
    twin = DEPLOYMENT.replace("name: web\nspec", "name: web\n  namespace: b\nspec")
    found = resources("", [DEPLOYMENT, twin, JOB.replace("migrate", "web")])
    assert list(found) == ["web:deployment:default", "web:deployment:b", "web:job"]


def test_new_name_and_objects_without_their_hash(resources):
    devfile = (
        'k8s_resource("web", new_name="shop")\nk8s_resource("shop", objects=["Other:configmap"])'
    )
    assert resources(devfile)["shop"] == ["web", "other-9h2f7c4mdt", "front", "own-46t5g8bk2m"]


def test_a_selection_brings_what_it_needs(resources):
    devfile = 'k8s_resource("web", resource_deps=["lint"])\nlocal_resource("lint", "true")'
    assert set(resources(devfile, resources=("web",))) == {"web", "lint", "uncategorized"}
    assert set(resources(devfile + '\nconfig.set_enabled_resources(["lint"])')) == {"lint"}


def test_a_naming_function(resources):
    assert "job-migrate" in resources(
        "workload_to_resource_function(lambda w: w.kind.lower() + '-' + w.name)"
    )


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("bad-resource", 'k8s_resource("webb", port_forwards=8080)'),
        ("bad-resource.object", 'k8s_resource("web", objects=["setings:configmap"])'),
        ("bad-resource.ring", 'k8s_resource("web", resource_deps=["web"])'),
        ("resource-warning", 'k8s_resource("web", resource_deps=["db"])'),
    ],
)
def test_mistakes(project, golden, name, call):
    project.write({"all.yaml": DEPLOYMENT + "---\n" + config_map("settings")})
    golden(name, project.render(f'k8s_yaml("all.yaml")\n{call}').err)
