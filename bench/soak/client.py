"""A client of the API that tells what became of each request."""
import json
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlencode

from figures import BenchError, require
from soak.rig import PATIENCE_S

IDLE_MAX_S = 3  # Well before the controller closes an idle connection.


class Fate(Enum):
    DONE = "acknowledged"
    REFUSED = "refused"
    UNKNOWN = "unanswered"


@dataclass
class Reply:
    fate: Fate
    status: int = 0
    body: Any = None


class Client:
    def __init__(self, port: int, token: str) -> None:
        self.connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE_S)
        self.used_at = 0.0
        self.token = token
        self.changes: Counter[Fate] = Counter()
        self.faulty = False  # Only then may a request go unanswered or get a 503.
        self.once_sent: Callable[[], None] | None = None  # Called once, with a change under way.

    def exchange(self, method: str, path: str, body: object, token: str) -> tuple[int, Any]:
        if time.monotonic() > self.used_at + IDLE_MAX_S:
            self.connection.close()
        self.used_at = time.monotonic()
        raw = isinstance(body, bytes)
        self.connection.request(
            method, "/api/v1" + path,
            body if body is None or isinstance(body, bytes) else json.dumps(body).encode(),
            {"Authorization": f"Bearer {token}",
             "Content-Type": "application/octet-stream" if raw else "application/json"})
        if method != "GET" and self.once_sent:
            interruption, self.once_sent = self.once_sent, None
            interruption()
        response = self.connection.getresponse()
        return response.status, json.loads(response.read())

    def send(self, method: str, path: str, body: object = None, token: str = "") -> Reply:
        try:
            status, answer = self.exchange(method, path, body, token or self.token)
            reply = Reply(Fate.DONE if status < 300 else Fate.REFUSED, status, answer)
        except (OSError, HTTPException) as error:
            self.connection.close()
            if not self.faulty or isinstance(error, TimeoutError):
                raise BenchError(f"{method} {path} got no answer: {error!r}") from error
            reply = Reply(Fate.UNKNOWN)
        require(reply.status < 300 or reply.status in (404, 409)
                or (reply.status == 503 and self.faulty), f"{method} {path} got {reply.body}")
        if method != "GET":
            self.changes[reply.fate] += 1
        return reply

    def must(self, method: str, path: str, body: object = None, token: str = "") -> Any:
        reply = self.send(method, path, body, token)
        require(reply.fate is Fate.DONE, f"{method} {path} was {reply.fate.value}: {reply.body}")
        return reply.body

    def total(self, path: str, **query: str) -> int:
        return int(self.must("GET", f"{path}?{urlencode({**query, 'limit': 1})}")["total"])

    def items(self, path: str, **query: str) -> list[Any]:
        found = []
        while True:
            page = self.must("GET", f"{path}?{urlencode({**query, 'limit': 1000})}")
            found += page["items"]
            if not page["next"]:
                return found
            query["cursor"] = page["next"]
