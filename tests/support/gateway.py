"""A gateway before the real API server: it serves it under a path, and can answer in its place."""

import contextlib
import http.client
import http.server
import json
import ssl
import threading
import urllib.error
import urllib.request

PREFIX = "/k8s/clusters/dev"


class Gateway:
    """`intercept(method, path)` returns a status, a whole body, or None to pass the request on."""

    def __init__(self, server):
        gateway, self.intercept = self, lambda method, path: None
        tls = urllib.request.HTTPSHandler(context=ssl._create_unverified_context())
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)

        class Handler(http.server.BaseHTTPRequestHandler):
            def forward(self):
                data = self.rfile.read(int(self.headers.get("Content-Length") or 0)) or None
                answer = (
                    gateway.intercept(self.command, self.path)
                    if self.path.startswith(PREFIX)
                    else 404
                )
                if isinstance(answer, int):
                    self.reply(answer, [json.dumps({"message": "database is locked"}).encode()])
                elif answer:
                    self.reply(200, [answer])
                else:
                    headers = {
                        key: self.headers[key]
                        for key in ("Content-Type", "Accept")
                        if self.headers[key]
                    }
                    url, headers["Authorization"] = (
                        server.url + self.path.removeprefix(PREFIX),
                        "Bearer dev",
                    )
                    try:
                        response = opener.open(
                            urllib.request.Request(url, data, headers, method=self.command)
                        )
                    except urllib.error.HTTPError as error:
                        response = error.fp
                    self.reply(response.status, iter(response.read1, b""))

            def reply(self, status, chunks):
                with contextlib.suppress(OSError, http.client.HTTPException):
                    self.send_response(status)
                    self.end_headers()
                    for chunk in chunks:
                        self.wfile.write(chunk)

            do_GET = do_POST = do_PATCH = do_DELETE = forward

            def log_message(self, *_):
                pass

        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.block_on_close = False
        self.url = f"http://127.0.0.1:{self._server.server_port}{PREFIX}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()
