"""The controller's flags, addresses and databases."""
import base64
import ctypes
import os
import signal
import sqlite3
import ssl
from contextlib import closing, contextmanager

import pytest
from cryptography import x509

from edges import must, takes
from harness import Namespace, wait_for
from harness.cluster import Cluster
from harness.network import stay_silent
from harness.servers.postgresql import Postgresql
from trials import KIB, row

CONTROLLER = "Controller"
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT, WAIT_ALL = 17, 0x4206, 0x4207, 0x40000000


def refusal(lab, *args):
    controller = lab.controller(*args, start=False).start(wait=False)
    assert controller.wait() in (1, 2)
    return controller.log


def addresses_in(token):
    return base64.urlsafe_b64decode(token.split(".")[1] + "==")[32:].decode().split(" ")[1:]


@pytest.fixture
def make_cluster(lab):
    clusters = []

    def make(*args):
        clusters.append(Cluster(lab, *args))
        return clusters[-1]
    yield make
    for cluster in clusters:
        for controller in cluster.lines:
            if controller.child:
                controller.stop()
        cluster.close()


@contextmanager
def stalled(thread):
    """Stops one thread of a process of ours, and no other."""
    ptrace = ctypes.CDLL(None).ptrace
    if ptrace(PTRACE_SEIZE, thread, None, None) != 0:
        pytest.skip("needs ptrace")
    ptrace(PTRACE_INTERRUPT, thread, None, None)
    os.waitpid(thread, WAIT_ALL)
    try:
        yield
    finally:
        if ptrace(PTRACE_DETACH, thread, None, None) != 0:
            os.waitpid(thread, WAIT_ALL)  # It has ended with its process.


@pytest.mark.limit(CONTROLLER, "Connected agents")
def test_connected_agents(lab):
    controller = lab.controller(wrapper=["prlimit", "--nofile=120"])
    room = 120 - 120 // 4 - 120 // 6
    controller.swarm(room - 1)
    last = controller.agent("last")
    controller.agent("over", wait=False)
    controller.wait_log("raise")
    assert controller.status()["hosts"]["available"] == room
    last.stop()
    controller.wait_host("over", "host-1", "available")


@pytest.mark.parametrize("flag, limit", [
    row(CONTROLLER, "`--advertise`", "--advertise=127.0.0.1:{}", 8),
    row("Alarms, events and delivery", "Alertmanagers", "--alertmanager=http://127.0.0.1:{}", 8)])
def test_a_repeated_flag(lab, flag, limit):
    flags = [flag.format(lab.port()) for _ in range(limit + 1)]
    lab.controller(*flags[:limit])
    assert f"at most {limit} " in refusal(lab, *flags)


@pytest.mark.limit(CONTROLLER, "`--advertise`")
@pytest.mark.limit(CONTROLLER, "Names in the API's")
@pytest.mark.parametrize("count", [7, 8, 70])
def test_addresses_of_the_machine(lab, count):
    network = Namespace(lab, "net")
    own = [f"192.0.2.{number + 1}" for number in range(count)]
    network.run("sh", "-ec", "ip link add near type veth peer name far; ip link set lo up; "
                'ip link set near up; for a; do ip address add "$a/24" dev near; done', "sh", *own)
    controller = lab.controller("--api-listen", ":7440", "--agent-listen", ":7441",
                                wrapper=network.wrapper)
    told = ", ".join(f"{address}:7441" for address in [*own[:7], "127.0.0.1"])
    assert f"join tokens name {told}\n" in controller.log
    pem = network.run("sh", "-c", "openssl s_client -connect 127.0.0.1:7440 </dev/null")
    named = x509.load_pem_x509_certificate(pem[pem.index(ssl.PEM_HEADER):].encode()) \
        .extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert len(named) == 64 if count > 64 else set(own) <= {str(each.value) for each in named}


@pytest.mark.limit(CONTROLLER, "Addresses of all")
def test_addresses_of_all_controllers(lab, make_cluster):
    cluster = make_cluster()

    def add(count):
        addresses = [f"127.0.0.1:{lab.port()}" for _ in range(count)]
        cluster.add(*(f"--advertise={each}" for each in addresses)).wait_log("standing by")
        return addresses

    def told():
        return set(addresses_in(cluster.first.join_token("x")))
    many = add(7) + add(7)
    wait_for(lambda: len(told()) == 16 and told() > set(many))
    [last] = add(1)
    wait_for(lambda: last in told())
    assert len(told()) == 16 and set(many) - told() <= {many[6], many[13]}


@pytest.mark.limit(CONTROLLER, "The key file")
@pytest.mark.parametrize("at, over, words", [(32, 31, "32"), (4 * KIB, 4 * KIB + 1, "4,096")])
def test_the_key_file(lab, at, over, words):
    key = lab.folder / "key"
    key.write_text("k" * at)
    lab.controller("--key-file", key)
    key.write_text("k" * over)
    assert f" {words} " in refusal(lab, "--key-file", key)


@pytest.mark.limit(CONTROLLER, "Wait for a database")
def test_a_locked_database(controller):
    with closing(sqlite3.connect(controller.data / "muster.db")) as other_tool:
        other_tool.execute("BEGIN IMMEDIATE")
        takes(5, lambda: "locked" in controller.api("POST", "/subclouds", {"name": "a"}).text)
    wait_for(lambda: controller.api("POST", "/subclouds", {"name": "a"}).ok)


@pytest.mark.limit(CONTROLLER, "Connecting to")
def test_a_server_that_never_answers(lab, peer):
    silent, server = peer(stay_silent), Postgresql(lab)
    url = server.url(server.new_database(),
                     f"{silent.listener.getsockname()[1]},127.0.0.1:{server.port}")
    controller = lab.controller("--database", url, "--lease=1m", start=False).start(wait=False)
    wait_for(lambda: silent.accepted)
    takes(1.5, lambda: silent.ended, slack=2)  # libpq counts whole seconds.
    controller.wait_log("is ready")


@pytest.mark.limit(CONTROLLER, "Silence from")
def test_a_server_that_falls_silent(make_cluster):
    cluster = make_cluster("--lease=1m")
    leader, line = cluster.first, cluster.lines[cluster.first]
    accepted, line.cut = line.accepted, True
    asker = cluster.lab.spawn("muster", [cluster.lab.program("muster"), "subcloud", "add", "a"],
                              {"MUSTER_URL": leader.url, "MUSTER_TOKEN": leader.token})
    takes(10, lambda: line.accepted > accepted or not asker.running)
    line.cut = False
    asker.wait()
    wait_for(lambda: leader.api("POST", "/subclouds", {"name": "b"}).ok)


@pytest.mark.huge
@pytest.mark.limit(CONTROLLER, "A stall of")
def test_a_stalled_loop(make_cluster):
    cluster = make_cluster()
    with stalled(cluster.first.pid):
        takes(30, lambda: "is ready" in cluster.second.log, slack=6 + 4)
    cluster.first.wait_log("standing by")


@pytest.mark.huge
@pytest.mark.limit(CONTROLLER, "Shutting down")
def test_a_shutdown_that_hangs(controller):
    must(controller.api("POST", "/subclouds", {"name": "a"}))
    thread = max({int(each) for each in os.listdir(f"/proc/{controller.pid}/task")}
                 - {controller.pid})
    with stalled(thread):
        controller.send(signal.SIGTERM)
        takes(30, lambda: "took too long" in controller.log)
    assert controller.wait() == 1
    assert controller.start().subcloud("a")
