"""A real etcd and kube-apiserver on loopback, with no nodes."""

import contextlib
import json
import socket
import ssl
import subprocess
import urllib.error
import urllib.request

from tests.support.binaries import binary
from tests.support.project import eventually

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "Metadata", "users": ["dev", "limited"], "verbs": ["patch", "create", "delete"]}
    ],
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class ApiServer:
    """Its users: `admin` for the tests' own requests, `dev` with all rights, and `limited` with none."""

    def __init__(self, folder, audit=True):
        self.folder, self._audit, self._children = folder, audit, {}
        self._port, self._etcd = free_port(), f"http://127.0.0.1:{free_port()}"
        self.url = f"https://127.0.0.1:{self._port}"
        subprocess.run(
            ["openssl", "genrsa", "-out", folder / "sa.key"], check=True, capture_output=True
        )
        users = [
            'admin,admin,1,"system:masters"',
            'dev,dev,2,"system:masters"',
            "limited,limited,3",
        ]
        (folder / "tokens.csv").write_text("\n".join(users))
        (folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
        self._spawn(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={self._etcd}",
            f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
        )
        self.start()

    def start(self):
        audit = ["--audit-policy-file=audit.json", "--audit-log-path=audit.log"]
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self._etcd}",
            f"--secure-port={self._port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--cert-dir=certs",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/16",
            "--service-account-key-file=sa.key",
            "--service-account-signing-key-file=sa.key",
            "--service-account-issuer=https://localhost",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection",
            *(audit if self._audit else []),
        )
        eventually(self._is_ready, timeout=90)

    def start_controllers(self):
        path = self.folder / "controllers.kubeconfig"
        path.write_text(json.dumps(self.kubeconfig(user="admin")))
        controllers = "deployment,replicaset,statefulset,job,garbagecollector,namespace"
        options = [f"--kubeconfig={path}", "--leader-elect=false", "--secure-port=0"]
        self._spawn("kube-controller-manager", *options, f"--controllers={controllers}")

    def stop(self, *names):
        for name in names or reversed(list(self._children)):
            child = self._children.pop(name)
            child.kill()
            child.wait()

    def kubeconfig(self, namespace="default", user="dev", cluster="kind-test", context="test"):
        link = {"cluster": cluster, "user": user, "namespace": namespace}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": context,
            "contexts": [{"name": context, "context": link}],
            "clusters": [
                {"name": cluster, "cluster": {"server": self.url, "insecure-skip-tls-verify": True}}
            ],
            "users": [{"name": user, "user": {"token": user}}],
        }

    def open(self, method, path, body=None):
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": "Bearer admin", "Content-Type": f"application/{kind}"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        tls = urllib.request.HTTPSHandler(context=ssl._create_unverified_context())
        return urllib.request.build_opener(urllib.request.ProxyHandler({}), tls).open(request)

    def request(self, method, path, body=None):
        """None for what does not exist."""
        try:
            with self.open(method, path, body) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            assert error.code == 404, error.read()
            return None

    def writes(self, namespace):
        """The verb and name of each write by devloop, in order."""
        events = map(json.loads, (self.folder / "audit.log").read_text().splitlines())
        real = (e for e in events if "dryRun" not in e["requestURI"] and "objectRef" in e)
        return [
            (e["verb"], e["objectRef"].get("name"))
            for e in real
            if e["objectRef"].get("namespace") == namespace
        ]

    def _is_ready(self):
        with contextlib.suppress(OSError), self.open("GET", "/readyz"):
            return self.request("GET", "/api/v1/namespaces/default")

    def _spawn(self, name, *arguments):
        with (self.folder / f"{name}.log").open("a") as log:
            self._children[name] = subprocess.Popen(
                [binary(name), *arguments], cwd=self.folder, stdout=log, stderr=log
            )
