"""A model hub on this host, which answers requests for files as the Hugging Face hub does."""

import hashlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

COMMIT = "c0ffee".ljust(40, "0")


@contextmanager
def serving(models, gated=()):
    """`models` has each id's files, by name. Gives the address for HF_ENDPOINT."""

    class Handler(BaseHTTPRequestHandler):
        def _answer(self):
            hub_id, _, revision_and_name = self.path.lstrip("/").partition("/resolve/")
            content = models.get(hub_id, {}).get(revision_and_name.partition("/")[2])
            if hub_id in gated:
                status, headers = 401, {"X-Error-Code": "GatedRepo"}
            elif hub_id not in models:
                status, headers = 401, {"X-Error-Code": "RepoNotFound"}
            elif content is None:
                status, headers = 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT}
            else:
                etag = f'"{hashlib.sha256(content).hexdigest()}"'
                status, headers = 200, {"ETag": etag, "X-Repo-Commit": COMMIT}
            body = content if status == 200 else b""
            self.send_response(status)
            for name, value in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            return body

        def do_HEAD(self):
            self._answer()

        def do_GET(self):
            self.wfile.write(self._answer())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
