"""Running the real Tilt against a local API server, and against nothing else."""

from tests.support.api_server import free_port
from tests.support.binaries import binary
from tests.support.project import NO_MIRROR


def tilt_command(verb, env, *arguments):
    """Whatever Tilt would send beyond loopback goes to a proxy that is not there."""
    closed = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), NO_MIRROR)
    quiet = {"TILT_DISABLE_ANALYTICS": "1", "DO_NOT_TRACK": "1", "NO_PROXY": "127.0.0.1,localhost"}
    argv = [binary("tilt"), verb, "--host=127.0.0.1", f"--port={free_port()}", *arguments]
    return argv, env | closed | quiet
