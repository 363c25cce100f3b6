"""The programs of released commits, which `scripts/test --all` builds from the git history."""
import os

import pytest

from .process import REPOSITORY

COMMITS = [line for line in (REPOSITORY / "tests/releases.txt").read_text().splitlines()
           if line and not line.startswith("#")]
PROGRAMS = ("musterd", "muster-agent", "muster")


class Release:
    def __init__(self, commit):
        self.folder = REPOSITORY / "build-releases" / commit
        self.source = self.folder / "source"
        if not (self.folder / "complete").exists():
            give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
            give_up(f"the release {commit[:7]} is not built; `scripts/test --all` builds it, "
                    "in a clone whose git history has that commit")

    def supply(self, lab, *names):
        """From now on the lab takes just these programs from the release. The rest are today's."""
        lab.substitutes = {name: str(self.folder / "bin" / name) for name in names}


def upgrade(process):
    """Stop a release's controller or agent, and start today's with the same flags and folders."""
    process.stop()
    process.argv[0] = process.lab.program(os.path.basename(process.argv[0]))
    return process.start()


def missing_from(today, released, place=""):
    """The places in the JSON `released` whose values `today` has lost or changed."""
    if isinstance(released, dict) and isinstance(today, dict):
        return [lost for key, value in released.items()
                for lost in (missing_from(today[key], value, f"{place}/{key}") if key in today
                             else [f"{place}/{key} is gone"])]
    if isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        return [lost for index, pair in enumerate(zip(today, released))
                for lost in missing_from(*pair, f"{place}/{index}")]
    return [] if today == released else [f"{place} was {released!r} and is {today!r}"]


def shape(value, place=""):
    """Each key of a JSON value, at every depth, alone and with its type. A list has those of all
    its items."""
    kind = "number" if type(value) in (int, float) else type(value).__name__
    found = {place, f"{place} ({kind})"}
    if isinstance(value, dict):
        found.update(*(shape(member, f"{place}/{key}") for key, member in value.items()))
    elif isinstance(value, list):
        found.update(*(shape(item, f"{place}/*") for item in value))
    return found
