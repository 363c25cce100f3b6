"""The controller's own probes, when targets hang and when the controller runs short."""
import fcntl
import json
import os
import resource
import signal

import pytest

from harness import wait_for
from harness.certificates import Certificate, Nginx
from harness.network import (SITE, answer, apply_checks, controller_with_hosts, stay_silent,
                             wait_reason)

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"


def apply_fleet(controller, prefix, count, **spec):
    """So many subclouds with no agent, and one check for them, all named after `prefix`."""
    controller.apply(json.dumps({
        "subclouds": {f"{prefix}-{n}": {"access": "none"} for n in range(count)},
        "checks": {prefix: {"select": f"subcloud={prefix}-*", **spec}}}))


def in_sync(controller, check):
    return controller.status()["checks"][check]["in-sync"]


def test_fault_5_a_peer_that_goes_silent_times_out_and_is_tried_again(controller, peer):
    server = peer(stay_silent)
    apply_checks(controller, "http", web={"url": f"http://{server.address}/", "timeout": "1s"})
    wait_reason(controller, "web", "unknown", f"timeout: no answer from {server.address} within 1s")
    wait_for(lambda: server.ended >= 2, "the controller to hang up, twice")
    server.behave = answer(OK)
    controller.wait_check(SITE, "web", "in-sync")


@pytest.mark.parametrize("kind", ["tls", "http"])
def test_a_probe_leads_with_the_cheapest_key_exchange(lab, peer, kind):
    (lab.folder / "openssl.cnf").write_text(
        "openssl_conf=init\n[init]\nssl_conf=ssl\n[ssl]\nsystem_default=tls\n"
        "[tls]\nGroups=P-384:X25519\n")
    controller = lab.controller(env={"OPENSSL_CONF": lab.folder / "openssl.cnf"})
    hellos = []
    address = peer(lambda connection, _: hellos.append(connection.recv(4096))).address
    target = {"address": address} if kind == "tls" else {"url": f"https://{address}"}
    apply_checks(controller, kind, web=target)
    wait_for(lambda: hellos, "a ClientHello")
    x25519_key_share = bytes.fromhex("0033 0026 0024 001d 0020")
    assert x25519_key_share in hellos[0]


def test_fault_8_work_is_queued_to_fit_the_open_file_limit(lab):
    root, nginx = Certificate("Root"), Nginx(lab)
    address = nginx.serve(root.leaf())
    nginx.start().send(signal.SIGSTOP)
    controller = lab.controller(wrapper=["prlimit", "--nofile=256"])
    apply_fleet(controller, "web", 300, kind="tls", address=address, ca=root.pem, timeout="10m",
                interval="1h")
    controller.wait_log("probes are queued")
    controller.agent("berlin")  # Agents, the API and the store still have room.

    nginx.send(signal.SIGCONT)
    wait_for(lambda: in_sync(controller, "web") == 300)
    assert controller.log.count("probes are queued") == 1
    assert "check web:" not in controller.log


def test_fault_8_time_in_the_queue_is_not_the_targets(lab, peer):
    """The live target waits for longer than its timeout and the core's margin together."""
    controller = lab.controller(wrapper=["prlimit", "--nofile=128"])
    hanging, live = peer(stay_silent), peer(answer(OK))
    apply_fleet(controller, "hang", 130, kind="tls", address=hanging.address, timeout="1s",
                ca=Certificate("Root").pem)
    controller.wait_log("probes are queued")
    apply_fleet(controller, "live", 1, kind="http", url=f"http://{live.address}", timeout="2s")
    controller.wait_check("live-0", "live", "in-sync")
    assert "check live:" not in controller.log


@pytest.mark.parametrize("kind", ["tls", "http"])
def test_fault_8_no_target_is_blamed_when_no_file_is_left(lab, controller, kind):
    root, nginx = Certificate("Root"), Nginx(lab)
    address = nginx.serve(root.leaf())
    nginx.start()
    target = {"address": address} if kind == "tls" else {"url": f"https://{address}"}
    apply_checks(controller, kind, web={**target, "ca": root.pem, "interval": "100ms"})
    controller.wait_check(SITE, "web", "in-sync")

    limits = resource.prlimit(controller.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(controller.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    controller.wait_log("this machine is short")
    resource.prlimit(controller.pid, resource.RLIMIT_NOFILE, limits)
    controller.cli("audit", "web", "--wait")
    assert "check web:" not in controller.log


def test_targets_that_hang_leave_room_for_those_that_answer(lab, peer):
    controller = lab.controller(wrapper=["prlimit", "--nofile=256"])
    hanging, live = peer(stay_silent), peer(answer(OK))
    apply_fleet(controller, "live", 20, kind="http", url=f"http://{live.address}")
    wait_for(lambda: in_sync(controller, "live") == 20)
    apply_fleet(controller, "hang", 200, kind="http", url=f"http://{hanging.address}", timeout="1h")
    controller.wait_log("probes are queued")

    before = live.accepted
    controller.cli("audit", "live", "--wait")
    assert live.accepted >= before + 20


def test_targets_that_begin_to_hang_make_way(lab, peer):
    controller = lab.controller(wrapper=["prlimit", "--nofile=256"])
    fickle, live = peer(answer(OK)), peer(answer(OK))
    apply_fleet(controller, "hang", 30, kind="http", url=f"http://{fickle.address}", timeout="1h")
    apply_fleet(controller, "live", 1, kind="http", url=f"http://{live.address}")
    wait_for(lambda: in_sync(controller, "hang") == 30 and in_sync(controller, "live") == 1)

    fickle.behave = stay_silent
    controller.cli("audit", "hang")
    controller.cli("audit", "live", "--wait")
    assert "check hang:" not in controller.log


def test_a_stall_of_the_controller_is_not_a_timeout_of_the_target(controller, peer):
    def stall_the_controller(connection, stopping):
        server.behave = answer(OK)
        controller.send(signal.SIGSTOP)
        stopping.wait(4)
        controller.send(signal.SIGCONT)
        stay_silent(connection, stopping)

    server = peer(stall_the_controller)
    apply_checks(controller, "http", web={"url": f"http://{server.address}", "timeout": "2s"})
    controller.wait_check(SITE, "web", "in-sync")
    assert "check web:" not in controller.log


def test_each_address_of_a_name_is_tried(lab):
    root, nginx = Certificate("Root"), Nginx(lab)
    port = lab.port()
    nginx.serve(root.leaf(names=["many.test"]), port=port, host="127.0.0.3")
    nginx.start()
    (lab.folder / "hosts").write_text("::1 many.test\n127.0.0.1 many.test\n127.0.0.3 many.test\n")
    controller = controller_with_hosts(lab, lab.folder / "hosts")
    apply_checks(controller, "tls", {"ca": root.pem},
                 tls={"address": f"many.test:{port}"}, unknown={"address": f"none.test:{port}"})
    apply_checks(controller, "http", http={"url": f"https://many.test:{port}", "ca": root.pem})
    controller.wait_check(SITE, "tls", "in-sync")
    controller.wait_check(SITE, "http", "in-sync")
    wait_reason(controller, "unknown", "unknown", 'unreachable: cannot resolve "none.test"')


def test_look_ups_that_hang_hold_up_neither_addresses_nor_the_shut_down(lab, peer):
    os.mkfifo(lab.folder / "hosts")  # Opening it never ends.
    controller = controller_with_hosts(lab, lab.folder / "hosts")
    apply_fleet(controller, "hang", 200, kind="tls", address="${subcloud}.test:443", timeout="1s",
                ca=Certificate("Root").pem)
    wait_reason(controller, "hang", "unknown", "timeout: no answer from DNS", subcloud="hang-7")
    apply_fleet(controller, "live", 1, kind="http", url=f"http://{peer(answer(OK)).address}")
    controller.wait_check("live-0", "live", "in-sync")
    controller.stop()


def test_a_kubeconfig_that_hangs_holds_up_no_other_kind(lab, controller, peer):
    """Opening a file blocks while another process holds a lease on it."""
    path, server = lab.folder / "kubeconfig", peer(answer(OK))
    with path.open("w") as leased:
        fcntl.fcntl(leased, fcntl.F_SETSIG, signal.SIGURG)  # Which is ignored, unlike SIGIO.
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        apply_fleet(controller, "k8s", 4, kind="kubernetes", kubeconfig=str(path), version="v1.34",
                    timeout="250ms", retry_max="1s")
        wait_reason(controller, "k8s", "unknown", "timeout: could not finish reading", "k8s-3")
        apply_fleet(controller, "web", 1, kind="http", url=f"http://{server.address}")
        controller.wait_check("web-0", "web", "in-sync")
        with pytest.raises(BlockingIOError):  # The kernel has not broken the lease meanwhile.
            os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    wait_reason(controller, "k8s", "unknown", f"failed: kubeconfig {path}: ", "k8s-3")
