"""A real API server, and a watch that notes when each change arrives there."""

import contextlib
import http.client
import json
import threading
import time

from tests.benchmarks.tools import PATIENCE
from tests.support.api_server import ApiServer

COLLECTIONS = {
    "Namespace": ("/api/v1", "namespaces"),
    "ConfigMap": ("/api/v1", "configmaps"),
    "Deployment": ("/apis/apps/v1", "deployments"),
}
_BUILT_IN = ("default", "kube-system", "kube-public", "kube-node-lease")


def key_of(body):
    home = "" if body["kind"] == "Namespace" else body["metadata"].get("namespace", "default")
    return body["kind"], home, body["metadata"]["name"]


class Cluster:
    def __init__(self, bench):
        self._server = ApiServer(bench.new_folder("cluster"), audit=False)
        bench.kubeconfig.write_text(json.dumps(self._server.kubeconfig()))
        self._changed = threading.Condition()
        # For each object: when it was created, when it last changed, and that event's text.
        self._objects = {}
        for group, plural in COLLECTIONS.values():
            # Without a version, the server waits for its cache to catch up with etcd, and gives up.
            query = "watch=1&resourceVersion=0&timeoutSeconds=86400"
            stream = self._server.open("GET", f"{group}/{plural}?{query}")
            threading.Thread(target=self._follow, args=[stream], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.stop()

    def time_of_all(self, keys):
        """When the last of these objects was created."""
        self._until(lambda: keys <= self._objects.keys())
        return max(self._objects[key][0] for key in keys)

    def time_of(self, mark):
        """When an object came to hold this text."""
        text = mark.encode()
        return self._until(lambda: [at for _, at, line in self._objects.values() if text in line])[
            0
        ]

    def empty(self):
        """No controller runs here, so this does the work of finalizing a namespace too."""
        request = self._server.request
        for space in request("GET", "/api/v1/namespaces")["items"]:
            name = space["metadata"]["name"]
            if name == "kube-system":
                continue
            for group, plural in (COLLECTIONS["Deployment"], COLLECTIONS["ConfigMap"]):
                request("DELETE", f"{group}/namespaces/{name}/{plural}")
            if name not in _BUILT_IN:
                ending = request("DELETE", f"/api/v1/namespaces/{name}")
                request("PUT", f"/api/v1/namespaces/{name}/finalize", ending | {"spec": {}})
        self._until(lambda: all(k[1] == "kube-system" or k[2] in _BUILT_IN for k in self._objects))

    def _until(self, condition):
        with self._changed:
            found = self._changed.wait_for(condition, PATIENCE)
        assert found, "the API server never saw the change"
        return found

    def _follow(self, stream):
        with contextlib.suppress(OSError, http.client.HTTPException):  # the server has stopped
            for line in stream:
                now, event = time.perf_counter(), json.loads(line)
                assert event["type"] != "ERROR", event
                key = key_of(event["object"])
                with self._changed:
                    created = self._objects.pop(key, [now])[0]
                    if event["type"] != "DELETED":
                        self._objects[key] = (created, now, line)
                    self._changed.notify_all()
