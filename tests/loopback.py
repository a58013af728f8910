"""A web server on loopback that misbehaves on request."""

import os
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from perfatlas.core.fetching import download


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.requests.append(self.path)
        trouble = site.troubles[self.path].pop(0) if site.troubles[self.path] else None
        body = site.files.get(self.path)
        if trouble == "hang up":
            return
        if trouble == "silence":
            site.closing.wait()
        elif trouble == "html":
            self.answer(200, b"\n<!DOCTYPE html><html><body>Please log in</body></html>")
        elif trouble in ("truncate", "stall"):
            self.answer(200, body[: len(body) // 2], {"Content-Length": len(body)})
            if trouble == "stall":
                site.closing.wait()
        elif trouble == "truncate unannounced":
            self.answer(200, body[: len(body) // 2], {"Content-Length": None})
        elif isinstance(trouble, tuple):
            self.answer(trouble[0], b"", trouble[1])
        elif trouble or body is None:
            self.answer(trouble or 404, b"<html>Sorry</html>")
        elif isinstance(body, str):
            self.answer(302, b"", {"Location": body})
        else:
            self.answer(200, body)

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(monkeypatch):
    """`files` maps a path to its bytes, or to where it redirects. `troubles` lists its first answers."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.files, site.troubles, site.requests, site.pauses = {}, defaultdict(list), [], []
        site.url, site.closing = f"http://127.0.0.1:{site.server_port}", threading.Event()
        monkeypatch.setattr(download, "sleep", site.pauses.append)
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            site.closing.set()
            site.shutdown()
