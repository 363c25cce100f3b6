"""Fixtures for the end-to-end tests. `harness` has the classes that they return."""
import shutil
import tempfile
import zlib
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from fake_starlingx import ERAS  # noqa: E402
from harness import Lab  # noqa: E402
from harness.network import Peer  # noqa: E402
from harness.patches import Publisher  # noqa: E402
from harness.releases import COMMITS, Release  # noqa: E402
from harness.scheduling import OneAtATime, long_ones_first  # noqa: E402
from harness.starlingx import USM_ERAS, DistributedCloud  # noqa: E402


@pytest.fixture
def lab(request):
    """A folder, and the owner of every process that the test starts."""
    # Not tmp_path: a Unix socket's path holds only 107 bytes.
    lab = request.node.lab = Lab(Path(tempfile.mkdtemp(prefix="muster-")),
                                 on_postgresql=getattr(request, "param", "") == "postgresql")
    yield lab
    problems = lab.close()
    shutil.rmtree(lab.folder, ignore_errors=True)
    if problems:
        pytest.fail("\n\n".join(problems), pytrace=False)


@pytest.fixture
def controller(lab):
    """A running controller with an empty fleet."""
    return lab.controller()


@pytest.fixture
def peer():
    """Makes servers that behave as told: peer(stay_silent)."""
    peers = []

    def make(behave):
        peers.append(Peer(behave))
        return peers[-1]
    yield make
    for each in peers:
        each.close()


@pytest.fixture
def era(request):
    """Each era of StarlingX, or those that the test's marker `eras` or `any_era` picks."""
    return ERAS[request.param]


@pytest.fixture
def dc(lab, era):
    """A running controller, and a way to start fake StarlingX subclouds of the era for it."""
    dc = DistributedCloud(lab, era=era)
    yield dc
    dc.cloud.close()


@pytest.fixture
def stx(lab, era):
    """The same, with a controller that also serves StarlingX's clients."""
    stx = DistributedCloud(lab, dcmanager=True, era=era)
    yield stx
    stx.cloud.close()


@pytest.fixture
def publisher(lab):
    """Makes and signs patches."""
    return Publisher(lab)


@pytest.fixture(params=COMMITS, ids=lambda commit: commit[:7])
def release(request):
    """Each released commit, built."""
    return Release(request.param)


def eras_of(test):
    """The eras that the test runs on. Where several are alike to it, all but one are heavy. The
    test's name picks that one, so every era gets a share of the default run."""
    marker = test.get_closest_marker("eras")
    names = list(marker.args if marker else ERAS)
    if test.get_closest_marker("any_era"):
        alike = names
    elif set(USM_ERAS) <= set(names):
        alike = USM_ERAS
    else:
        return names
    heavy = set(alike) - {alike[zlib.crc32(test.name.encode()) % len(alike)]}
    return [pytest.param(name, marks=pytest.mark.heavy if name in heavy else ()) for name in names]


def pytest_generate_tests(metafunc):
    if "era" in metafunc.fixturenames:
        metafunc.parametrize("era", eras_of(metafunc.definition), indirect=True)
    if metafunc.definition.get_closest_marker("both_databases") and "lab" in metafunc.fixturenames:
        metafunc.parametrize("lab", ["sqlite", pytest.param("postgresql", marks=pytest.mark.heavy)],
                             indirect=True)


@pytest.hookimpl(trylast=True)  # After -m and -k have left tests out.
def pytest_collection_modifyitems(items):
    items[:] = long_ones_first(items)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """Show the end of each log beside a failure."""
    report = (yield).get_result()
    if report.failed and call.when != "teardown" and hasattr(item, "lab"):
        report.sections += [(f"log of {each.label}", each.tail()) for each in item.lab.processes]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return OneAtATime(config, log)
