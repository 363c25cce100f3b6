"""A client of the controller's API, for where starting the CLI would be measured too."""
import json
import time
from http.client import HTTPConnection, HTTPException
from typing import Any

from figures import BenchError, require

IDLE_S_MAX = 5  # The controller closes a connection that has been idle for twice as long.


class Api:
    """One connection, for one thread."""

    def __init__(self, address: str, token: str, timeout_s: float) -> None:
        self.connection = HTTPConnection(address, timeout=timeout_s)
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self.took_s = 0.0  # From the latest request until the last byte of its reply.
        self.used = time.monotonic()

    def exchange(self, path: str, body: str | None = None, method: str = "") -> bytes:
        began = time.monotonic()
        if began - self.used > IDLE_S_MAX:
            self.connection.close()  # The request opens it again.
        try:
            self.connection.request(method or ("POST" if body else "GET"), path, body, self.headers)
            response = self.connection.getresponse()
            reply = response.read()
        except (OSError, HTTPException) as error:
            raise BenchError(f"{path} got no answer: {error}") from error
        self.used = time.monotonic()
        self.took_s = self.used - began
        require(response.status < 300, f"{path} was answered with {reply[:500]!r}")
        return reply

    def get(self, route: str) -> Any:
        return json.loads(self.exchange("/api/v1" + route))

    def post(self, route: str, **body: object) -> Any:
        return json.loads(self.exchange("/api/v1" + route, json.dumps(body)))

    def metrics(self) -> dict[str, float]:
        lines = self.exchange("/metrics").decode().splitlines()
        samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
        return {name: float(value) for name, value in samples}

    def close(self) -> None:
        self.connection.close()
