"""How agents, their UDP pulses and the CLI find the controller that leads."""
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import Agent, wait_for
from harness.health import freeze, raised, set_pace, thaw, wait_healthy
from harness.namespace import Namespace, SmallDisk
from harness.servers.postgresql import Postgresql
from harness.process import program
from harness.servers.prometheus import metrics
from harness.wire import Relay, alter_token

HUNG_UP = "it hung up, as a controller does unless it leads"


@pytest.fixture
def server(lab):
    return Postgresql(lab)


@pytest.fixture
def leader(lab, server):
    return lab.controller("--database", server.url(server.new_database()))


def start_standby(leader):
    standby = leader.lab.controller("--database", leader.argv[-1], "--key-file",
                                    leader.data / "muster.key", start=False).start(wait=False)
    standby.wait_log("standing by")
    (standby.data / "admin.token").write_text(leader.token)
    return standby


def address(controller):
    return f"127.0.0.1:{controller.agent_port}"


def wait_saved(state, leader, *others):
    path = state / "controllers.json"
    expected = {"leader": [address(leader)], "others": [address(other) for other in others]}
    wait_for(lambda: path.exists() and path.read_text() == json.dumps(expected, indent=2),
             f"{path} to hold {expected}")


def access(*urls, token="any"):
    return {"MUSTER_URL": ",".join(urls), "MUSTER_TOKEN": token}


@contextmanager
def mock_api(ready):
    """Its URL, and the requests that came. It hangs up on a change."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            seen.append(("GET", self.path, self.headers["Authorization"]))
            self.answer(200 if ready else 503, {"detail": "a standby"})

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            seen.append(("POST", self.path, self.headers["Authorization"]))
            self.close_connection = True

        def answer(self, status, document):
            body = json.dumps(document).encode()
            self.send_response(status)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            server.shutdown()


def test_after_silence_an_agent_starts_with_the_next_address(lab, controller):
    set_pace(controller)
    with Relay(controller.agent_port) as relay:
        token = alter_token(controller.join_token("berlin"),
                            addresses=[relay.address, address(controller)])
        agent = Agent(lab, token).start()
        agent.wait_log(f"connected to {relay.address}")
        controller.wait_host("berlin", "host-1", "available")
        relay.discard()  # It would still carry a new connection.
        agent.wait_log(f"connected to {address(controller)}")
    assert not (agent.state / "controllers.json").exists()


@pytest.mark.heavy
def test_everything_follows_when_the_leader_freezes(lab, leader):
    agent = leader.agent("berlin")
    standby = start_standby(leader)
    wait_saved(agent.state, leader, standby)
    agent.restart().wait_log("connected to")
    networks = {"mgmt": [address(leader), address(standby)]}
    set_pace(leader, networks=networks, degrade_after=24, fail_after=28)
    assert leader.cli_json("export")["groups"]["default"]["heartbeat"]["networks"] == networks

    def accepted(controller):
        return metrics(controller)['muster_udp_pulses_total{result="accepted"}']
    wait_for(lambda: accepted(leader) > 0)

    both = access(standby.url, leader.url, token=leader.token)
    assert leader.cli("dashboard", env=both).stdout.startswith(leader.url + "/#code=")
    leader.cli("subcloud", "add", "paris", env=both)
    waiter = lab.spawn("wait", [program("muster"), "wait", "--for", "online"], both)
    follower = lab.spawn("follow", [program("muster"), "event", "list", "--follow"], both)
    follower.wait_log("subcloud=paris")

    freeze(leader)
    standby.wait_log("is ready")
    agent.wait_log(f"connected to {address(standby)}")
    wait_saved(agent.state, standby, leader)

    standby.cli("subcloud", "delete", "paris", env=both)
    assert waiter.wait() == 0
    follower.wait_log("subcloud-deleted")
    assert f"another controller has taken over from {leader.url}" in follower.log
    follower.kill()

    wait_for(lambda: accepted(standby) > 28, "pulses for longer than a silence is borne")
    wait_healthy(standby)
    assert [entity for _, entity in raised(standby) if "berlin" in entity] == []
    thaw(leader)


def test_an_agent_with_a_full_disk_learns_of_a_standby(lab, leader):
    disk = SmallDisk(lab)
    agent = Agent(lab, leader.join_token("berlin"), wrapper=disk.wrapper)
    agent.argv[agent.argv.index(agent.state)] = disk.path / "state"
    agent.start()
    wait_saved(disk.view / "state", leader)
    disk.fill()
    standby = start_standby(leader)
    agent.wait_log("cannot save the controllers' addresses")
    leader.stop()
    agent.wait_log(f"connected to {address(standby)}")
    assert agent.log.count("cannot save the controllers' addresses") == 1

    disk.free()
    standby.restart()
    wait_saved(disk.view / "state", standby, leader)


def test_when_none_is_ready_the_alarm_and_each_trouble_are_shown(lab, server, leader):
    standby = start_standby(leader)
    agent = leader.agent("berlin")
    agent.stop()
    (agent.state / "controllers.json").write_text("{damaged")
    agent.start()
    wait_saved(agent.state, leader, standby)
    server.stop()
    wait_for(lambda: leader.api("GET", "/readyz").status == 503, "the lease to lapse")

    dead = f"http://127.0.0.1:{lab.port()}"
    everywhere = access(dead, standby.url, leader.url, token=leader.token)
    wait_for(lambda: "lease has lapsed" in leader.cli("alarm", "list", env=everywhere).stdout)
    said = leader.cli("status", env=everywhere, status=1).stderr
    assert f"{dead} (Connection refused)" in said
    assert f"{standby.url} (this controller cannot reach its database" in said
    assert "lost its database" in said.split(leader.url)[1]
    agent.wait_log(f"{address(leader)}: {HUNG_UP}")


def test_an_agent_that_is_hung_up_on_says_so_once(lab, controller):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        token = alter_token(controller.join_token("berlin"),
                            addresses=[f"127.0.0.1:{listener.getsockname()[1]}"])
        agent = Agent(lab, token).start()
        for flags in socket.MSG_PEEK, 0:  # What is left unread turns the close into a reset.
            with listener.accept()[0] as connection:
                connection.recv(65536, flags)
        with listener.accept()[0]:
            assert agent.log.count("cannot reach") == 1 and HUNG_UP in agent.log


def test_urls_come_as_a_text_or_a_list(lab):
    controller = lab.controller(data=lab.folder / "a,b")
    local = f"unix://{controller.data}/api.sock"
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        mute = f"http://127.0.0.1:{frozen.getsockname()[1]}"
        for urls in local, f"{mute}, {local}", f"{local},{mute}":
            controller.cli("status", env={"MUSTER_URL": urls})

        config = lab.folder / "client.yaml"
        from_file = {"MUSTER_URL": None, "MUSTER_CONFIG": config}
        config.write_text(json.dumps({"url": [mute, local]}))
        controller.cli("status", env=from_file)

    for urls, complaint in [([], "must not be empty"), (17 * [local], "more than 16 URLs"),
                            (f"{controller.url},127.0.0.1:1", "must look like")]:
        config.write_text(json.dumps({"url": urls}))
        assert complaint in controller.cli("status", env=from_file, status=1).stderr


@pytest.mark.parametrize("ready, command", [
    (True, ["subcloud", "import", "list.json"]),  # It reads first, so a connection is open.
    (False, ["subcloud", "add", "paris"])])
def test_a_change_is_sent_once(lab, ready, command):
    (lab.folder / "list.json").write_text("[]")
    with mock_api(ready) as (first, seen_first), mock_api(ready) as (second, seen_second):
        result = lab.run("muster", *command, env=access(first, second))
    assert result.status == 1 and "the change may have been made" in result.stderr
    seen = seen_first + seen_second
    assert [method for method, _, _ in seen].count("POST") == 1
    assert {token for _, path, token in seen if path == "/readyz"} == {None}


def test_pulses_follow_a_floating_address(lab):
    machine = Namespace(lab, "net")
    machine.run("ip", "link", "set", "lo", "up")
    controller = lab.controller(wrapper=machine.wrapper)
    controller.url = f"unix://{controller.data}/api.sock"
    for bad in [], ["192.0.2.1:7441", "name:1"], [["192.0.2.1:7441"]]:
        fleet = {"groups": {"default": {"heartbeat": {"networks": {"mgmt": bad}}}}}
        assert "IP address and port" in controller.apply(json.dumps(fleet), status=1).stderr
    set_pace(controller, networks={"mgmt": ["192.0.2.1:7441", "192.0.2.2:7441"]})
    controller.wait_log("the network mgmt of the group default lists no address of this controller")
    token = controller.cli("join-token", "create", "--subcloud", "berlin").stdout.strip()
    Agent(lab, token, wrapper=machine.wrapper).start().wait_log("to 192.0.2.1:7441")

    machine.run("ip", "address", "add", "192.0.2.2/32", "dev", "lo")
    wait_for(lambda: all(network["last_heard_at"] for network in
                         controller.cli_json("host", "show", "berlin/host-1")["networks"]))
    assert controller.log.count("lists no address") == 1
