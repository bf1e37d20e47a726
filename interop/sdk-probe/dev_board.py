"""A board of `commons plugin dev` and a listener on loopback, for the checks in this folder."""

import atexit
import json
import re
import subprocess
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, TypeVar
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

T = TypeVar("T")
Answer = tuple[int, Any]

# An unoptimised board takes minutes to compile a Python component on a busy machine.
TIMEOUT = 900


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise AssertionError(f"expected {expected!r}, got {actual!r}")


def refused(answer: Answer) -> tuple[int, str]:
    return answer[0], answer[1]["error"]["code"]


def eventually(look: Callable[[], T | None], timeout: float = 60) -> T:
    """The first result that is not empty."""
    deadline = time.monotonic() + timeout
    while not (found := look()):
        expect(time.monotonic() < deadline, True)
        time.sleep(0.1)
    return found


class DevBoard:
    """It uses ./commons.toml, to which `settings` are added, and ends with this program."""

    def __init__(self, commons: str, path: str, settings: str) -> None:
        self._installed = Path("commons.toml").read_text() if Path("commons.toml").exists() else ""
        self.configure(settings)
        with open("dev.log", "w") as log:
            arguments = [commons, "plugin", "dev", path, "--listen", "127.0.0.1:0"]
            self._process = subprocess.Popen(arguments, stdout=log, stderr=log)
        atexit.register(self._stop)
        self._await("Loaded")
        self.exports = dict(re.findall(r"export (\w+)=(.*)", self.log()))
        self.url: str = self.exports["BOARD"]

    def configure(self, settings: str) -> None:
        Path("commons.toml").write_text(self._installed + settings)

    def log(self) -> str:
        return Path("dev.log").read_text()

    def await_reload(self) -> None:
        self._await("Reloaded")

    def send(self, route: str, body: object = None, **headers: str) -> Answer:
        """Returns the status, and the answer as JSON if it is that."""
        method, path = route.split()
        if isinstance(body, dict):
            body, headers["Content-Type"] = json.dumps(body), "application/json"
        data = str(body).encode() if body else None
        try:
            request = Request(self.url + path, data, headers, method=method)
            response = build_opener(ProxyHandler({})).open(request, timeout=60)
        except HTTPError as refusal:
            response = refusal
        text, is_json = response.read().decode(), "json" in response.headers["Content-Type"]
        return response.status, json.loads(text) if is_json else text

    def as_ada(self, route: str, body: object = None) -> Answer:
        return self.send(route, body, Authorization=f"Bearer {self.exports['ADA']}")

    def as_operator(self, route: str, body: object = None) -> Answer:
        return self.send(route, body, Authorization=f"Bearer {self.exports['OPERATOR']}")

    def advance(self, by: str) -> None:
        expect(self.as_operator("POST /api/admin/clock", {"advance": by})[0], 200)

    def _await(self, word: str) -> None:
        pattern = f"(?m)^({word}|Kept the last build|Waiting for a change|error)"
        said = eventually(lambda: re.search(pattern, self.log()), TIMEOUT)
        if said[1] != word:
            raise AssertionError(self.log())

    def _stop(self) -> None:
        self._process.terminate()
        self._process.wait()


class Listener:
    """Answers every request with a 200, and keeps its method, headers and body."""

    def __init__(self) -> None:
        self.requests: list[tuple[str, Any, bytes]] = []
        requests = self.requests

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                requests.append((self.command, self.headers, body))
                self.send_response(200)
                self.end_headers()
                self.wfile.write(b"thanks")

            do_PUT = do_POST

        server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
