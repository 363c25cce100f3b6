"""An abort of a rollout at each point of a fix on a StarlingX subcloud, and fix_timeout."""
import pytest
from harness import wait_for
from harness.starlingx import ROOT_CA_ALARM, with_sw_patch
from harness.vim import CHECKS, KUBE, finish, patch_strategy, start, wait_strategy


def actions(subcloud):
    return [body["action"] for _, path, body in subcloud.vim_bodies if path.endswith("/actions")]


def hold_a_look(subcloud, path):
    subcloud.paused.add(path)
    wait_for(lambda: subcloud.waiting)


def wait_looks(subcloud, path):
    """After two more looks, a whole round has begun and ended."""
    looks = subcloud.reads(path)
    wait_for(lambda: subcloud.reads(path) >= looks + 2)


@pytest.mark.eras("22.12", "r10")
def test_an_abort_is_passed_on_once_and_a_new_rollout_goes_on(dc, era):
    edge = dc.add(hold_at="applying")
    path = f"/api/orchestration/{patch_strategy(era)}/strategy"
    dc.release_patch(dc.patch_id(1))
    rollout = start(dc, "patching")
    wait_strategy(edge, "applying")
    edge.lose_reply.append(("POST", f"{path}/actions"))
    edge.paused.add(f"{path}/actions")
    dc.controller.cli("rollout", "abort", rollout)
    wait_for(lambda: edge.writes.count(("POST", f"{path}/actions")) == 2)
    edge.hold_at = "aborting"
    edge.paused.clear()
    wait_strategy(edge, "aborting")
    dc.controller.restart()
    wait_looks(edge, path)
    edge.hold_at = ""
    left = "a deployment that had begun stays open" if era.usm else "the patches stay applied there"
    assert left in finish(dc, rollout, "skipped")
    assert (actions(edge), edge.strategies) == (["apply-all", "abort"], {})

    assert "start a new one" in dc.controller.cli("rollout", "retry", rollout, status=1).stderr
    dc.controller.wait_check("edge", "patching", "out-of-sync")
    finish(dc, start(dc, "patching"))


@pytest.mark.eras("r12")
def test_an_abort_is_passed_on_when_the_check_no_longer_applies(dc):
    edge = dc.add(checks=CHECKS, hold_at="applying")
    rollout = start(dc, "k8s")
    wait_strategy(edge, "applying")
    dc.declare(edge, checks={"k8s": {**CHECKS["k8s"], "select": "subcloud=other"}})
    dc.controller.cli("rollout", "abort", rollout)
    assert "VIM aborted the kube-upgrade strategy" in finish(dc, rollout, "skipped")


@pytest.mark.any_era
def test_an_abort_before_any_write_needs_no_answer(dc):
    edge = dc.add(checks=CHECKS, replies={KUBE: (503, b"")})
    rollout = start(dc, "k8s")
    wait_looks(edge, KUBE)
    dc.controller.cli("rollout", "abort", rollout)
    assert "no strategy was running; nothing was changed there" in finish(dc, rollout, "skipped")
    assert edge.writes == []


@with_sw_patch
def test_an_abort_stops_the_preparation_between_two_writes(dc):
    edge = dc.add(paused={"/v1/upload"})
    dc.release_patch("A")
    rollout = start(dc, "patching")
    wait_for(lambda: edge.writes)
    dc.controller.cli("rollout", "abort", rollout)
    edge.paused.clear()
    assert "what was done there stays (last: upload" in finish(dc, rollout, "skipped")
    assert edge.writes == [("POST", "/v1/upload")]


@pytest.mark.any_era
@pytest.mark.parametrize("state", ["building", "ready-to-apply"])
def test_a_strategy_that_was_not_applied_is_deleted(dc, state):
    edge = dc.add(checks=CHECKS, hold_at="building")
    rollout = start(dc, "k8s")
    wait_strategy(edge, "building")
    if state == "ready-to-apply":  # The abort comes while Muster is looking.
        hold_a_look(edge, KUBE)
    dc.controller.cli("rollout", "abort", rollout)
    if state == "building":
        wait_looks(edge, KUBE)
    edge.hold_at = ""
    edge.paused.clear()
    assert "deleted before it was applied; nothing was changed" in finish(dc, rollout, "skipped")
    assert edge.writes == [("POST", KUBE), ("DELETE", KUBE)]


@pytest.mark.eras("r12")
@pytest.mark.parametrize("end, state, words, left", [
    ("aborted", "skipped", "may trust the old root CA, the new one or both", []),
    ("abort-failed", "failed", "could not be unlocked; hosts may be left locked",
     ["kube-rootca-update"])])
def test_the_step_says_how_an_abort_ended(dc, end, state, words, left):
    edge = dc.add(checks=CHECKS, alarms=[ROOT_CA_ALARM], hold_at="applying", abort_ends_as=end)
    rollout = start(dc, "root")
    wait_strategy(edge, "applying")
    dc.controller.cli("rollout", "abort", rollout)
    assert words in finish(dc, rollout, state)
    assert list(edge.strategies) == left


@pytest.mark.eras("master")
def test_a_strategy_that_cannot_be_stopped_runs_to_its_end(dc):
    edge = dc.add(checks=CHECKS, hold_at="applying")
    rollout = start(dc, "k8s")
    wait_strategy(edge, "applying")
    dc.controller.cli("rollout", "abort", rollout)
    wait_for(lambda: actions(edge).count("abort") >= 2)
    edge.hold_at = ""
    finish(dc, rollout)
    assert (edge.kubernetes, edge.strategies) == ("v1.25.3", {})


@with_sw_patch
def test_an_abort_holds_back_the_work_after_a_strategy(dc):
    edge, path = dc.add(), "/api/orchestration/sw-patch/strategy"
    dc.release_patch("A")
    finish(dc, start(dc, "patching"))
    dc.controller.cli("patch", "commit", "A")
    dc.release_patch("B", requires="A")
    edge.hold_at = "applying"
    rollout = start(dc, "patching")
    wait_strategy(edge, "applying")
    hold_a_look(edge, path)
    dc.controller.cli("rollout", "abort", rollout)
    edge.hold_at = ""
    edge.paused.clear()
    assert "applied, but the work after it was not finished" in finish(dc, rollout, "skipped")
    assert (edge.patches["A"]["repostate"], edge.strategies) == ("Applied", {})


@pytest.mark.any_era
def test_an_abort_leaves_the_strategy_of_someone_else_alone(dc):
    edge = dc.add(checks=CHECKS, hanging={KUBE}, hold_at="applying")
    rollout = start(dc, "k8s")
    wait_for(lambda: edge.reads(KUBE))
    dc.controller.cli("rollout", "abort", rollout)
    dc.controller.stop()
    edge.strategies["kube-upgrade"] = {"uuid": "theirs", "state": "applying",
                                       "alarm-restrictions": "strict"}
    edge.hanging.clear()
    dc.controller.start()
    assert "it had no strategy of Muster's" in finish(dc, rollout, "skipped")
    assert edge.writes == []


def with_fix_timeout(timeout):
    return {"k8s": {**CHECKS["k8s"], "fix_timeout": timeout}}


@pytest.mark.eras("r12", "master")
def test_a_strategy_is_aborted_at_fix_timeout_if_vim_allows_it(dc, era):
    edge = dc.add(checks=with_fix_timeout("12s"), hold_at="applying")
    rollout = start(dc, "k8s")
    left = "its strategy is left as it is" if era.name == "master" else "VIM is now aborting"
    assert ("did not end within fix_timeout; the last news was: the kube-upgrade strategy for "
            f"v1.25.3 is applying; {left}") in finish(dc, rollout, "failed")
    assert actions(edge) == ["apply-all", "abort"]


@pytest.mark.any_era
def test_a_strategy_that_never_started_is_deleted_at_fix_timeout(dc):
    edge = dc.add(checks=with_fix_timeout("12s"), replies={f"{KUBE}/actions": (503, b"")})
    assert "deleted before it was applied" in finish(dc, start(dc, "k8s"), "failed")
    assert edge.strategies == {}


@pytest.mark.any_era
def test_a_silent_vim_does_not_hold_up_the_end_at_fix_timeout(dc):
    edge = dc.add(checks=with_fix_timeout("8s"), hold_at="building")
    rollout = start(dc, "k8s")
    wait_strategy(edge, "building")
    edge.hanging.add(KUBE)
    assert "its strategy is left as it is" in finish(dc, rollout, "failed")
