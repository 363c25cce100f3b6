"""What the controller has promised, to compare with what it holds and what the hosts did."""
import json
import re
from collections.abc import Mapping
from pathlib import Path

from figures import require
from soak.client import Client, Fate, Reply

Key = tuple[str, str]  # A sort of object, and a name.
Value = str | None  # A mark of the object's version; None if it does not exist.
PRESENT = "present"
FIX_LINE = re.compile(r"(\S+) runs a fix: .*echo (job-\d+)")

# Of other sorts there may be more than the ledger knows: the controller names them itself.
FULLY_KNOWN = {"subcloud", "check", "user", "secret"}


def mark_of_check(spec: Mapping[str, object]) -> str:
    return json.dumps([spec.get("fix"), spec.get("sources")])


class Ledger:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.allowed: dict[Key, set[Value]] = {("user", "admin"): {"admin"}}
        self.user_tokens: dict[str, str] = {}

    def values(self, key: Key) -> set[Value]:
        return self.allowed.get(key, {None})

    def names(self, sort: str) -> list[str]:
        return [name for each, name in self.allowed if each == sort]

    def promise(self, key: Key, value: Value) -> None:
        self.allowed[key] = {value}
        if value is None:
            del self.allowed[key]

    def permit(self, key: Key, value: Value) -> None:
        self.allowed[key] = self.values(key) | {value}

    def change(self, effects: Mapping[Key, Value], method: str, path: str,
               body: object = None) -> Reply:
        """A 404 or 409 counts as done, but only if an unanswered try can have done it."""
        reply = self.client.send(method, path, body)
        if reply.status in (404, 409):
            require(effects and all(value in self.values(key) for key, value in effects.items()),
                    f"{method} {path} contradicts an acknowledged change: {reply.body}")
            reply.fate = Fate.DONE
        for key, value in effects.items():
            if reply.fate is Fate.DONE:
                self.promise(key, value)
            elif reply.fate is Fate.UNKNOWN:
                self.permit(key, value)
        return reply

    def read_back(self) -> dict[Key, str]:
        items = self.client.items
        files = self.names("file")
        missing = self.client.must("POST", "/missing-files", {"sha256": files})["missing"]
        return {
            **{("subcloud", each["name"]): each["labels"].get("mark", PRESENT)
               for each in items("/subclouds")},
            **{("check", each["name"]): mark_of_check(each["spec"]) for each in items("/checks")
               if each["kind"] in ("file", "command")},
            **{("user", each["name"]): each["role"] for each in items("/users")},
            **{("secret", each["name"]): PRESENT for each in items("/secrets")},
            **{("token", each["id"]): PRESENT for each in items("/join-tokens")},
            **{("rollout", each["id"]): PRESENT for each in items("/rollouts")},
            **{("file", name): PRESENT for name in files if name not in missing}}

    def verify(self) -> None:
        held = self.read_back()
        keys = self.allowed.keys() | {key for key in held if key[0] in FULLY_KNOWN}
        wrong = [f"{' '.join(key)} is {held.get(key)}, not {self.values(key)}"
                 for key in sorted(keys) if held.get(key) not in self.values(key)]
        require(not wrong, f"{len(wrong)} objects differ from what was acknowledged: {wrong[:5]}")
        for name, token in self.user_tokens.items():
            if ("user", name) in held:
                require(self.client.must("GET", "/whoami", token=token)["name"] == name,
                        f"the token of {name} is another's")


class FixTally:
    """The fixes that a swarm's log says it ran. Each rollout's command names a job of its own."""

    def __init__(self, log_path: Path) -> None:
        self.log_path = log_path
        self.read_bytes = 0
        self.ran: set[tuple[str, str]] = set()

    def verify(self, job: str = "", completed_on: list[str] | None = None) -> None:
        with self.log_path.open("rb") as log:
            log.seek(self.read_bytes)
            lines, ending, _ = log.read().rpartition(b"\n")
        self.read_bytes += len(lines + ending)
        for fix in FIX_LINE.findall(lines.decode()):
            require(fix not in self.ran, f"{fix[0]} ran the fix of {fix[1]} twice")
            self.ran.add(fix)
        for subcloud in completed_on or []:
            require((subcloud, job) in self.ran, f"{job} is complete on {subcloud} but never ran")
