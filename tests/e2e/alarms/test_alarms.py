"""Alarms: their causes, lists, suppression and lifetime."""
import pytest

from harness import SmallDisk, wait_for
from harness.servers.prometheus import metrics

MOTD = "checks: {motd: {kind: file, path: /etc/motd, content: hello, degrade: true}}"


def active(controller, **query):
    return {(each["name"], each["entity"]) for each in controller.items("/alarms", **query)}


def wait_alarms(controller, *expected):
    def reached():
        assert active(controller) == set(expected)
        return True
    wait_for(reached, "just these alarms")
    return controller.items("/alarms")


def locked(subcloud, host):
    return "host-locked", f"subcloud={subcloud}.host={host}"


@pytest.fixture
def locks(controller):
    """Three locked hosts, in subclouds whose names begin alike."""
    for subcloud, hosts in {"a": {"db.1": {"labels": {"role": "db"}}, "web": {}},
                            "a.host": {"web": {}}}.items():
        assert controller.api("POST", f"/subclouds/{subcloud}/hosts", {"hosts": hosts}).ok
        for host in hosts:
            controller.cli("host", "lock", f"{subcloud}/{host}")
    return locked("a", "db.1"), locked("a", "web"), locked("a.host", "web")


def test_drift_raises_alarms_that_outlast_restarts_and_clear_with_it(controller):
    controller.apply(MOTD)
    agent = controller.agent("berlin", files={"/etc/motd": "drift"}, wait=False)
    raised = wait_alarms(controller, ("out-of-sync", "subcloud=berlin.resource=motd"),
                         ("host-degraded-by-check", "subcloud=berlin.host=host-1"))
    assert all("motd is out of sync" in each["reason"] and each["repair"] for each in raised)
    assert controller.cli_json("alarm", "list") == raised
    assert controller.cli_json("alarm", "summary") == {
        "critical": 0, "major": 2, "minor": 0, "warning": 0}
    assert "2 major" in controller.cli("status").stdout
    assert "motd is out of sync" in controller.cli("host", "list").stdout
    why = controller.cli("why", "berlin/host-1").stdout
    assert "It is degraded: motd is out of sync" in why and "major alarm 200.006" in why
    assert "280.002" not in why and "280.002" in controller.cli("why", "berlin").stdout
    [link] = controller.get("/subclouds/berlin/hosts/host-1")["networks"]
    assert (link["name"], link["state"]) == ("link", "good") and link["last_heard_at"]
    assert "link" in controller.cli("host", "show", "berlin/host-1").stdout

    controller.restart().wait_check("berlin", "motd", "out-of-sync")
    assert controller.items("/alarms") == raised
    assert controller.get("/events", type="alarm-raised")["total"] == 2
    agent.write("/etc/motd", "hello")
    wait_alarms(controller)
    assert controller.get("/events", type="alarm-cleared")["total"] == 2


def test_a_check_that_cannot_be_audited_raises_check_failing(controller):
    controller.agent("berlin")
    controller.apply("checks: {odd: {kind: command, run: [sh, -c, 'exit 7'], "
                     "interval: 1s, retry_max: 1s}}")
    [alarm] = wait_alarms(controller, ("check-failing", "subcloud=berlin.resource=odd"))
    assert "7" in alarm["reason"]
    controller.apply("checks: {}", "--prune")
    wait_alarms(controller)


def test_a_full_disk_raises_storage_failing_until_it_has_room(lab):
    disk = SmallDisk(lab)
    controller = lab.controller(data=disk.path / "data", wrapper=disk.wrapper, start=False)
    controller.data = disk.view / "data"
    controller.start()
    disk.fill()
    controller.apply("subclouds:\n" + "".join(f"  s{n}: {{}}\n" for n in range(500)), status=1)
    [alarm] = wait_alarms(controller, ("storage-failing", "controller"))
    assert "disk is full" in alarm["reason"] and alarm["subcloud"] is None
    assert active(controller, select="!role") == set()
    assert metrics(controller)["muster_store_failures_total"] >= 1
    assert "alarm list --severity critical" in controller.cli("status").stdout
    disk.free()
    controller.cli("subcloud", "add", "accepted")
    wait_alarms(controller)


def test_filters_and_pages(controller, locks):
    database, web, other = locks
    assert active(controller, limit=1) == set(locks)
    assert active(controller, subcloud="a") == {database, web}
    assert active(controller, subcloud="a.host") == {other}
    assert active(controller, select="role=db") == {database}
    assert active(controller, select="host=web") == {web, other}
    assert active(controller, id="200.001", name="host-locked", severity="warning") == set(locks)
    assert active(controller, name="host-failed") == active(controller, severity="major") == set()
    assert "host-locked" in controller.cli("alarm", "list", "--name=host-lockd", status=1).stderr
    assert controller.api("GET", "/alarms?subcloud=nowhere").status == 404


def test_suppression_hides_alarms_and_keeps_their_age(controller, locks):
    database, web, other = locks
    before = controller.items("/alarms")
    controller.cli("alarm", "suppress", "host-locked", "--entity", web[1])
    assert active(controller) == {database, other}
    assert "200.001 host-locked" in controller.cli("alarm", "suppress", "200.001").stdout

    controller.restart()
    assert active(controller) == set() and controller.status()["alarms"]["warning"] == 0
    assert [each["suppressed"] for each in controller.cli_json("alarm", "list", "--all")] == [
        True] * 3
    assert [each["entity"] for each in controller.cli_json("alarm", "suppressions")] == [
        None, web[1]]
    controller.cli("alarm", "unsuppress", "host-locked")
    assert active(controller) == {database, other}
    assert "not suppressed" in controller.cli("alarm", "unsuppress", "200.001", status=1).stderr
    controller.cli("alarm", "unsuppress", "200.001", "--entity", web[1])
    assert controller.items("/alarms") == before


def test_unlocking_unmanaging_and_deleting_clear(controller, locks):
    database, web, other = locks
    controller.cli("subcloud", "unmanage", "a")
    assert active(controller) == {other}
    controller.cli("subcloud", "manage", "a")
    controller.cli("host", "delete", "a/db.1")
    controller.cli("subcloud", "delete", "a.host")
    assert active(controller) == {web}
    controller.cli("host", "unlock", "a/web")
    assert active(controller.restart(), include_suppressed="true") == set()
