"""Each row of the page of limits has a trial in tests/limits, another test, or a reason."""
import importlib
import re
import tomllib

import pytest

from harness import REPOSITORY

TESTS = REPOSITORY / "tests"
TRIALS = TESTS / "limits"


def plain(text):
    return re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", text).replace("`", "")


def rows_of(page):
    """(the nearest heading, the first cell) of each row."""
    rows = []
    for line in page.splitlines():
        if line.startswith("#"):
            section = line.lstrip("# ")
        elif line.startswith("| ") and not line.startswith("| What |"):
            rows.append((section, plain(line.split(" | ")[0][2:])))
    return rows


def matches(rows, section, start):
    """The rows that start so. A whole cell names its own row, even if another starts with it."""
    if (section, plain(start)) in rows:
        return [(section, plain(start))]
    return [row for row in rows if row[0] == section and row[1].startswith(plain(start))]


def rows_named_by(trial):
    """For each case of the trial, the rows that its markers name."""
    def named(marks):
        return [mark.args for mark in marks if mark.name == "limit"]

    marks = getattr(trial, "pytestmark", [])
    cases = [named(getattr(case, "marks", ()))
             for mark in marks if mark.name == "parametrize" for case in mark.args[1]]
    return [named(marks) + case for case in cases or [[]]]


@pytest.fixture
def trials(pytestconfig, monkeypatch):
    """(name, the rows that it names) of each case of each trial."""
    for marker in ("limit", "caps", "huge"):
        pytestconfig.addinivalue_line("markers", marker)
    monkeypatch.syspath_prepend(TESTS)
    monkeypatch.syspath_prepend(TRIALS)
    modules = [importlib.import_module(f"limits.{path.stem}") for path in TRIALS.glob("test_*.py")]
    return [(f"{module.__name__}::{name}", named)
            for module in modules for name, trial in vars(module).items()
            if name.startswith("test_") for named in rows_named_by(trial)]


def elsewhere():
    return [((section, start), entry) for path in TRIALS.glob("elsewhere_*.toml")
            for section, entries in tomllib.loads(path.read_text()).items()
            for start, entry in entries.items()]


def exists(test):
    """Whether PATH::NAME is a function in Python or C."""
    path, _, name = test.partition("::")
    definition = rf"^(def |static \w+ |\w+\(){re.escape(name)}[(),]"
    return (TESTS / path).is_file() and re.search(definition, (TESTS / path).read_text(), re.M)


def test_every_row_is_accounted_for(trials):
    rows = rows_of((REPOSITORY / "docs/reference/limits.md").read_text())
    names = [name for _, named in trials for name in named] + [name for name, _ in elsewhere()]
    assert [trial for trial, named in trials if not named] == []
    assert [name for name in names if len(matches(rows, *name)) != 1] == []
    covered = {matches(rows, *name)[0] for name in names}
    assert [row for row in rows if row not in covered] == []


def test_a_row_without_a_trial_has_tests_that_exist_or_a_reason():
    entries = elsewhere()
    assert [name for name, entry in entries if not any(map(entry.get, ["tests", "reason"]))] == []
    assert [test for _, entry in entries for test in entry.get("tests", ())
            if not exists(test)] == []
