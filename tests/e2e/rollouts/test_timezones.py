"""What is said of a timezone that the controller lacks, and of windows when the clocks change."""
import shutil
import time
from datetime import datetime

import pytest

from harness.clock import Clock
from harness.namespace import Namespace
from harness.stage import Stage

ZONEINFO = "/usr/share/zoneinfo"


def controller_with_zones(lab, *names):
    """A controller that sees only these files of tzdata, and the folder that holds them."""
    folder = lab.folder / "zoneinfo"
    folder.mkdir()
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(f"{ZONEINFO}/{name}", folder / name)
    mounts = Namespace(lab, "mount")
    mounts.run("mount", "--bind", folder, ZONEINFO)
    return lab.controller(wrapper=mounts.wrapper), folder


def refusal(controller, zone):
    return controller.cli("subcloud", "add", "x", "--timezone", zone, status=1).stderr


def test_an_unknown_timezone_is_refused_with_its_cause(lab):
    # As in Debian 13, the list has the old names, but their files are in another package.
    controller, folder = controller_with_zones(lab, "tzdata.zi", "Europe/Berlin")
    assert "write America/New_York, or install tzdata-legacy" in refusal(controller, "US/Eastern")
    assert "install tzdata-legacy" in refusal(controller, "EST5EDT")
    for typo in "Europe/Berlim", "europe/berlin", "Berlin":
        assert refusal(controller, typo).endswith('; did you mean "Europe/Berlin"?\n')
    assert "tzdata" not in refusal(controller, "Mars/Olympus_Mons")

    (folder / "Europe/Rome").write_bytes(b"TZif")
    assert "its file cannot be read" in refusal(controller, "Europe/Rome")
    (folder / "tzdata.zi").unlink()
    assert "for an old name install tzdata-legacy" in refusal(controller, "US/Pacific")
    shutil.rmtree(folder / "Europe")
    assert refusal(controller, "Europe/Paris").endswith("; install tzdata on the controller\n")


def test_steps_say_why_a_stored_timezone_is_gone(lab):
    controller, folder = controller_with_zones(lab, "tzdata.zi")
    (folder / "US").mkdir()
    shutil.copy(f"{ZONEINFO}/America/New_York", folder / "US/Eastern")
    stage = Stage(controller, "boston/1")
    stage.apply(groups={"default": {"window": {"days": ["sun"]}}},
                subclouds={"boston": {"timezone": "US/Eastern"}})
    controller.stop()
    shutil.rmtree(folder / "US")
    controller.start()
    stage.wait_step(stage.start("a"), "boston/1", "deferred", "install tzdata-legacy")


def clock_at(lab, when):
    """The environment for a program whose wall clock runs on from this time."""
    return Clock(lab, f"{round(datetime.fromisoformat(when).timestamp() - time.time()):+}").env


# Berlin's clocks go forward at 02:00 on 2030-03-31, and back at 03:00 on 2030-10-27.
@pytest.mark.parametrize("now, windows", [
    ("2030-03-30T22:30+01:00", {
        ("05:00", "06:00"): "opens in 5h",
        ("02:00", "03:00"): "opens in 1d2h; it is skipped on 2030-03-31, when the clocks"}),
    ("2030-10-27T02:31+02:00", {
        ("05:00", "06:00"): "opens in 3h",
        ("02:10", "02:20"): "opens in 3"}),  # Thirty-odd minutes, in the hour's second pass.
], ids=["spring", "autumn"])
def test_the_wait_for_a_window_counts_a_change_of_the_clocks(lab, now, windows):
    env = clock_at(lab, now)
    controller = lab.controller(env=env)
    controller.agent("berlin", "1", env=env)
    stage = Stage(controller)
    for (opens, closes), words in windows.items():
        stage.apply(groups={"default": {"window": {"from": opens, "to": closes}}},
                    subclouds={"berlin": {"timezone": "Europe/Berlin"}})
        rollout = stage.start("a")
        detail = stage.wait_step(rollout, "berlin/1", "deferred", "opens in")["detail"]
        assert words in detail
        stage.rollout("abort", rollout)
