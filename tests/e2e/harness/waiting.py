"""Waiting for a condition, never for a fixed time."""
import inspect
import time

DEADLINE_S = 90  # Far above need: a sanitizer build on a busy machine must pass too.


def wait_for(condition, what=None, timeout=DEADLINE_S):
    """Return the first true value of condition().

    A failed assertion inside it counts as "not yet", and the last one is shown at the deadline.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.01
    while True:
        try:
            last = condition()
            if last:
                return last
        except AssertionError as error:
            last = error
        if time.monotonic() > deadline:
            what = what or inspect.getsource(condition).strip()
            raise AssertionError(f"waited {timeout}s for {what}\nlast seen: {last!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)
