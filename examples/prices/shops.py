"""A web server on loopback that plays three shops. One of them fails its first request."""

import contextlib
import json
import threading
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PRICES = {"north": 1250, "harbour": 1190, "market": 1320}


@contextlib.contextmanager
def serving() -> Iterator[str]:
    """Gives the server's URL."""
    busy = {"harbour"}

    class Shop(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            name = self.path.lstrip("/")
            if name not in PRICES:
                return self.send_error(HTTPStatus.NOT_FOUND)
            if name in busy:
                busy.remove(name)
                return self.send_error(HTTPStatus.SERVICE_UNAVAILABLE)
            self.send_response(HTTPStatus.OK)
            self.end_headers()
            self.wfile.write(json.dumps({"cents": PRICES[name]}).encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
