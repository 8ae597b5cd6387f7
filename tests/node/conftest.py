"""Tests on a real node: inside tests/node/with-node, or on the cluster of DEVLOOP_TEST_CONTEXT."""

import json
import os
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest

from devloop.cluster.contexts.kubeconfig import listed_files, read_context
from devloop.model.destination import Destination


def pytest_configure(config):
    config.addinivalue_line("markers", "node: needs a cluster that runs pods, and Docker")


class Node:
    """The cluster, with a namespace for one test."""

    def __init__(self, context):
        self.context, self.namespace = context, f"devloop-test-{secrets.token_hex(4)}"
        self.base_image = os.environ.get("DEVLOOP_TEST_BASE_IMAGE", "busybox")

    def kubectl(self, *arguments, stdin=None, check=True):
        argv = ["kubectl", f"--context={self.context}", f"--namespace={self.namespace}", *arguments]
        done = subprocess.run(argv, input=stdin, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def pods(self):
        return json.loads(self.kubectl("get", "pods", "-o", "json"))["items"]

    @property
    def destination(self):
        context = read_context(listed_files(os.environ, Path()), self.context)
        hosting = self.kubectl(
            *("get", "configmap/local-registry-hosting", "--namespace=kube-public"),
            *("--ignore-not-found", r"-o=jsonpath={.data.localRegistryHosting\.v1}"),
        )
        kubectl, product = Path(shutil.which("kubectl")), context.locality.product
        return Destination(
            context.cluster, self.context, kubectl, hosting, product, context.is_local
        )


@pytest.fixture
def node():
    if not (context := os.environ.get("DEVLOOP_TEST_CONTEXT")):
        pytest.skip("needs a node: run under tests/node/with-node, or set DEVLOOP_TEST_CONTEXT")
    node = Node(context)
    node.kubectl("create", "namespace", node.namespace)
    yield node
    node.kubectl("delete", "namespace", node.namespace, "--wait=false")
