"""The recorder of scripts/turns catches what holds up a loop that serves, and nothing else."""
import subprocess
import sys

import pytest

from harness import REPOSITORY
from harness.process import program


def record(lab, *deeds):
    """The summary of a run of turns-sample, or of no run at all."""
    folder = lab.folder / "turns"
    folder.mkdir()
    if deeds:
        subprocess.run([program("turns-sample"), *deeds], cwd=lab.folder,
                       env=lab.environment({"TURNS_FOLDER": folder}))
    return subprocess.run([sys.executable, REPOSITORY / "scripts/lib/turns.py", folder],
                          capture_output=True, text=True)


@pytest.mark.parametrize("deed, findings", [
    ("burn", ["turns over 100 ms: 1; places that block: 0", "burn_cpu ("]),
    ("burn-and-die", ["turns over 100 ms: 1; places that block: 0", "burn_cpu ("]),
    ("sleep", ["turns over 100 ms: 0; places that block: 1", "blocked in usleep()", "act ("]),
    ("sql-and-die", ["blocked in sqlite3_step()", "sync()", "write_database ("]),
])
def test_a_long_turn_or_a_blocking_call_is_traced_to_its_function(lab, deed, findings):
    summary = record(lab, "nothing", deed, "nothing")
    assert summary.returncode == 1
    assert [finding for finding in findings if finding not in summary.stdout] == [], summary


@pytest.mark.parametrize("deeds", [("burn", "behave", "sql"), ("sql", "nothing", "burn")])
def test_starting_stopping_short_turns_and_other_threads_do_not_count(lab, deeds):
    summary = record(lab, *deeds)
    assert summary.returncode == 0, summary
    assert "turns over 100 ms: 0; places that block: 0" in summary.stdout


def test_an_empty_recording_proves_nothing(lab):
    summary = record(lab)
    assert summary.returncode == 1 and "No program was recorded" in summary.stdout
