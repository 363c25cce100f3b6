"""The limits on undoing what useradd and userdel have done, in a debootstrap root."""
import json

import pytest

from harness.servers.machine import booted_machine
from sites import edge, lay_out
from trials import MIB

USERS = "Users and kernel settings"

pytestmark = [pytest.mark.huge, pytest.mark.caps(seconds=600)]  # The first run makes the root.


@pytest.fixture
def machine(lab):
    with booted_machine(lab) as machine:
        machine.manage()
        yield machine


def fix_and_undo(machine, **user):
    """Returns what the undo says."""
    machine.cli("apply", "-f", "-", "--prune",
                stdin=json.dumps({"checks": {user["name"]: {"kind": "user", **user}}}))
    rollout = machine.cli("rollout", "start", user["name"], "-o", "json").json["id"]
    machine.cli("rollout", "wait", rollout)
    return machine.cli("rollout", "undo", rollout, "--wait", status=None)


@pytest.mark.limit(USERS, "What an undo removes")
def test_what_an_undo_removes_from_a_new_home(machine):
    for name, files, stays in (("few", map(str, range(1024)), False),
                               ("many", map(str, range(1025)), True),
                               ("shallow", ["d/" * 15 + "file"], False),
                               ("deep", ["d/" * 16 + "file"], True)):
        machine.run("find", "/etc/skel", "-mindepth", "1", "-delete")
        lay_out(machine.root / "etc/skel", files)
        assert fix_and_undo(machine, name=name).status == 0
        assert (machine.root / "home" / name).exists() == stays, name


@pytest.mark.limit(USERS, "`/etc/passwd`")
def test_the_largest_table_from_which_a_deleted_user_returns(machine):
    passwd, subuid = machine.root / "etc/passwd", machine.root / "etc/subuid"
    for size, returns in zip(edge(64 * MIB), (True, False)):
        machine.run("useradd", f"u{size}")
        lines, rest = divmod(size, 1000)
        subuid.write_text(("#" * 999 + "\n") * lines + "#" * (rest - 1) + "\n")
        undo = fix_and_undo(machine, name=f"u{size}", absent=True)
        assert (undo.status == 0) == (f"u{size}:" in passwd.read_text()) == returns, undo
