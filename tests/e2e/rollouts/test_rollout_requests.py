"""Asking for rollouts with policies: flags, dry runs, what is printed, and what is refused."""
import json
import re
import shlex

import pytest

from harness import wait_for
from harness.servers.prometheus import metrics
from harness.stage import Stage, fix, fixable

CAREFUL = {"waves": [1, "50%"], "first": "subcloud=c", "soak": "1h", "undo": True,
           "max_parallel": 9, "max_failures": "50%", "after": ["true", "hush-hush"]}


def conf(content, **keys):
    return {"kind": "file", "path": "/conf", "content": content, **keys}


def drifted(controller, *targets, **sections):
    """A stage on which `a`, `b` and the file `conf` are out of sync everywhere."""
    stage = Stage(controller, *targets)
    for agent in stage.agents.values():
        agent.write("conf", "old")
    stage.apply(**{**sections, "checks": {"conf": conf("new"), **sections.get("checks", {})}})
    controller.cli("audit", "--wait")
    return stage


def contents(stage):
    return [agent.path("conf").read_text() for agent in stage.agents.values()]


def text(controller, line, status=0):
    done = controller.cli(*shlex.split(line), status=status)
    return done.stdout + done.stderr


def assert_has(output, *phrases):
    squeezed = re.sub(" +", " ", output)
    assert [phrase for phrase in phrases if phrase not in squeezed] == [], output


def test_only_the_flags_that_are_given_override_the_policy(controller):
    stage = drifted(controller, "a/1", "c/1", policies={"careful": CAREFUL,
                                                        "default": {"delay": "3s"}})
    for agent in stage.agents.values():
        agent.stop()
    keys = ("policy", "waves", "first", "soak", "undo", "confirm_within", "min_available",
            "max_parallel", "max_failures", "delay")

    def settings(flags):
        started = stage.rollout("start", "conf", *shlex.split(flags))
        return [started[key] for key in keys]
    assert settings("") == ["default", [], None, "0s", False, "5m", 0, 1, 0, "3s"]
    assert settings("--undo --max-failures 2") == ["default", [], None, "0s", True, "5m", 0, 1, 2,
                                                   "3s"]
    assert settings("--policy careful") == [
        "careful", [1, "50%"], "subcloud=c", "1h", True, "5m", 0, 9, 1, "0s"]
    assert settings("--policy careful --waves '2, .5%,10\u00a0%' --first '' --soak 0s --no-undo "
                    "--confirm-within 90s --min-available 1 --max-failures 100%") == [
        "careful", [2, "0.5%", "10%"], None, "0s", False, "1m30s", 1, 9, 2, "0s"]


def test_a_dry_run_gives_its_figures_and_the_command_that_starts_it(controller):
    (controller.lab.folder / "big").write_bytes(b"x" * 1000)
    stage = drifted(controller, "a/1", "b/1", "c/1", policies={"careful": CAREFUL}, checks={
        "big": {"kind": "file", "path": "/big", "source": "big", "reboot": "if-needed"},
        "a": fixable("a", reboot=True, select="subcloud=a")})
    line = "rollout start conf big a --policy careful --no-undo --select 'subcloud=a|b|c' --dry-run"
    plan = controller.cli_json(*shlex.split(line))
    waves = [wave["names"] for wave in plan["waves"]]
    assert waves in ([["c"], ["a"], ["b"]], [["c"], ["b"], ["a"]])
    assert (plan["reboots"], plan["reboots_if_needed"], plan["download_bytes"]) == (1, 2, 3009)
    assert (plan["least_time"], [each["name"] for each in plan["cannot_undo"]]) == ("3h", ["a"])
    assert "unsized_files" not in plan
    assert_has(text(controller, line), "the policy careful", "Wave 1: c\n", "Wave 3: ",
               "reboot 1 host", "up to 2 more hosts", "3,009 bytes", "package managers",
               "Cannot be undone: a, as", "at least 3h in soaks", f"--plan {plan['plan']}\n")
    assert controller.items("/rollouts") == []

    def planned(flags):
        printed = text(controller, f"rollout start conf {flags} --dry-run")
        return printed.splitlines()[-1].strip().removeprefix("muster ")
    narrow = planned("--select 'subcloud=a|b' --gate healthy")
    stale = planned("--policy careful")
    stage.apply(policies={"careful": {**CAREFUL, "soak": "1s"}})
    assert "the policy or the options are not" in text(controller, stale, 1)
    stage.apply(checks={"conf": conf("newer")})
    assert "the checks have changed" in text(controller, narrow, 1)
    assert contents(stage) == ["old"] * 3
    stage.apply(checks={"conf": conf("new")})
    text(controller, narrow + " --wait")
    assert contents(stage) == ["new", "new", "old"]


def test_a_plan_without_a_policy_keeps_the_order_named(controller):
    service = {"kind": "service", "pid": ["false"], "restart": ["true"], "watch": ["/conf"]}
    stage = drifted(controller, "a/1", checks={"svc": service})
    plan = stage.rollout("start", "svc", "conf", "--dry-run")
    assert stage.rollout("start", "svc", "conf", "--plan", plan["plan"])["checks"] == [
        "svc", "conf"]


def test_all_fixes_what_has_drifted_and_then_starts_nothing(controller):
    stage = drifted(controller, "a/1", checks={"a": fixable("a", needs=["b"])})
    stage.put("sick")
    controller.cli("audit", "--wait")
    assert sorted(stage.rollout("start", "--all", "--wait")["checks"]) == ["a", "b", "conf"]
    assert [each.name for each in stage.fixes()] == ["b", "a"]
    for flag in "--wait", "--dry-run":
        assert "Nothing to do" in text(controller, f"rollout start --all {flag}")
        assert stage.rollout("start", "--all", flag)["nothing_to_do"] is True
    assert len(controller.items("/rollouts")) == 1


def test_deferred_hosts_are_taken_over_and_all_rollouts_aborted(controller):
    stage = drifted(controller, "a/1")
    controller.cli("host", "lock", "a/1")
    first = stage.rollout("start", "--all", "--wait", status=3)["id"]
    second = stage.rollout("start", "--all", "--wait", status=3)["id"]
    assert stage.rollout("wait", first)["counts"]["skipped"] == 1
    assert "POLICY" not in text(controller, "rollout list")
    assert "Policy" not in text(controller, f"rollout show {second}")

    third = stage.start("a")
    stage.rollout("pause", third)
    assert stage.rollout("abort", "--all") == {"aborted": [second, third], "still_enforcing": []}
    assert text(controller, "rollout abort --all") == "No rollout is running or paused.\n"
    assert [each["state"] for each in stage.rollout("list")] == ["complete", "aborted", "aborted"]


def test_idle_enforcement_outlasts_an_abort_of_all_and_says_so(controller):
    drifted(controller, "a/1", policies={"quick": {}},
            checks={"conf": conf("new", enforce="quick")})
    wait_for(lambda: controller.items("/rollouts", all="true", state="complete"))
    assert "`muster rollout pause 1`" in text(controller, "rollout abort --all")
    assert "to enforce its checks" in text(controller, "rollout pause 1")
    assert controller.cli_json("rollout", "abort", "--all")["still_enforcing"] == []


def test_a_wait_returns_only_when_the_failed_host_is_back(controller):
    failing = {"kind": "command", "run": ["false"], "fix": ["false"], "undo": fix("undo")}
    stage = drifted(controller, "a/1", "c/1", policies={"careful": CAREFUL}, checks={"a": failing})
    stage.put("hold")
    rollout = stage.start("conf", "a", "--policy", "careful")
    stage.wait_begun(1)
    wait_for(lambda: stage.rollout("show", rollout)["state"] == "paused")
    assert_has(text(controller, f"rollout wait {rollout} --timeout 100ms", 1),
               "Still undoing 1 host", "timed out")
    stage.remove("hold")
    assert_has(text(controller, f"rollout wait {rollout}", 1), "1 undone, 1 pending",
               "c/1 undone", "The change was undone on 1 host", f"muster rollout retry {rollout}")
    assert contents(stage) == ["old", "old"]

    why = controller.cli_json("why", "c")
    advice = {audit["check"]: audit["advice"] for audit in why["audits"]}
    assert f"muster rollout retry {rollout}" in advice["conf"] and advice["b"] is None
    assert_has(text(controller, "why c"), "the step of 1 is undone", "Its fix in rollout 1 was")


def test_a_soak_is_shown_everywhere(controller):
    stage = drifted(controller, "a/1", "c/1", policies={"careful": CAREFUL})
    assert "under the policy careful" in text(controller, "rollout start conf --policy careful")
    stage.wait_step(1, "c/1", "soaking")
    assert [step["target"] for step in stage.rollout("show", 1, "--state", "soaking")["steps"]] \
        == ["c/1"]
    assert_has(text(controller, "rollout list"), "POLICY WAVE SOAKING UNDONE", "careful 1 1 0")
    assert_has(text(controller, "rollout show 1"), "1 soaking, 1 pending", "Policy careful",
               "Waves 1, 50%", "Present wave 1", "Soak 1h")
    assert "the step of 1 is soaking" in text(controller, "why c")
    assert metrics(controller)['muster_rollout_steps{state="soaking"}'] == 1
    progress = text(controller, "rollout wait 1 --timeout 1ms", 1)
    assert re.search(r"about (2h|1h5\dm) of soaks left", progress), progress


def test_an_undo_names_the_hosts_that_lack_copies(controller):
    stage = drifted(controller, "a/1", "b/1", "c/1",
                    checks={"a": fixable("a", select="subcloud=b")})
    rollout = stage.rollout("start", "conf", "a", "--max-parallel", 3, "--wait")["id"]
    assert_has(text(controller, f"rollout undo {rollout} --dry-run"),
               "Would undo 2 hosts", "These hosts keep the change", "\nb/1 ")
    assert "cannot be undone on b/1" in text(
        controller, f"rollout undo {rollout} --select subcloud=b", 1)
    assert contents(stage) == ["new"] * 3

    assert_has(text(controller, f"rollout undo {rollout} --select subcloud=a --wait"),
               "1 complete", f"It undoes rollout {rollout}")
    assert contents(stage) == ["old", "new", "new"]
    undo = stage.rollout("undo", rollout, "--wait")
    assert (undo["undoes"], [each["target"] for each in undo["lacking"]]) == (rollout, ["b/1"])
    assert contents(stage) == ["old", "new", "old"]
    assert stage.states(rollout) == {"a/1": "undone", "b/1": "complete", "c/1": "undone"}
    assert f"undoes {rollout}\n" in text(controller, "rollout list")
    assert "is itself an undo" in text(controller, f"rollout undo {undo['id']}", 1)


@pytest.mark.heavy
def test_patching_knows_of_soaks_and_undone_steps(lab, publisher):
    controller = lab.controller("--patch-key", publisher.public)
    stage = Stage(controller, "a/1")
    controller.cli("patch", "upload", publisher.build("P1"), publisher.build("P2"))
    controller.cli("patch", "apply", "P1", "P2")
    controller.cli("patch", "remove", "P2")
    rollout = stage.start("patching", "--undo", "--soak", "1h", "--gate", "healthy")
    stage.wait_step(rollout, "a/1", "soaking")
    assert "patching hosts just now" in text(controller, "patch delete P2", 1)

    stage.put("sick")
    controller.cli("audit", "healthy", "--wait")
    stage.wait_step(rollout, "a/1", "running", "undone; waiting for its gates")
    stage.remove("sick")
    assert stage.rollout("wait", rollout, "--timeout", "30s", status=1)["counts"]["undone"] == 1
    assert controller.cli_json("patch", "query-hosts")[0]["state"] == "install-failed"


def test_policies_are_applied_listed_and_exported(controller):
    assert list(controller.cli_json("export")) == ["groups", "subclouds", "checks"]
    fleet = json.dumps({"policies": {"careful": CAREFUL},
                        "checks": {"conf": conf("new", enforce="careful")}})
    assert_has(controller.apply(fleet, "--dry-run").stdout, "+ policy careful\n",
               "conf: is enforced, so Muster would change hosts by itself")
    assert "conf: is enforced, so Muster will change" in controller.apply(fleet).stdout
    assert "0 created, 0 changed, 0 deleted" in controller.apply(
        controller.cli("export").stdout, "--prune").stdout
    assert controller.cli_json("export")["policies"] == {"careful": CAREFUL}
    assert_has(text(controller, "policy list"), "careful 1, 50% subcloud=c 1h yes - 9 50% - after")

    reader = controller.cli("user", "create", "watcher", "--role", "reader").stdout.strip()
    [seen] = controller.cli_json("policy", "list", env={"MUSTER_TOKEN": reader})
    assert seen["hooks"] == ["after"] and "hush-hush" not in json.dumps(seen)
    assert controller.cli_json("policy", "list")[0]["spec"] == CAREFUL


@pytest.mark.heavy
def test_todays_cli_works_with_a_released_controller(lab, release):
    release.supply(lab, "musterd")
    controller = lab.controller()
    controller.agent("a")
    controller.apply(json.dumps({"checks": {"conf": conf("new")}}))
    assert list(controller.cli_json("export")) == ["groups", "subclouds", "checks"]
    assert "--plan" not in text(controller, "rollout start conf --dry-run")
    assert "1 complete" in text(controller, "rollout start conf --max-failures 1 --wait")


def test_bad_requests_are_refused_by_name_and_touch_nothing(controller):
    stage = drifted(controller, "a/1", "a/2")
    for flags, status, words in [
            ("", 2, "CHECK... is missing"),
            ("conf --all", 2, "not both"),
            ("conf --undo --no-undo", 2, "not both"),
            ("conf --max-failures some", 2, "--max-failures"),
            ("conf --soak 5", 2, "--soak"),
            ("conf --max-failures 101%", 1, '"101%" is not a percentage'),
            ("conf --waves 5,2", 1, "waves must rise, and 2"),
            ("conf --waves '1;10%'", 1, "between commas"),
            ("conf --waves 10%,5", 1, "put counts first"),
            ("conf --waves 1 --canary 1", 1, "canaries or waves"),
            ("conf --first ring==1", 1, "bad selector"),
            ("conf --policy carefull", 1, 'no policy "carefull"'),
            ("conf --gate helthy", 1, '"helthy"'),
            ("conf --plan 12", 1, '"12" is not the id of a plan'),
            ("conf a --undo", 1, "the check a cannot be undone")]:
        assert words in text(controller, f"rollout start {flags}", status), flags
    for line, status, words in [("abort", 2, "ID is missing"), ("abort 1 --all", 2, "not both"),
                                ("undo 7", 1, "7")]:
        assert words in text(controller, f"rollout {line}", status), line
    assert controller.items("/rollouts") == []

    # One small subcloud must not stand in the way of the fleet, so its hosts are only deferred.
    assert "min_available is 2 and a has only 2 hosts" in text(
        controller, "rollout start conf --min-available 2 --wait", 3)
    assert (contents(stage), stage.fixes()) == (["old", "old"], [])


def test_bad_policies_are_refused_with_their_line(controller):
    command = "kind: command, run: ['true']"
    before = controller.cli("export").stdout
    for fleet, line, words in [
            ("policies:\n  p:\n    soak: 1m\n    waves: [10%, 5%]", 4, "waves must rise"),
            ("policies:\n  p:\n    soke: 1m", 3, 'did you mean "soak"'),
            ("policies:\n  p:\n    gates: [nothing]", 3, '"nothing"'),
            (f"checks:\n  x: {{{command}, fix: [a], enforce: nothing}}", 2, '"nothing"'),
            (f"policies: {{p: {{}}}}\nchecks:\n  x: {{{command}, enforce: p}}", 3, "has no fix"),
            (f"policies: {{p: {{undo: true}}}}\nchecks:\n  x: {{{command}, fix: [a], enforce: p}}",
             3, "the check x cannot be undone"),
            (f"checks:\n  x: {{{command}, needs: [y]}}\n  y: {{{command}, needs: [x]}}",
             2, "circle")]:
        assert_has(controller.apply(fleet, status=1).stderr, f"fleet.yaml:{line}:", words)
    assert controller.cli("export").stdout == before


@pytest.mark.any_era
def test_undo_is_refused_on_a_polled_subcloud(dc):
    edge = dc.add()
    dc.release_patch(dc.patch_id(1))
    dc.controller.wait_check("edge", "patching", "out-of-sync")
    assert "the subcloud edge is fixed through its own API" in text(
        dc.controller, "rollout start patching --undo", 1)
    assert (edge.writes, dc.controller.items("/rollouts")) == ([], [])
