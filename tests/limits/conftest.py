"""Trials of docs/reference/limits.md, with the fixtures of tests/e2e and under caps."""
import resource
import signal

import pytest

from e2e.conftest import *  # noqa: F401, F403
from edges import SkippingClock

USUAL_CAPS = {"memory_mib": 1024, "seconds": 120}


@pytest.fixture(autouse=True)
def caps(request):
    """Cap the trial's time, and the memory of each process: they all inherit the cap from ours."""
    marker = request.node.get_closest_marker("caps")
    caps = {**USUAL_CAPS, **(marker.kwargs if marker else {})}

    def give_up(*_):
        pytest.fail(f"the trial took more than {caps['seconds']} s")

    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (caps["memory_mib"] << 20, before[1]))
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(caps["seconds"])
    yield
    signal.alarm(0)
    resource.setrlimit(resource.RLIMIT_DATA, before)


@pytest.fixture
def clock(lab):
    return SkippingClock(lab)


@pytest.fixture
def skipping(lab, clock):
    """A running controller on that clock."""
    return lab.controller(env=clock.env)
