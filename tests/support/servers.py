"""Stand-ins for what is on the internet: a file server on loopback, and a git repository."""

import hashlib
import http.server
import io
import subprocess
import tarfile
import threading
import urllib.parse

from devloop.toolchain.releases import this_platform


class Site:
    """Serves `files`. A value may be a function that writes the response itself."""

    def __init__(self):
        files, requests = self.files, self.requests = {}, []

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                requests.append(path := urllib.parse.unquote(self.path))
                if path not in files:
                    self.send_error(404)
                elif callable(files[path]):
                    files[path](self)
                else:
                    self.begin(len(files[path]))
                    self.wfile.write(files[path])

            def begin(self, length):
                self.send_response(200)
                self.send_header("Content-Length", str(length))
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def publish_kustomize(self, version, program):
        """Lay a release out as its makers do. Returns the archive's path."""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as tar:
            tar.add(program, "kustomize")
        name = f"kustomize_v{version}_{this_platform().replace('/', '_')}.tar.gz"
        digest = hashlib.sha256(archive.getvalue()).hexdigest()
        self.files[f"/kustomize/v{version}/checksums.txt"] = (
            f"0  other\n{digest}  {name}\n".encode()
        )
        self.files[f"/kustomize/v{version}/{name}"] = archive.getvalue()
        return f"/kustomize/v{version}/{name}"

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def git(folder, *arguments):
    identity = ["-c", "user.name=devloop tests", "-c", "user.email=tests@example.test"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder, files=None):
    folder.mkdir(exist_ok=True)
    for name, text in (files or {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--message=change")
    return f"file://{folder}"
