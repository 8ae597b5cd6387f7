import base64
import copy
import itertools
import json

import pytest

from tests.support.api_server import ApiServer

GROUPS = {"deployments": "apis/apps/v1", "statefulsets": "apis/apps/v1", "jobs": "apis/batch/v1"}
_numbers = itertools.count()


class Namespace:
    """A test's own namespace, which is also its kubeconfig's default."""

    def __init__(self, server, project):
        self.server, self.project, self.name = server, project, f"test-{next(_numbers)}"
        server.request("POST", "/api/v1/namespaces", {"metadata": {"name": self.name}})
        project.use("kustomize", "kubectl")
        project.env["KUBECONFIG"] = str(project.base / "kubeconfig")
        self.log_in()

    def log_in(self, **options):
        config = self.server.kubeconfig(**{"namespace": self.name, **options})
        (self.project.base / "kubeconfig").write_text(json.dumps(config))

    def log_in_with_rights_here_only(self, **options):
        binding = {
            "metadata": {"name": "limited"},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "User", "name": "limited"}],
        }
        rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{self.name}/rolebindings"
        self.server.request("POST", rbac, binding)
        self.log_in(user="limited", **options)

    def path(self, what):
        plural = what.partition("/")[0]
        return f"/{GROUPS.get(plural, 'api/v1')}/namespaces/{self.name}/{what}"

    def get(self, what):
        return self.server.request("GET", self.path(what))

    def change(self, method, what, body=None):
        return self.server.request(method, self.path(what), body)

    def names(self, plural="configmaps"):
        names = {item["metadata"]["name"] for item in self.get(plural)["items"]}
        return {name for name in names if not name.startswith("devloop-")}

    def value(self, name):
        return (self.get(f"configmaps/{name}") or {"data": {}})["data"].get("a")

    def records(self):
        every = {item["metadata"]["name"] for item in self.get("configmaps")["items"]}
        return sorted(every - self.names())

    def secret(self, name):
        data = (self.get(f"secrets/{name}") or {}).get("data", {})
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def sibling(self):
        """Another namespace, for a second user of the cluster."""
        other = copy.copy(self)
        other.name = f"test-{next(_numbers)}"
        self.server.request("POST", "/api/v1/namespaces", {"metadata": {"name": other.name}})
        return other

    def grant(self, *rules):
        """Log in with only these rights, in this namespace."""
        rbac = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{self.name}"
        self.server.request("POST", f"{rbac}/roles", {"metadata": {"name": "r"}, "rules": rules})
        binding = {
            "metadata": {"name": "r"},
            "roleRef": {"kind": "Role", "name": "r"},
            "subjects": [{"kind": "User", "name": "limited"}],
        }
        self.server.request("POST", f"{rbac}/rolebindings", binding)
        self.log_in(user="limited")

    def writes(self):
        return self.server.writes(self.name)


@pytest.fixture(scope="session")
def api_server(tmp_path_factory):
    server = ApiServer(tmp_path_factory.mktemp("api"))
    server.start_controllers()
    yield server
    server.stop()


@pytest.fixture
def ns(api_server, project):
    project.write({"Devfile.py": 'k8s_yaml("all.yaml")'})
    return Namespace(api_server, project)


@pytest.fixture
def own_ns(tmp_path, project):
    """On a server that the test may stop."""
    (tmp_path / "api").mkdir()
    server = ApiServer(tmp_path / "api")
    project.write({"Devfile.py": 'k8s_yaml("all.yaml")'})
    yield Namespace(server, project)
    server.stop()


@pytest.fixture
def put(project):
    """Make these documents the whole of all.yaml."""
    return lambda *documents: project.write({"all.yaml": "---\n".join(documents)})
