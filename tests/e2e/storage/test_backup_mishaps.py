"""A backup that is interrupted, and a restore that is aimed at the wrong database."""
import signal

import pytest

from harness import wait_for
from harness.backup import back_up, restore
from harness.network import stay_silent
from harness.servers.postgresql import Postgresql


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP], ids=lambda each: each.name)
def test_an_interrupted_backup_leaves_no_part_behind_and_spares_the_last(lab, peer, number):
    server, path = peer(stay_silent), lab.folder / "backup.tar"
    path.write_text("the last one")
    # Under nohup the tests would pass an ignored SIGHUP on.
    cli = lab.spawn("muster", ["env", "--default-signal", lab.program("muster"), "backup", path],
                    env={"MUSTER_URL": f"http://{server.address}", "MUSTER_TOKEN": "any"})
    wait_for(lambda: server.accepted and list(lab.folder.glob("backup.tar.partial-*")))
    cli.send(number)
    assert cli.wait() == -number
    assert [each.read_text() for each in lab.folder.glob("backup.tar*")] == ["the last one"]


@pytest.mark.heavy
def test_a_restore_spares_a_database_that_its_own_key_opens(lab):
    server = Postgresql(lab)
    controller = lab.controller("--database", server.url(server.new_database()))
    backup = back_up(controller)
    controller.cli("subcloud", "add", "later")
    controller.stop()
    assert "holds a fleet already" in restore(controller, backup, status=1)
    assert controller.start().subcloud("later")["name"] == "later"
