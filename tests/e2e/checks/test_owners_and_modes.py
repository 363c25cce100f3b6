"""Owners and modes in the forms that chown and chmod take."""
import json
import os

import pytest

from harness import Namespace

USERS = {"ann": 2001, "ann.lee": 2002, "Bob": 2003, "PC1$": 2004, "eve@corp.test": 2005,
         "CORP\\joe": 2006, "mary ann": 2007, "also-ann": 2001, "4242": 2008, "n" * 100: 2009}
GROUPS = {"staff": 3001, "domain users": 3002, "CORP\\Domain Admins": 3003, "also-staff": 3001}
OWNERS = [*USERS, "ann:", "also-ann:", ":staff", ":also-staff", "ann.staff", "ann.lee:staff",
          "mary ann:domain users", "CORP\\joe:CORP\\Domain Admins", "77", "77:88", ":88", "+4242"]


@pytest.mark.heavy
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_an_owner_means_what_it_does_to_chown(lab, controller):
    agent = controller.agent("site", files={
        "/etc/passwd": "".join(f"{name}:x:{uid}:{5000 + number}::/:\n"
                               for number, (name, uid) in enumerate(USERS.items())),
        "/etc/group": "".join(f"{name}:x:{gid}:\n" for name, gid in GROUPS.items())})
    private = Namespace(lab, "mount")
    for table in "/etc/passwd", "/etc/group":
        private.run("mount", "--bind", agent.path(table), table)

    checks = {f"o{number}": owner for number, owner in enumerate(OWNERS)}
    for name, owner in checks.items():
        agent.write(name, "")
        private.run("chown", owner, agent.write(f"{name}.model", ""))
    controller.apply(json.dumps({"checks": {
        name: {"kind": "file", "path": f"/{name}", "owner": owner}
        for name, owner in checks.items()}}))
    controller.cli("rollout", "start", *checks, "--wait")
    for name, owner in checks.items():
        ours, model = agent.path(name).stat(), agent.path(f"{name}.model").stat()
        assert (ours.st_uid, ours.st_gid) == (model.st_uid, model.st_gid), owner


def test_a_mode_may_name_changes(controller):
    agent = controller.agent("site")
    path = agent.write("/conf", "", mode=0o676)
    controller.apply("checks: {it: {kind: file, path: /conf, mode: 'go-w,o='}}")
    controller.wait_reason("site", "it", "out-of-sync", "mode 0676, expected go-w,o=")
    controller.cli("rollout", "start", "it", "--wait")
    assert path.stat().st_mode & 0o7777 == 0o650
