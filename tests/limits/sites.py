"""Putting one check at a time on a subcloud, at a limit and just over it."""
import hashlib
import json
import re

from harness import wait_for
from harness.clock import Clock
from harness.rollouts import Rollout

IN_SYNC = "^in-sync"
RARELY = {"interval": "1h", "retry_max": "1h"}


def edge(limit):
    """The two sizes to try, for a limit that can be met exactly."""
    return limit, limit + 1


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def sparse(path, size):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size)
    return path


def lay_out(folder, names, content=""):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def padded(text, size):
    """Bytes of exactly this size, for a format that ignores blank lines."""
    assert len(text) <= size
    return text.encode().ljust(size, b"\n")


def movable_clock(lab):
    """A clock whose monotonic time moves too, for a limit of minutes or hours."""
    clock = Clock(lab)
    clock.env.update(FAKETIME_DONT_FAKE_MONOTONIC=0, FAKETIME_NO_CACHE=1)
    return clock


class Site:
    """The subcloud `site`. Each check replaces the one before it under a new name, so that no
    verdict can be left over."""

    def __init__(self, controller, agent=None, **entry):
        self.controller, self.agent, self.entry = controller, agent, entry
        self.folder = controller.lab.folder
        self.count = 0

    @classmethod
    def with_agent(cls, controller, *flags):
        return cls(controller, controller.agent("site", "host-1", *flags))

    @property
    def check(self):
        return f"check-{self.count}"

    def apply(self, check, status=0):
        self.count += 1
        fleet = {"checks": {self.check: {**RARELY, **check}}}
        if self.entry:
            fleet["subclouds"] = {"site": self.entry}
        return self.controller.apply(json.dumps(fleet), "--prune", status=status)

    def verdict(self):
        """The status and the reason, once an audit has ended."""
        def audited():
            seen = self.controller.check("site", self.check)
            assert "under way" not in seen["reason"] and "is offline" not in seen["reason"], seen
            return f"{seen['status']}: {seen['reason']}"
        return wait_for(audited)

    def judge(self, check):
        self.apply(check)
        return self.verdict()

    def try_both(self, make, sizes, under, over):
        """make(site, size) prepares the site and returns a check. The verdicts are patterns."""
        for size, pattern in zip(sizes, (under, over), strict=True):
            verdict = self.judge(make(self, size))
            assert re.search(pattern, verdict), f"at {size:,}: {verdict}"

    def roll_out(self, check, state="complete", **policy):
        """The rollout and its step, which must end in this state."""
        self.apply(check)
        rollout = Rollout(self.controller, policy, **{self.check: {**RARELY, **check}})
        step = rollout.wait_end(state)
        wait_for(lambda: rollout.state() != "running")
        if rollout.state() == "paused":
            rollout.abort()
        return rollout, step
