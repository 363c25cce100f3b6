"""examples/stores on a bare Debian machine, with the real apt, systemd, useradd and kernel."""
import pytest

from harness import REPOSITORY
from harness.servers.machine import BARE, booted_machine
from harness.servers.packaged import PackagedHost

pytestmark = [pytest.mark.heavy, pytest.mark.slow]

EXAMPLE = REPOSITORY / "examples/stores"
BACKLOG = "/proc/sys/net/core/somaxconn"
MANAGED = ["/etc/nginx/nginx.conf", "/etc/till/payments.conf", "/srv/store", "/home/ops",
           "/usr/sbin/nginx", "/etc/systemd/system/multi-user.target.wants/nginx.service"]


def traces(host):
    """What the example brings about, as the machine itself tells it."""
    return {"paths": [path for path in MANAGED
                      if host.path(path).exists() or host.path(path).is_symlink()],
            "accounts": [line for name in ("passwd", "group", "shadow")
                         for line in host.path(f"/etc/{name}").read_text().splitlines()
                         if "ops" in line],
            "backlog": host.run("cat", BACKLOG),
            "sysctl.d": sorted(path.name for path in host.path("/etc/sysctl.d").glob("*muster*")),
            "nginx": host.unit("nginx", "MainPID")}


def test_the_example_brings_up_a_bare_host_and_is_taken_back(lab):
    with booted_machine(lab) as machine:
        host, cli = PackagedHost(machine, [], ["nginx"]), machine.cli
        # This brings libraries that the agent has only as copies, and that an undo would purge.
        host.apt("install", "iproute2")
        # nginx has the usual dependencies, which would boot all the rest of the machine.
        host.path("/etc/systemd/system/nginx.service.d").mkdir()
        host.write("/etc/systemd/system/nginx.service.d/bare.conf", BARE)
        machine.manage(subcloud="berlin", host="till-1")
        bare = traces(host)
        assert (bare["paths"], bare["accounts"], bare["nginx"]) == ([], [], "0")

        def roll_out():
            return cli("rollout", "start", "--all", "--select", "subcloud=berlin", "--soak", "1s",
                       "--wait", "-o", "json").json

        cli("secret", "set", "payments", stdin="s3cret\n")
        cli("apply", "-f", EXAMPLE, "--prune")
        cli("audit", "--wait", "--select", "subcloud=berlin")
        rollout = roll_out()
        assert rollout["complete"] == 1
        cli("wait", "--for", "in-sync", "--select", "subcloud=berlin")

        page = machine.network.run("curl", "-si", "http://127.0.0.1:8080/")
        assert "X-Store: 17" in page and "Welcome to our store" in page
        assert host.run("systemctl", "is-enabled", "nginx") == "enabled"
        assert host.run("id", "--groups", "--name", "ops") == "ops adm"
        assert host.run("stat", "-c", "%U %a", "/home/ops/.ssh/authorized_keys") == "ops 600"
        assert "token = s3cret\n" in host.path("/etc/till/payments.conf").read_text()
        changed = traces(host)
        assert (changed["paths"], changed["backlog"]) == (MANAGED, "8192")

        assert cli("apply", "-f", EXAMPLE, "--prune", "-o", "json").json["changes"] == []
        assert roll_out()["nothing_to_do"]
        assert traces(host) == changed

        cli("rollout", "undo", rollout["id"], "--wait")
        assert traces(host) == bare
