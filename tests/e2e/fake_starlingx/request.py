"""A request as a service sees it, and the two ways in which it ends."""
import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

Reply = tuple[int, Any]  # The body is bytes, or a value to send as JSON.


class Refusal(Exception):
    """Each service sends this in a shape of its own."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status, self.reason = status, reason


@dataclass
class Request:
    service: str
    method: str
    target: str
    headers: dict[str, str]
    body: bytes

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query))

    def words_after(self, prefix: str) -> list[str]:
        """The rest of the path, in parts. There are none if it starts otherwise."""
        rest = self.path.removeprefix(prefix) if self.path.startswith(prefix) else ""
        return [unquote(word) for word in rest.split("/") if word]

    def json(self) -> Any:
        if not self.headers.get("content-type", "").startswith("application/json"):
            raise Refusal(415 if self.body else 400, "A JSON body is required")
        try:
            return json.loads(self.body)
        except ValueError:
            raise Refusal(400, "The body is not JSON") from None

    def file(self) -> tuple[str, bytes] | None:
        """The name and content of the part `file` of a multipart form."""
        _, _, boundary = self.headers.get("content-type", "").partition("boundary=")
        for part in self.body.split(b"--" + boundary.encode())[1:-1] if boundary else []:
            head, content = part.split(b"\r\n\r\n", 1)
            if name := re.search(r'name="file"; filename="([^"]+)"', head.decode()):
                return name[1], content.removesuffix(b"\r\n")
        return None
