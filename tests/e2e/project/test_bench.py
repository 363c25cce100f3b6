"""The benchmarks still run. What they measure on a test machine means nothing."""
import re
import runpy
import subprocess
import sys

import pytest

from harness import REPOSITORY
from harness.process import program

TARGETS = ["a change until all are out of sync, wall", "one check on all, CPU",
           "memory for each subcloud", "restart until audited, CPU", "steady state, CPU",
           "a page of out-of-sync subclouds", "/status", "the loop's longest stall", "false alarms",
           "ten times the size: memory"]


def test_a_reference_of_zero_does_not_excuse_a_figure():
    figure = runpy.run_path(str(REPOSITORY / "bench/figures.py"))["Figure"]
    assert figure("cost", [2.0], ideal=1.0, ratio_max=2).met
    assert not figure("cost", [2.1], ideal=1.0, ratio_max=2).met
    assert not figure("cost", [2.0], ideal=0.0, ratio_max=2).met


def judged_figures(*arguments):
    done = subprocess.run([sys.executable, "-B", REPOSITORY / "bench/run.py", "--programs",
                           program(""), *arguments, "--rounds", "1"],
                          capture_output=True, text=True)
    assert done.stderr == ""
    judged = dict(re.findall(r"^  (.+?) +median \d.*; target .*: (met|MISSED)$", done.stdout, re.M))
    assert done.returncode == ("MISSED" in judged.values())
    return set(judged)


@pytest.mark.heavy
def test_the_fleet_case_gives_a_figure_for_each_target():
    assert set(TARGETS) <= judged_figures("fleet", "--subclouds", "20")


@pytest.mark.heavy
def test_the_cases_of_safe_change_give_a_figure_for_each_target():
    assert judged_figures("rolling-undo", "waves", "enforced-drift", "--hosts", "2",
                          "--subclouds", "20", "--soak", "1") == {
        "2 changed, with undo", "three waves, without undo", "three waves, with undo",
        "an edit, until it is healed"}


@pytest.mark.heavy
def test_the_templates_case_gives_a_figure_for_each_target():
    assert judged_figures("templates", "--subclouds", "20") == {
        "a template", "a template with a secret", "memory that it takes for each host",
        "stalls of the loop over 0.1 s"}
