"""The checks that guard the project must be able to fail."""
import subprocess
import sys

import pytest

from harness import REPOSITORY


def tool(name, *args):
    return subprocess.run([sys.executable, REPOSITORY / "scripts/lib" / name, *args],
                          capture_output=True, text=True)


@pytest.mark.parametrize("folder, line, allowed", [
    ("store", '#include "core/record.h"', True),
    ("store", '#include "core/core.h"', False),
    ("agent", '#include "core/core.h"', False),
    ("agent", '#include "agent/../core/core.h"', False),
    ("core", '#include "base/log.h"', False),
    ("core", "#include <time.h>", False),
    ("checks", 'fprintf(stderr, "x");', False),
    ("checks", 'buf_printf(out, "x");', True),
    ("unheard-of", "", False),
])
def test_layers(tmp_path, folder, line, allowed):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "file.c").write_text(line + "\n")
    result = tool("layers.py", tmp_path)
    assert (result.returncode == 0) == allowed
    assert ("file.c" in result.stdout) != allowed


@pytest.mark.parametrize("status, cases, summary", [
    ("0", "<testcase/><testcase><skipped/></testcase>", "1 passed, 0 failed"),
    ("1", "<testcase><failure/></testcase><testcase><error/></testcase>", "0 passed, 2 failed"),
    ("1", "<testcase/>", "1 passed, 1 failed"),
])
def test_tally(tmp_path, status, cases, summary):
    (tmp_path / "report.xml").write_text(f"<testsuite>{cases}</testsuite>")
    result = tool("tally.py", status, tmp_path / "report.xml")
    assert (result.stdout.strip(), result.returncode) == (summary, int(status))
