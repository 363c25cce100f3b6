"""The benchmark of shapes still runs. What it measures on a test machine means nothing."""
import re
import subprocess
import sys

import pytest

from harness import REPOSITORY
from harness.process import program


def shapes(*arguments):
    return subprocess.run([sys.executable, "-B", REPOSITORY / "bench/run.py", "--programs",
                           program(""), "shapes", "--rounds", "1", *arguments],
                          capture_output=True, text=True)


@pytest.mark.heavy
def test_a_dimension_gets_a_row_of_growths():
    done = shapes("--dimensions", "clients", "--shrink", "10")
    assert done.stderr == ""
    [row] = re.findall(r"^  clients +10 .*", done.stdout, re.M)
    assert len(re.findall(r"\d\.\d[x!] ", row)) == 7
    assert done.returncode == ("!" in row)


def test_a_wrong_dimension_is_refused_with_the_right_ones():
    done = shapes("--dimensions", "hosts,colours")
    assert done.returncode == 1
    assert "there is no dimension colours; use: subclouds, hosts," in done.stderr
