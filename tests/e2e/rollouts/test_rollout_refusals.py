"""Bad input gets a clear answer before anything is touched."""
from harness.stage import HEALTHY, Stage


def test_a_rollout_that_cannot_work_is_refused(controller):
    stage = Stage(controller, "x/1", "seen/1")
    controller.agent("ro", "1", "--read-only")
    stage.apply(subclouds={"seen": {"management": "observed"}},
                checks={"far": {**HEALTHY, "select": "subcloud=seen"}})
    for args, words in [
        (["helthy"], 'did you mean "healthy"'),
        (["healthy"], "has no fix"),
        (["a", "a"], "named twice"),
        (["a", "--select", "host=absent"], "nothing matched"),
        (["a", "--select", "subcloud=seen"], "observed"),
        (["a", "--select", "subcloud=ro"], "read-only"),
        (["a", "--gate", "absent"], "absent"),
        (["a", "--gate", "far"], "could never open"),
        (["a", "--prestage"], "nothing to prestage"),
        (["a", "--delay", "8d"], "delay"),
    ]:
        for mode in ("--wait", "--dry-run"):
            refused = controller.cli("rollout", "start", *args, mode, status=1)
            assert words in refused.stderr and not refused.stdout
    assert stage.rollout("list") == [] and stage.touched() == []

    rollout = stage.rollout("start", "a", "--wait")["id"]
    assert stage.states(rollout) == {"ro/1": "skipped", "seen/1": "skipped", "x/1": "complete"}
    for verb in ("pause", "resume", "abort", "retry"):
        assert "is complete" in controller.cli("rollout", verb, rollout, status=1).stderr
    assert stage.touched() == ["x/1"]


def test_mistakes_in_the_command_line_and_the_body(controller):
    for args in ([], ["a", "--max-parallel", "0"], ["a", "--canary", "-1"], ["a", "--delay", "5"],
                 ["a", "--timeout", "5s"]):
        controller.cli("rollout", "start", *args, status=2)
    for verb in ("show", "wait", "pause", "resume", "abort", "retry"):
        assert "no rollout" in controller.cli("rollout", verb, "7", status=1).stderr
    for body in ({}, {"checks": []}, {"checks": [[]]}, {"checks": ["a"], "dely": "1s"}, []):
        assert controller.api("POST", "/rollouts", body).status in (400, 422)


def test_a_window_that_can_never_open_is_refused(controller):
    for window in ("{days: []}", '{from: "01:00", to: "01:00"}'):
        refused = controller.apply(f"groups: {{g: {{window: {window}}}}}", status=1)
        assert "never opens" in refused.stderr


def test_an_unknown_timezone_is_refused(controller):
    controller.cli("subcloud", "add", "x", "--timezone", "Europe/Berlin")
    for refused in (
            controller.apply("subclouds: {y: {timezone: Europe/Berlim}}", status=1),
            controller.cli("subcloud", "add", "y", "--timezone", "Europe", status=1),
            controller.cli("subcloud", "update", "x", "--timezone", "leapseconds", status=1)):
        assert "knows no timezone" in refused.stderr
    assert [each["timezone"] for each in controller.items("/subclouds")] == ["Europe/Berlin"]
