"""A bad change reaches one site, and that site puts itself right: with the real nginx, nftables,
systemd and apt. Between the start of a bad rollout and its undo, no test lends a hand."""
import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress

import pytest

from harness import Namespace, wait_for
from harness.certificates import NGINX_SCRATCH, accepts, nginx_program
from harness.http import request
from harness.network import NamespacedController
from harness.packages import build_deb
from harness.rollouts import Rollout
from harness.servers.machine import BARE, booted_machine, output
from harness.servers.packaged import PackagedHost, built

pytestmark = [pytest.mark.heavy, pytest.mark.slow]

# For a host that is to be cut off. One that stays in touch gets the default, and is in no hurry.
SHORT_LEASE = {"undo": True, "waves": [1], "confirm_within": "5s"}
RESCUED = "undone by its own agent, as no new connection from it got through"


# A configuration that kills the application, but not at once.

NGINX_CONF = """
master_process off; pid nginx.pid; events {}
http { access_log off; %s limit_req_zone $server_port zone=slow:1m rate=1r/m;
       server { listen 127.0.0.1:%d; location / { include shop.conf; } } }
"""
SHOP_CONF = "/etc/nginx/shop.conf"
OLD_SHOP = "limit_req zone=slow burst=100000 nodelay; empty_gif; add_header Shop old;\n"
# After its burst, nginx refuses all but one request a minute.
BAD_SHOP = "limit_req zone=slow burst=200 nodelay; empty_gif; add_header Shop bad;\n"
NEW_SHOP = "empty_gif; add_header Shop new;\n"
RESTART_NGINX = """
[ ! -e nginx.pid ] || kill "$(cat nginx.pid)"
while [ -e nginx.pid ]; do sleep 0.02; done
exec "$0" -p "$PWD" -c etc/nginx/nginx.conf -e error.log >/dev/null 2>&1
"""


class Shop:
    """A site of one host, with an nginx that runs as a daemon in the agent's root."""

    def __init__(self, controller, name):
        self.port = controller.lab.port()
        self.agent = controller.agent(name, files={
            SHOP_CONF: OLD_SHOP, "/etc/nginx/nginx.conf": NGINX_CONF % (NGINX_SCRATCH, self.port)})
        self.conf = self.agent.path(SHOP_CONF)
        self.restart = ["sh", "-ec", RESTART_NGINX, nginx_program()]

    def open(self):
        subprocess.run(self.restart, cwd=self.agent.root, check=True)
        wait_for(lambda: accepts(self.port) and self.agent.path("nginx.pid").exists())

    def close(self):
        with suppress(FileNotFoundError, ProcessLookupError):
            os.kill(self.pid(), signal.SIGKILL)

    def pid(self):
        return int(self.agent.path("nginx.pid").read_text())

    def visit(self):
        reply = request(self.port, "GET", "/")
        return reply.status, reply.headers.get("Shop")

    def marks(self):
        """These change if the file is so much as rewritten, or nginx restarted."""
        return self.conf.stat().st_ctime_ns, self.pid()


@pytest.fixture
def shops(controller):
    shops = {name: Shop(controller, name) for name in ("berlin", "paris", "rome")}
    controller.apply(json.dumps({"subclouds": {
        name: {"labels": {"port": str(shop.port)}} for name, shop in shops.items()}}))
    try:
        for shop in shops.values():
            shop.open()
        yield shops
    finally:
        for shop in shops.values():
            shop.close()


def test_a_config_that_breaks_nginx_later_reaches_one_site_and_is_undone(controller, shops):
    def roll_out(content, soak):
        return Rollout(
            controller, {"waves": [1], "soak": soak, "gates": ["shop"], "undo": True},
            conf={"kind": "file", "path": SHOP_CONF, "content": content},
            nginx={"kind": "service", "pid": ["cat", "nginx.pid"], "watch": [SHOP_CONF],
                   "restart": shops["rome"].restart},
            shop={"kind": "http", "url": "http://127.0.0.1:${labels.port}/", "interval": "1s"})

    before = {name: shop.marks() for name, shop in shops.items()}
    bad = roll_out(BAD_SHOP, "1h")
    [step] = wait_for(lambda: bad.steps("soaking"))
    first = step["subcloud"]
    assert shops[first].visit() == (200, "bad")
    while shops[first].visit() == (200, "bad"):
        pass

    assert "the gate shop went out of sync during the soak" in bad.wait_end("undone")["detail"]
    assert bad.state() == "paused"
    for name, shop in shops.items():
        assert (shop.conf.read_text(), shop.visit()) == (OLD_SHOP, (200, "old"))
        assert (shop.marks() == before[name]) == (name != first)
    why = controller.cli("why", first).stdout
    for words in f"its fix in rollout {bad.id} was undone", "503", "correct the check":
        assert words in " ".join(why.lower().split())

    bad.abort()
    roll_out(NEW_SHOP, "1s").wait_complete()
    assert {shop.visit() for shop in shops.values()} == {(200, "new")}


# A firewall rule that cuts the host off from the controller.

CONTROLLER = "192.0.2.1"
FIREWALL = """
table inet host {
    chain input { type filter hook input priority 0; jump rules; ct state invalid drop; }
    chain output { type filter hook output priority 0; jump rules; }
    chain rules {}
}
"""
ADD_RULE = 'touch ruled; exec nft add rule inet host rules "$0" comment managed'


def firewalled_host(controller, name, prefix):
    """An agent in a network of its own. The firewall tracks connections from before the first."""
    network = Namespace(controller.lab, "net", within=controller.network)
    controller.link_to(network, name, prefix)
    network.run("ip", "route", "add", "default", "via", f"{prefix}.1")
    network.run("nft", FIREWALL)
    agent = controller.agent(name, wrapper=network.wrapper)
    agent.ruleset = lambda: network.run("nft", "list", "ruleset")
    return agent


def rule_check(rule):
    return {"kind": "command", "run": ["sh", "-c", "nft list ruleset | grep -q managed"],
            "fix": ["sh", "-c", ADD_RULE, rule], "undo": ["nft", "flush chain inet host rules"]}


@pytest.mark.parametrize("rule, spares_link", [
    (f"ip daddr {CONTROLLER} tcp dport 7441 ct state new drop", True), ("drop", False)],
    ids=["new-connections", "everything"])
def test_a_host_undoes_a_rule_that_cuts_it_off(lab, rule, spares_link):
    controller = NamespacedController(lab, Namespace(lab, "net"), "--advertise",
                                      f"{CONTROLLER}:7441", listen=":7441").start()
    hosts = {name: firewalled_host(controller, name, prefix)
             for name, prefix in [("berlin", "192.0.2"), ("paris", "198.51.100")]}
    [old_rules] = {agent.ruleset() for agent in hosts.values()}

    bad = Rollout(controller, SHORT_LEASE, rule=rule_check(rule))
    step = bad.wait_end("undone")
    first = step["subcloud"]
    assert RESCUED in step["detail"] and bad.state() == "paused"
    assert [name for name, agent in hosts.items() if agent.path("ruled").exists()] == [first]
    assert {agent.ruleset() for agent in hosts.values()} == {old_rules}
    if spares_link:
        assert hosts[first].log.count("connected to") == 1

    bad.abort()
    Rollout(controller, {"undo": True}, rule=rule_check("tcp dport 23 drop")).wait_complete()
    assert all("dport 23 drop" in agent.ruleset() for agent in hosts.values())


# Changes under systemd, with the packaged agent and its units.

WEB_UNIT = BARE + """[Service]
Type=notify
NotifyAccess=all
ExecStart=sh -ec 'cat /etc/web.conf >>/loaded; grep -qv bad /etc/web.conf; systemd-notify --ready; \
    exec sleep infinity'
"""


def publish_agent(host, version, starts):
    """A build that does not start needs a library that no host has. So do its workers."""
    tree = host.machine.root.with_name(f"agent-{version}")
    output("dpkg-deb", "--raw-extract", built("muster-agent"), tree)
    output("sed", "-i", f"s/^Version: .*/Version: {version}/", tree / "DEBIAN/control")
    if not starts:
        output("sed", "-i", r"s/libjansson\.so\.4/libjansson.so.9/", tree / "usr/bin/muster-agent",
               *(tree / "usr/libexec/muster").iterdir())
    output("dpkg-deb", "--build", "-Znone", tree, host.path("/mirror"))
    shutil.rmtree(tree)
    host.index_mirror()
    return {"kind": "package", "name": "muster-agent", "version": version}


def installed_agent(host):
    assert "/usr/bin" not in host.run("dpkg", "--verify", "muster-agent")
    running = host.run("readlink", f"/proc/{host.unit('muster-agent', 'MainPID')}/exe")
    assert running == "/usr/bin/muster-agent"  # Not one that has been replaced since it started.
    return host.run("dpkg-query", "--show", "--showformat=${Version} ${Status}", "muster-agent")


def undo_a_config_that_stops_a_unit(controller, host):
    rollout = Rollout(controller, {"undo": True},
                      conf={"kind": "file", "path": "/etc/web.conf", "content": "bad\n"},
                      web={"kind": "service", "unit": "web", "watch": ["/etc/web.conf"]})
    rollout.wait_end("undone")
    assert host.path("/loaded").read_text().split() == ["old", "bad", "old"]
    assert host.unit("web", "ActiveState") == "active"
    rollout.abort()


def undo_a_first_install_with_its_unit(controller, host):
    """The package starts its service, so the fix of the service finds that running."""
    build_deb(host.path("/mirror"), "till", "1", files={
        "lib/systemd/system/till.service": BARE + "[Service]\nExecStart=sleep infinity\n",
        "DEBIAN/postinst": "#!/bin/sh -e\nsystemctl daemon-reload; systemctl start till\n"})
    host.index_mirror()
    rollout = Rollout(controller, {"undo": True}, app={"kind": "package", "name": "till"},
                      conf={"kind": "file", "path": "/etc/till.conf", "content": "ours\n"},
                      till={"kind": "service", "unit": "till", "watch": ["/etc/till.conf"]})
    rollout.wait_complete()
    controller.cli("rollout", "undo", rollout.id, "--wait")
    assert (host.unit("till", "LoadState"), host.unit("till", "ActiveState")) == (
        "not-found", "inactive")


def undo_a_firewall_that_a_unit_loads(controller, host):
    """The file is watched, so audits see the host's own undo at once. They must not be blamed."""
    path = "/etc/nftables.conf"
    host.run("systemctl", "start", "nftables")
    old_text, old_rules = host.path(path).read_text(), host.run("nft", "list", "ruleset")
    rule = f"add rule inet filter output tcp dport {controller.agent_port} tcp flags syn drop\n"
    rollout = Rollout(controller, SHORT_LEASE,
                      rules={"kind": "file", "path": path, "content": old_text + rule},
                      firewall={"kind": "service", "unit": "nftables", "watch": [path]})
    assert RESCUED in rollout.wait_end("undone")["detail"]
    assert host.path(path).read_text() == old_text
    assert host.run("nft", "list", "ruleset") == old_rules
    rollout.abort()


def undo_an_agent_that_does_not_start(controller, host):
    """As where the agent was installed from a file, no repository has the old version."""
    before = installed_agent(host)
    host.path(f"/mirror/{built('muster-agent').name}").unlink()
    rollout = Rollout(controller, SHORT_LEASE, agent=publish_agent(host, "98", starts=False))
    assert RESCUED in rollout.wait_end("undone")["detail"]
    assert "libjansson.so.9: cannot open" in host.run("journalctl")
    assert (installed_agent(host), rollout.state()) == (before, "paused")
    rollout.abort()


def keep_an_agent_that_starts(controller, host):
    check = publish_agent(host, "99", starts=True)
    Rollout(controller, {"undo": True}, agent=check).wait_complete()
    wait_for(lambda: host.unit("muster-guard", "ActiveState") == "inactive")
    assert installed_agent(host) == "99 install ok installed"
    # No package owns this one, so it would start a guard after any upgrade.
    assert host.unit("muster-guard-spare", "UnitFileState") == "enabled"


def test_a_packaged_host_undoes_a_broken_unit_firewall_and_agent(lab):
    with booted_machine(lab, {"web.service": WEB_UNIT}, {"/etc/web.conf": "old\n"}, ()) as machine:
        controller = NamespacedController(lab, machine.network).start()
        host = PackagedHost(machine, ["muster-agent"], ["nftables"])
        try:
            host.apt("install", "muster-agent", "nftables")
            host.write("/etc/muster/join-token", controller.join_token("site"))
            host.run("systemctl", "start", "muster-agent")
            controller.cli("wait", "--for", "online")
            for story in (undo_a_config_that_stops_a_unit, undo_a_first_install_with_its_unit,
                          undo_a_firewall_that_a_unit_loads, undo_an_agent_that_does_not_start,
                          keep_an_agent_that_starts):
                story(controller, host)
        finally:  # Shown only after a failure.
            subprocess.run([*machine.wrapper, "journalctl", "--lines=80", "--no-pager"])
