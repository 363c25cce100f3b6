"""How long an enforced file stays wrong on a real agent, from an edit until its content is back.

The check's interval is an hour, so only the agent's watch can notice the edit. Enforcement stops
after three fixes of one spec in an hour, so each round has a file and a check of its own.
"""
import time
from collections.abc import Iterator

from figures import Figure
from lab import Lab

HEALED_MAX_S = 2
LOOK_PAUSE_S = 0.002
CONTENT = "managed\n"
POLICY = {"waves": [1, "10%"], "soak": "10m", "undo": True}


def is_at_rest(lab: Lab) -> bool:
    """A step that is still under way would keep the next fix waiting."""
    in_sync = lab.cli("status")["sync"]["in-sync"] == 1
    states = {each["state"] for each in lab.cli("rollout", "list", "--all")}
    return in_sync and states == {"complete"}


def heal_s(lab: Lab, name: str) -> float:
    file = lab.root("till") / name
    lab.wait_for(lambda: is_at_rest(lab), "the host to be in sync and at rest")
    began = time.monotonic()
    file.write_text("edited\n")
    lab.wait_for(lambda: file.read_text() == CONTENT, f"{name} to be healed", LOOK_PAUSE_S)
    return time.monotonic() - began


def run(lab: Lab, rounds: int) -> Iterator[Figure]:
    names = [f"conf-{number}" for number in range(rounds)]
    lab.start_agents("shop", ["till"])
    for name in names:
        (lab.root("till") / name).write_text(CONTENT)
    lab.apply(policies={"careful": POLICY},
              checks={name: {"kind": "file", "path": f"/{name}", "content": CONTENT,
                             "interval": "1h", "retry_max": "1h", "enforce": "careful"}
                      for name in names})
    yield Figure("an edit, until it is healed", [heal_s(lab, name) for name in names],
                 limit=HEALED_MAX_S)
    lab.wait_for(lambda: is_at_rest(lab), "the last fix to be kept")
