"""Ways to stand on both sides of a limit of size, and of one of time."""
import select
import time

from harness import wait_for
from harness.clock import Clock

UNKNOWABLE = {"kind": "file", "path": "/${labels.missing}"}
LEAD_S = 2  # A skip ends this long before a limit, so that one which is shorter shows.
EARLY_S = 0.5  # How late a trial may have seen the time begin.
SLACK_S = 4  # How late a busy machine may be.


def names(count, prefix="n"):
    return [f"{prefix}{number}" for number in range(count)]


def apply(controller, query="", **sections):
    return controller.api("POST", f"/apply{query}", sections)


def must(reply):
    """The JSON of a reply that must be a success."""
    assert reply.ok, f"{reply.status} {reply.text[:500]}"
    return reply.json if reply.body else None


def names_limit(text, limit):
    """`limit` is a number, or the words that the message has for it."""
    spellings = [limit] if isinstance(limit, str) else [f"{limit:,}", str(limit)]
    return any(each in text for each in spellings)


def refused(reply, limit, status=(400, 409)):
    assert reply.status in status and names_limit(reply.text, limit), (reply.status,
                                                                       reply.text[:500])


def changes_made(controller):
    return controller.get("/history", limit=1)["total"]


def try_both_sides(controller, send, limit, words=None):
    """send(limit) works. send(limit + 1) is refused, names the limit, and changes nothing."""
    must(send(limit))
    before = changes_made(controller)
    refused(send(limit + 1), words or limit)
    assert changes_made(controller) == before


def raise_alarms(controller, subclouds, checks, prefix="n"):
    """One for each pair, and so as many events."""
    must(apply(controller, checks=dict.fromkeys(names(checks), UNKNOWABLE),
               subclouds=dict.fromkeys(names(subclouds, prefix), {"hosts": {"h": {}}})))
    wait_for(lambda: controller.status()["alarms"]["minor"] == subclouds * checks)


def is_readable(connection):
    return bool(select.select([connection], [], [], 0)[0])


def is_hung_up(connection):
    """Whether the other end has closed it, however much there is still to read."""
    poll = select.poll()
    poll.register(connection, select.POLLRDHUP)
    return bool(poll.poll(0))


def takes(seconds, has_happened, since=None, slack=SLACK_S):
    """It happens that long after `since`, and no sooner. This waits in real time."""
    since = since or time.monotonic()
    wait_for(has_happened, f"the limit of {seconds} s to be met",
             timeout=since + seconds + slack - time.monotonic())
    assert time.monotonic() - since > seconds - EARLY_S


class SkippingClock(Clock):
    """Skips all clocks of the programs that get `env`, the monotonic ones too."""

    def __init__(self, lab):
        super().__init__(lab)
        self.skipped = 0
        self.env = {"LD_PRELOAD": self.env["LD_PRELOAD"].replace(".so", "MT.so"),
                    "FAKETIME_TIMESTAMP_FILE": self.file, "FAKETIME_NO_CACHE": 1}

    def now(self):
        return time.monotonic() + self.skipped

    def skip(self, seconds):
        self.skipped += seconds
        self.set(f"+{self.skipped:.3f}")

    def expect(self, seconds, has_happened, since=None, step=float("inf"), slack=SLACK_S):
        """It happens that long after `since`, and no sooner. It is asked for at every `step`."""
        since = since or self.now()
        while (left := since + seconds - LEAD_S - self.now()) > 0:
            assert not has_happened(), f"it happened after only {self.now() - since:.1f} s"
            self.skip(min(left, step))
        wait_for(has_happened, f"the limit of {seconds} s to be met", timeout=LEAD_S + slack)
        assert self.now() - since > seconds - EARLY_S
