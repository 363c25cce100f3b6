"""A short soak, so that the long one keeps working."""
import os
import subprocess
import sys

import pytest

from harness import REPOSITORY
from harness.namespace import Namespace
from harness.process import program


@pytest.mark.heavy
def test_a_short_soak_survives_each_kind_of_fault(lab):
    Namespace(lab, "mount")  # Skips the test where the soak could not make its own.
    done = subprocess.run(
        [sys.executable, "-B", "-m", "soak", "--programs", os.path.dirname(program("musterd")),
         "--minutes", "0.2", "--subclouds", "20", "--rate", "40"], capture_output=True, text=True,
        env=lab.environment({"PYTHONPATH": REPOSITORY / "bench", "TMPDIR": lab.folder}))
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("survived") >= 4 and "Nothing was lost" in done.stdout
