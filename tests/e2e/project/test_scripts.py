"""The checks that guard the project must be able to fail."""
import json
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
    ("core/health", '#include "core/audit/status.h"', True),
    ("core/audit", '#include "core/health/health.h"', False),
    ("core/audit", '#include "core/core.h"', False),
    ("core/unheard-of", "", False),
    ("patching", '#include "core/fleet.h"', True),
    ("patching", '#include "core/model/state.h"', False),
])
def test_layers(tmp_path, folder, line, allowed):
    (tmp_path / folder).mkdir(parents=True)
    (tmp_path / folder / "file.c").write_text(line + "\n")
    result = tool("layers.py", tmp_path)
    assert (result.returncode == 0) == allowed
    assert ("file.c" in result.stdout) != allowed


@pytest.mark.parametrize("count, allowed", [(30, True), (31, False)])
def test_a_crowded_folder_is_refused(tmp_path, count, allowed):
    (tmp_path / "base").mkdir()
    for number in range(count):
        (tmp_path / f"base/{number}.c").touch()
    result = tool("layers.py", tmp_path)
    assert (result.returncode == 0) == allowed
    assert ("31 C files" in result.stdout) != allowed


def build(folder, files):
    """Compile `files` below folder/src, and list them as CMake would."""
    entries = []
    for name, text in files.items():
        path = folder / "src" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if path.suffix == ".c":
            command = f"cc -iquote src -o {len(entries)}.o -c src/{name}"
            subprocess.run(command.split(), cwd=folder, check=True)
            entries.append({"directory": str(folder), "file": str(path), "command": command})
    (folder / "compile_commands.json").write_text(json.dumps(entries))
    return folder / "src", folder


def calling(name, *callees):
    calls = "".join(f"void {callee}(void); {callee}();" for callee in callees)
    return f"void {name}(void) {{ {calls} }}"


@pytest.mark.parametrize("files, complaint", [
    ({"core/health/a.c": calling("a", "b"), "core/audit/b.c": calling("b")}, None),
    ({"core/audit/a.c": calling("a", "b"), "core/health/b.c": calling("b")},
     "core/audit/a.c calls core/health/b.c (b), which lies above it"),
    ({"base/a.c": calling("a", "b"), "sys/b.c": calling("b")}, "base/a.c calls sys/b.c (b)"),
    ({"base/a.c": calling("a", "b"), "base/b.c": calling("b", "c"), "base/c.c": calling("c", "a")},
     "a circle of calls"),
    ({"base/a.c": calling("a", "b"),
      "base/b.c": "void a(void); void (*table)(void) = a;" + calling("b")}, "a circle of calls"),
])
def test_calls(tmp_path, files, complaint):
    result = tool("calls.py", *build(tmp_path, files))
    assert (result.returncode, result.stderr) == (int(bool(complaint)), "")
    assert complaint in result.stdout if complaint else not result.stdout


@pytest.mark.parametrize("folder, statement, allowed", [
    ("api", "int n = host->site->counts[0]; n++;", True),
    ("api", "host->site->size = 1;", False),
    ("api", "host->site->counts[1]++;", False),
    ("api", "host->site->spec.port = 1;", False),
    ("api", "*host->site = (struct site){0};", False),
    ("api", "set(&host->site->size);", False),
    ("api", "get(&host->site->size);", True),
    ("core", "host->site->size = 1;", True),
])
def test_only_the_core_writes_its_model(tmp_path, folder, statement, allowed):
    result = tool("core_writes.py", *build(tmp_path, {
        "core/spec/spec.h": "struct spec { int port; };\n",
        "core/model/fleet.h": '#include "core/spec/spec.h"\n'
                              "struct site { int size, counts[2]; struct spec spec; };\n"
                              "struct host { struct site *site; };\n",
        f"{folder}/file.c": '#include "core/model/fleet.h"\n'
                            "void set(int *); void get(const int *);\n"
                            f"void f(const struct host *host) {{ {statement} }}\n",
        "api/other.c": "int other;\n",
    }))
    assert (result.returncode == 0) == allowed
    assert ("file.c:3" in result.stdout) != allowed


@pytest.mark.parametrize("status, cases, summary", [
    ("0", "<testcase/><testcase><skipped/></testcase>", "1 passed, 0 failed"),
    ("1", "<testcase><failure/></testcase><testcase><error/></testcase>", "0 passed, 2 failed"),
    ("1", "<testcase/>", "1 passed, 1 failed"),
])
def test_tally(tmp_path, status, cases, summary):
    (tmp_path / "report.xml").write_text(f"<testsuite>{cases}</testsuite>")
    result = tool("tally.py", status, tmp_path / "report.xml")
    assert (result.stdout.strip(), result.returncode) == (summary, int(status))
