"""Waves, soak, hooks, min_available and undo, as a policy brings them together."""
import pytest

from harness import wait_for
from harness.shop import HOOKS, Shop
from harness.stage import Stage, fixable

SITES = ["a/1", "b/1", "c/1"]


def test_a_change_that_goes_bad_in_the_soak_reaches_one_site_and_is_undone(controller):
    shop = Shop(controller, *SITES, soak="10s", **HOOKS)
    shop.want("slow-poison")
    rollout = shop.start()
    [first] = shop.wait_steps(rollout, "soaking")
    shop.agents[first].write("poisoned", "")

    assert shop.wait_state(rollout, "paused")["failures"] == 1
    assert "till-up went out of sync during the soak" in shop.steps(rollout)[first]["detail"]
    assert shop.wait_steps(rollout, "undone") == shop.begun(rollout) == [first]
    assert set(shop.contents().values()) == {"old"}
    assert shop.hooks() == [f"{first} before", f"{first} after"] * 2
    assert shop.alarms("rollout-failed")
    why = controller.cli("why", first.split("/")[0], status=None).stdout
    assert "was undone" in why and f"muster rollout retry {rollout}" in why


def test_a_good_change_goes_through_its_waves_and_can_be_undone(controller):
    shop = Shop(controller, *SITES, soak="1s", first="subcloud=c")
    shop.want("new")
    rollout = shop.rollout("start", "conf", "--wait")["id"]
    steps = shop.steps(rollout)
    assert [steps[site]["wave"] for site in SITES] == [2, 2, 1]
    assert steps["c/1"]["finished_at"] <= min(steps[site]["started_at"] for site in SITES[:2])
    assert set(shop.contents().values()) == {"new"}

    shop.agents["b/1"].write("till.conf", "edited by hand")
    undo = shop.rollout("undo", rollout)["id"]
    shop.wait_state(undo, "failed")
    assert shop.contents() == {"a/1": "old", "b/1": "edited by hand", "c/1": "old"}
    assert shop.wait_steps(rollout, "undone", 2) == ["a/1", "c/1"]
    assert shop.rollout("show", rollout)["failures"] == 0
    controller.wait_check("a", "conf", "out-of-sync")


def test_passing_over_a_failed_first_wave_risks_only_one_more_site(controller):
    shop = Shop(controller, *SITES, max_failures="100%", confirm_within="2s")
    shop.want("bad")
    rollout = shop.start()
    shop.wait_state(rollout, "paused")
    shop.rollout("resume", rollout)
    shop.wait_steps(rollout, "undone", 2)
    shop.wait_state(rollout, "paused")
    assert len(shop.begun(rollout)) == 2

    shop.want("good")
    shop.rollout("retry", rollout, "--wait")
    assert sorted(step["wave"] for step in shop.steps(rollout).values()) == [1, 2, 2]


def test_a_spec_that_changes_during_a_soak_takes_the_host_back_to_the_waves(controller):
    shop = Shop(controller, *SITES, soak="1h")
    shop.want("one")
    rollout = shop.start()
    [first] = shop.wait_steps(rollout, "soaking")
    shop.want("two")
    shop.wait_steps(rollout, "pending", 3)
    assert shop.wait_state(rollout, "paused")["failures"] == 0
    assert set(shop.contents().values()) == {"old"}

    shop.rollout("resume", rollout)
    assert shop.wait_steps(rollout, "soaking") == [first]
    assert sorted(shop.contents().values()) == ["old", "old", "two"]

    # An undo does not wait for the soak to end.
    assert shop.rollout("undo", rollout, "--wait")["counts"]["complete"] == 1
    assert set(shop.contents().values()) == {"old"}
    assert shop.wait_state(rollout, "aborted")["counts"]["undone"] == 1


@pytest.mark.heavy
def test_an_undo_waits_for_the_window_unless_it_is_wanted_now(controller):
    shop = Shop(controller, "a/1")
    shop.want("new")
    rollout = shop.rollout("start", "conf", "--wait")["id"]
    shop.apply(groups={"default": {"window": {"from": "02:00", "to": "03:00"}}})
    undo = shop.rollout("undo", rollout)["id"]
    shop.wait_steps(undo, "deferred")  # The site has no timezone, so its window never opens.
    shop.rollout("undo", rollout, "--now", "--wait")
    assert shop.contents() == {"a/1": "old"}
    shop.wait_state(undo, "complete")


@pytest.mark.parametrize("undo", [True, False])
def test_a_failed_before_hook_leaves_the_host_untouched_and_in_service(controller, undo):
    shop = Shop(controller, "a/1", undo=undo, **HOOKS)
    shop.agents["a/1"].write("no-before", "")
    shop.want("new")
    rollout = shop.start()
    shop.wait_steps(rollout, "failed")
    assert "the `before` hook failed" in shop.steps(rollout)["a/1"]["detail"]
    assert shop.hooks() == ["a/1 before", "a/1 after"] and shop.contents() == {"a/1": "old"}


def test_a_host_that_is_left_changed_and_failed_stays_out_of_service(controller):
    stage = Stage(controller, "a/1")
    stage.apply(policies={"default": HOOKS})
    stage.put("broken")
    rollout = stage.start("a")
    stage.wait_step(rollout, "a/1", "failed", "`after` has not run")

    stage.remove("broken")
    stage.rollout("retry", rollout, "--wait")
    assert (controller.lab.folder / "hooks").read_text() == "a/1 before\na/1 after\n"


def test_an_abort_tells_of_a_host_that_stays_out_of_service(controller):
    shop = Shop(controller, "a/1", undo=False, **HOOKS)
    shop.agents["a/1"].write("no-after", "")
    shop.want("new")
    rollout = shop.start()
    shop.wait_steps(rollout, "failed")
    assert "may be out of service" in shop.steps(rollout)["a/1"]["detail"]
    assert ("1 host may be out of service for want of `after`, which you must now run yourself"
            in controller.cli("rollout", "abort", rollout).stdout)


def test_min_available_holds_across_rollouts(controller):
    stage = Stage(controller, "x/1", "x/2", "x/3")
    stage.put("hold")
    first = stage.start("a", "--hosts-at-once", 3, "--min-available", 2)
    stage.wait_begun(1)
    second = stage.start("b", "--hosts-at-once", 3)
    stage.wait_step(second, "x/3", "pending", "min_available")
    stage.wait_step(first, "x/3", "pending", "min_available")
    assert stage.touched() == ["x/1"]
    stage.rollout("abort", second)

    controller.cli("host", "lock", "x/3")
    stage.remove("hold")
    stage.wait_step(first, "x/2", "deferred", "only 2 of the 3 hosts of x are in service")
    controller.cli("host", "unlock", "x/3")
    stage.rollout("wait", first)
    assert stage.most_at_once() == 1


def test_a_step_follows_needs_and_reboots_once_after_its_last_fix(controller):
    boot_id = "/proc/sys/kernel/random/boot_id"
    agent = controller.agent("a", "1", "--reboot-command",
                             f"echo rebooted >>order; date +%N >.{boot_id}",
                             files={boot_id: "1", "/order": ""})
    booted = ["grep", "-q", "rebooted", "order"]
    controller.apply(f"""
        checks:
          one: {{kind: command, run: {booted}, fix: [sh, -c, echo one >>order], reboot: true}}
          two: {{kind: command, run: {booted}, fix: [sh, -c, echo two >>order], reboot: true,
                 needs: [one]}}
    """)
    controller.cli("rollout", "start", "two", "one", "--wait")
    assert agent.path("order").read_text().split() == ["one", "two", "rebooted"]


@pytest.mark.heavy
@pytest.mark.both_databases
def test_a_soak_outlasts_a_restart_of_the_controller(controller):
    shop = Shop(controller, "a/1", "b/1", soak="4s")
    shop.want("new")
    rollout = shop.start()
    shop.wait_steps(rollout, "soaking")
    controller.restart()
    shop.wait_state(rollout, "complete")
    assert sorted(step["wave"] for step in shop.steps(rollout).values()) == [1, 2]


@pytest.mark.heavy
def test_an_abort_undoes_the_hosts_that_wait_between_two_phases(controller):
    stage = Stage(controller, "x/1", "x/2")
    stage.apply(checks={"a": fixable("a", phases=[["touch", "half"], ["touch", "a.fixed"]],
                                     undo=["rm", "half"])})
    controller.cli("host", "lock", "x/2")
    rollout = stage.start("a", "--undo", "--delay", "1h")
    stage.wait_step(rollout, "x/1", "deferred", "through the phases together")
    controller.cli("host", "unlock", "x/2")
    stage.wait_step(rollout, "x/1", "pending", "previous phase")
    stage.rollout("abort", rollout)
    stage.wait_step(rollout, "x/1", "undone", "aborted")
    wait_for(lambda: stage.rollout("show", rollout)["ended_at"])
    assert not stage.agents["x/1"].path("half").exists()


@pytest.mark.heavy
def test_a_check_that_the_first_wave_did_not_need_is_tried_on_one_site(controller):
    shop = Shop(controller, *SITES, confirm_within="2s", first="subcloud=a", max_failures=5)
    shop.want("bad", select="subcloud!=a")
    shop.apply(checks={"motd": {"kind": "file", "path": "/motd", "content": "hello"}})
    controller.cli("audit", "--wait", status=None)
    assert "the first wave does not need conf" in str(shop.rollout("start", "--all", "--dry-run"))
    rollout = shop.rollout("start", "--all")["id"]
    shop.wait_state(rollout, "paused")
    assert len(shop.wait_steps(rollout, "undone")) + 1 == len(shop.begun(rollout))


@pytest.mark.heavy
def test_a_site_that_is_in_sync_before_its_fix_ends_is_still_trying_that_fix(controller):
    stage = Stage(controller, *SITES)
    stage.put("a.fixed", "a/1")
    stage.put("hold", "b/1", "c/1")
    controller.cli("audit", "--wait", status=None)
    rollout = stage.start("a", "b", "--waves", 1, "--first", "subcloud=a", "--max-parallel", 3)
    stage.wait_begun(2)
    assert stage.touched() == ["a/1", "b/1"]

    stage.put("a.fixed", "b/1")
    controller.cli("audit", "--wait", status=None)
    controller.wait_check("b", "a", "in-sync")
    waiting = stage.steps(rollout)["c/1"]
    assert waiting["state"] == "pending" and "no earlier wave needed a" in waiting["detail"]


@pytest.mark.heavy
def test_an_edited_fix_goes_through_the_waves_again(controller):
    stage = Stage(controller, *SITES)
    for site in SITES[1:]:
        controller.cli("host", "lock", site)
    rollout = stage.start("a", "--waves", 1, "--first", "subcloud=a", "--max-parallel", 3)
    stage.wait_step(rollout, "a/1", "complete")
    stage.apply(checks={"a": fixable("a", fix=["false"])})
    for site in SITES[1:]:
        controller.cli("host", "unlock", site)
        stage.wait_step(rollout, site, "pending")
    stage.rollout("resume", rollout, "--wait", status=1)
    assert sorted(stage.states(rollout).values()) == ["complete", "failed", "pending"]


@pytest.mark.heavy
def test_a_retry_after_a_failed_undo_does_not_pass_for_undone(controller):
    shop = Shop(controller, "a/1", confirm_within="2s", **HOOKS)
    shop.apply(checks={"conf": {"kind": "command", "run": ["grep", "-q", "bad", "till.conf"],
                                "fix": ["sh", "-c", "printf bad >till.conf"], "undo": ["false"]}})
    shop.rollout("start", "conf", "--wait", status=1)
    shop.rollout("retry", 1, "--wait", status=1)
    step = shop.steps(1)["a/1"]
    assert step["state"] == "failed" and "could not be undone in full" in step["detail"]
    assert shop.hooks()[-1] == "a/1 before"


@pytest.mark.heavy
def test_a_host_that_fails_after_an_abort_is_under_an_alarm(controller):
    shop = Shop(controller, "a/1", soak="10s", undo=False)
    shop.want("slow-poison")
    rollout = shop.start()
    shop.wait_steps(rollout, "soaking")
    shop.rollout("abort", rollout)
    shop.agents["a/1"].write("poisoned", "")
    wait_for(lambda: shop.alarms("rollout-failed"))
    shop.rollout("abort", rollout)
    assert not shop.alarms("rollout-failed")


@pytest.mark.heavy
def test_a_hook_that_fails_pauses_an_undo(controller):
    shop = Shop(controller, "a/1", "b/1", max_parallel=1, **HOOKS)
    shop.want("new")
    rollout = shop.rollout("start", "conf", "--wait")["id"]
    for agent in shop.agents.values():
        agent.write("no-before", "")
    undo = shop.rollout("undo", rollout)["id"]
    shop.wait_state(undo, "paused")
    assert shop.begun(undo) == ["a/1"] and shop.hooks()[-1] == "a/1 after"


def test_an_operator_is_warned_of_a_change_that_would_go_untried(controller):
    shop = Shop(controller, "a/1", first="ring=pilott")
    shop.apply(checks={"till": {"kind": "service", "pid": ["true"], "restart": ["true"],
                                "watch": ["/till.conf"]}})
    shop.want("new")
    done = controller.cli("rollout", "start", "conf", "--wait")
    assert "till watches conf but is not in this rollout" in done.stderr
    assert "`first` (ring=pilott) selects no host" in done.stderr

    shop.want("newer")
    controller.cli("rollout", "start", "conf", "--wait")
    assert "undo that one first" in controller.cli("rollout", "undo", 1, "--dry-run").stdout
    assert "nothing matched" in controller.cli("rollout", "start", "--all", "--select",
                                               "subcloud=typo", status=1).stderr
    done = controller.apply("checks: {conf: {kind: file, path: /till.conf, content: newer, "
                            "enforce: default}}", "--dry-run")
    assert "conf is enforced without till" in done.stderr


@pytest.mark.heavy
def test_a_service_that_never_starts_is_undone_after_confirm_within(controller):
    shop = Shop(controller, "a/1", confirm_within="3s", gates=[])
    daemon = f"tail --pid={shop.agents['a/1'].child.pid} -f /dev/null >/dev/null 2>&1"
    restart = f"if grep -q old till.conf; then {daemon} & echo $! >pid; fi"
    shop.apply(checks={"till": {"kind": "service", "restart": ["sh", "-c", restart],
                                "pid": ["sh", "-c", "cat pid || true"], "watch": ["/till.conf"]}})
    shop.want("typo")
    rollout = shop.rollout("start", "conf", "till")["id"]
    shop.wait_steps(rollout, "undone")
    assert "the service did not start" in shop.steps(rollout)["a/1"]["detail"]
    assert "this same change has failed on 1 host in rollout 1" in controller.cli(
        "rollout", "start", "conf", "till", "--dry-run").stdout
