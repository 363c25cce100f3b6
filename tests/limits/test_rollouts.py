"""How many rollouts there can be, what they accept and list, and how long they wait."""
import re
import shutil
import signal
from datetime import datetime

import pytest

from edges import EARLY_S, SLACK_S, apply, must, names, refused, takes
from harness import Namespace, wait_for
from harness.rollouts import Rollout
from harness.stage import HEALTHY, Stage, fixable
from trials import KIB, row

ROLLOUTS = "Rollouts"
FILE = {"kind": "file", "path": "/x", "content": "x"}
NEVER_JOINED = {"hosts": {"h": {}}}


def start(controller, *checks, query="", **keys):
    return controller.api("POST", f"/rollouts{query}", {"checks": checks, **keys})


def hook(size):
    return ["x" * (size - len('[""]'))]


@pytest.mark.parametrize("key, at, over, words", [
    row(ROLLOUTS, "`delay`", "delay", "7d", "7d1ms", "7d"),
    row(ROLLOUTS, "`soak`", "soak", "30d", "30d1ms", "30d"),
    row(ROLLOUTS, "`confirm_within`", "confirm_within", "1d", "1d1ms", "1d"),
    row(ROLLOUTS, "`confirm_within`", "confirm_within", "1s", "999ms", "1s", id="least_confirm"),
    row(ROLLOUTS, "Entries in", "waves", [*range(1, 17)], [*range(1, 18)], 16),
    row(ROLLOUTS, "A percentage", "max_failures", "100%", "100.01%", "100%"),
    row(ROLLOUTS, "A percentage", "waves", ["0.01%"], ["0.011%"], "two decimals", id="decimals"),
    *(row(ROLLOUTS, "A `before`", key, hook(16 * KIB), hook(16 * KIB + 1), 16 * KIB, id=key)
      for key in ("before", "after")),
    *(row(ROLLOUTS, "A count", key, 1_000_000, 1_000_001, 1_000_000, id=key)
      for key in ("max_parallel", "hosts_at_once", "max_failures", "min_available")),
])
def test_a_key_of_a_policy(controller, key, at, over, words):
    must(apply(controller, checks={"c": FILE}, subclouds={"a": NEVER_JOINED}))
    for send in (lambda value: apply(controller, policies={"p": {key: value}}),
                 lambda value: start(controller, "c", **{key: value})):
        must(send(at))
        refused(send(over), words)


@pytest.mark.limit(ROLLOUTS, "Rollouts that have not")
def test_open_rollouts(controller):
    def undo(rollout, subcloud):
        return controller.api("POST", f"/rollouts/{rollout}/undo",
                              {"select": f"subcloud={subcloud}"})
    controller.swarm(2)
    must(apply(controller, subclouds={"away": NEVER_JOINED},
               checks={name: {**FILE, "path": f"/{name}"} for name in names(101)}))
    ids = [must(start(controller, name, max_parallel=2))["id"] for name in names(100)]
    refused(start(controller, "n100"), 100)

    wait_for(lambda: all(each["counts"]["complete"] == 2 for each in controller.items("/rollouts")))
    controller.cli("host", "lock", "sim-1/host-1")  # So that the undos stay open too.
    for rollout in ids:
        must(undo(rollout, "sim-1"))
    refused(undo(ids[0], "sim-2"), 200)


@pytest.mark.limit(ROLLOUTS, "Automatic rollouts")
def test_automatic_rollouts(controller):
    """Each check's first certificate is a rollout of its own, and none of them can end."""
    agent = controller.agent("site", files={"/hold": ""})
    wait = ["sh", "-c", "while [ -e hold ]; do sleep 0.1; done"]
    must(apply(controller, checks={
        name: {"kind": "certificate", "cert_file": f"/{name}.crt", "key_file": f"/{name}.key",
               "names": ["a.example"], "reload": wait} for name in names(51)}))
    wait_for(lambda: controller.get("/rollouts")["total"] >= 50)
    controller.cli("audit", "--wait", status=None)
    assert controller.get("/rollouts")["total"] == 50
    agent.path("/hold").unlink()
    wait_for(lambda: controller.get("/rollouts/51"))


@pytest.mark.limit(ROLLOUTS, "Ended rollouts")
@pytest.mark.parametrize("fix, state", [("true", "complete"), ("false", "failed")])
def test_ended_rollouts(controller, fix, state):
    controller.swarm(1)
    must(apply(controller, checks={"c": {"kind": "command", "run": ["true"], "fix": [fix]}}))
    for count in range(1, 102):
        rollout = must(start(controller, "c", force=True, max_failures=1))["id"]
        wait_for(lambda: controller.get(f"/rollouts/{rollout}")["state"] == state)
        assert controller.get("/rollouts", limit=1)["total"] == min(count, 100)
    assert controller.api("GET", "/rollouts/1").status == 404


@pytest.mark.limit(ROLLOUTS, "How long the first")
def test_the_opening_audit(controller):
    stage = Stage(controller, "quick/1", "slow/1")
    stage.put("stall", "slow/1")
    rollout = stage.start("a", "--max-parallel", 2)
    takes(5, stage.fixes)
    stage.remove("stall")
    stage.wait_step(rollout, "slow/1", "complete")


def lasts(step, seconds):
    began, ended = (datetime.fromisoformat(step[key]) for key in ("started_at", "finished_at"))
    assert -EARLY_S < (ended - began).total_seconds() - seconds < SLACK_S, step


@pytest.mark.limit(ROLLOUTS, "How long a step waits for")
def test_a_fix_that_is_never_reported(controller):
    stage = Stage(controller, "a/1")
    stage.apply(checks={"a": fixable("a", fix_timeout="3s")})
    stage.put("hold")
    rollout = stage.start("a")
    stage.wait_begun(1)
    stage.agents["a/1"].send(signal.SIGSTOP)
    lasts(stage.wait_step(rollout, "a/1", "failed"), 3 + 10)


@pytest.mark.limit(ROLLOUTS, "How long a step waits between")
def test_a_next_check_that_is_unknown(controller):
    stage = Stage(controller, "a/1")
    stage.apply(checks={"b": fixable("b", run=["sh", "-c", "[ -e a.fixed ] && exit 3; false"],
                                     timeout="2s")})
    lasts(stage.wait_step(stage.start("a", "b"), "a/1", "failed", "b is unknown"), 2 + 10)


@pytest.mark.limit(ROLLOUTS, "A hook, or")
@pytest.mark.parametrize("sleep, state", [(2, "complete"), (60, "failed")])
def test_a_slow_hook(controller, sleep, state):
    controller.agent("site")
    step = Rollout(controller, {"before": ["sleep", str(sleep)]}, a=fixable("a", fix_timeout="1s"),
                   b=fixable("b", fix_timeout="4s")).wait_end(state)
    lasts(step, min(sleep, 4))


@pytest.mark.limit(ROLLOUTS, "An undo by")
@pytest.mark.parametrize("sleep, state", [(3, "undone"), (60, "failed")])
def test_a_slow_undo(controller, sleep, state):
    controller.agent("site")
    undo = ["sh", "-c", f"sleep {sleep}; rm a.fixed"]
    step = Rollout(controller, {"undo": True}, a=fixable("a", fix_timeout="2s", undo=undo),
                   b=fixable("b", fix_timeout="3s", fix=["false"], undo=[])).wait_end(state)
    lasts(step, min(sleep, 2 + 10 + 3 + 10))


@pytest.mark.limit(ROLLOUTS, "How long an undo")
def test_an_undo_whose_gate_stays_closed(controller):
    controller.agent("site")
    rollout = Rollout(controller, {"undo": True, "confirm_within": "3s", "gates": ["healthy"]},
                      a=fixable("a", fix=["sh", "-c", "touch sick; false"], undo=["true"]),
                      healthy=HEALTHY)
    lasts(rollout.wait_end("failed"), 3 + 10)


@pytest.mark.limit(ROLLOUTS, "Time until")
def test_a_timezones_file(lab, clock):
    def is_known():
        return apply(controller, "?dry_run=true", subclouds={"a": {"timezone": "Here"}}).ok
    (zones := lab.folder / "zones").mkdir()
    shutil.copy("/usr/share/zoneinfo/tzdata.zi", zones)
    mounts = Namespace(lab, "mount")
    mounts.run("mount", "--bind", zones, "/usr/share/zoneinfo")
    controller = lab.controller(wrapper=mounts.wrapper, env=clock.env)
    assert not is_known()
    shutil.copy("/usr/share/zoneinfo/Europe/Berlin", zones / "Here")
    clock.expect(10, is_known)
    (zones / "Here").unlink()
    clock.expect(3600, lambda: not is_known())


@pytest.mark.limit(ROLLOUTS, "Output of")
@pytest.mark.parametrize("lost", ["", "?"])
def test_the_output_of_a_fix(controller, lost):
    output = "<" + "x" * (4 * KIB - 2) + ">"
    controller.agent("site", files={"/output": lost + output})
    rollout = Rollout(controller, {}, a=fixable("a", fix=["sh", "-c", "cat output; false"]))
    assert rollout.wait_end("failed")["output"] == output


@pytest.mark.limit(ROLLOUTS, "Steps that a dry")
@pytest.mark.limit(ROLLOUTS, "Names that a dry")
def test_what_a_dry_run_lists(controller):
    controller.idle_built_ins()
    controller.swarm(1001)
    must(apply(controller, checks={"c": FILE}))
    controller.cli("audit", "--wait", status=None)
    for select, count in ("subcloud!=sim-2", 1000), ("subcloud", 1001):
        plan = must(start(controller, "c", query="?dry_run=true", select=select, waves=[100, 201]))
        assert (len(plan["steps"]), plan["total"]) == (1000, count)
        assert [(len(wave["names"]), wave["count"]) for wave in plan["waves"][:2]] == [
            (100, 100), (100, 101)]


@pytest.mark.limit(ROLLOUTS, "Things that a dry")
def test_what_cannot_be_undone(controller):
    """With no credentials, the address is never asked."""
    must(apply(controller, subclouds=dict.fromkeys(
        names(1001), {"access": "starlingx", "address": "127.0.0.1"})))
    for select in "subcloud!=n0", "subcloud":
        plan = must(start(controller, "patching", query="?dry_run=true", select=select))
        assert len(plan["cannot_undo"]) == 1000


@pytest.mark.limit(ROLLOUTS, "Failed steps")
@pytest.mark.parametrize("count", [10, 11])
def test_what_a_wait_lists(controller, count):
    controller.swarm(count)
    must(apply(controller, subclouds=dict.fromkeys(names(count, "away-"), NEVER_JOINED),
               checks={"c": {"kind": "command", "run": ["false"], "fix": ["false"]}}))
    rollout = must(start(controller, "c", max_failures="100%", max_parallel=count))["id"]
    shown = controller.cli("rollout", "wait", rollout, status=None).stdout
    assert [len(set(re.findall(rf"{prefix}-\d+", shown))) for prefix in ("sim", "away")] == [10, 10]
    assert shown.count("1 more") == 2 * (count - 10), shown
