"""Real Tilt, as the oracle. It runs with loopback as its only network."""

import json

from tests.support.binaries import binary, system_program, unavailable
from tests.support.project import objects_of


def loopback_only(project, *argv):
    """Run a command in a network namespace of its own."""
    unshare, ip = system_program("unshare"), system_program("ip")
    if project.call(unshare, "-rn", "true").code:
        unavailable("this system has no unprivileged network namespaces")
    script = (
        f'{ip} link set lo up && DEVLOOP_TEST_LOOPBACK_ONLY=1 TILT_DISABLE_ANALYTICS=1 exec "$@"'
    )
    return project.call(unshare, "-rn", "sh", "-c", script, "sh", *argv, stdin="")


def run_tilt(project, *arguments):
    return loopback_only(project, binary("tilt"), "alpha", "tiltfile-result", "-v", *arguments)


def tilt_objects(result):
    assert result.code == 0, result.text
    manifests = json.loads(result.out)["Manifests"]
    return comparable(body for m in manifests for body in objects_of(m["DeployTarget"]["yaml"]))


def comparable(objects):
    """In one order, and without the empty fields that Tilt fills in."""
    return sorted(map(_pruned, objects), key=lambda body: json.dumps(body, sort_keys=True))


def _pruned(value):
    if isinstance(value, list):
        return [_pruned(item) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {key: _pruned(child) for key, child in value.items()}
    return {key: child for key, child in fields.items() if child not in (None, {})}
