"""musterd's flags, its data folder, and its start and end."""
import contextlib
import json
import os
import re
import signal
import socket

import pytest
import yaml

from harness import Namespace, program

LOOPBACK = ["--api-listen", "127.0.0.1:0", "--agent-listen", "127.0.0.1:0"]


def refusal(controller):
    """Start a controller that must refuse to run, and return what it said."""
    controller.start(wait=False)
    assert controller.wait() == 1
    return controller.run_log


def status_through_config(controller):
    config = {"MUSTER_CONFIG": controller.data / "client.yaml"}
    result = controller.lab.run("muster", "status", "-o", "json", env=config)
    assert result.status == 0, result
    return result.json


def test_the_first_start_needs_no_set_up_and_keeps_its_files_private(controller):
    assert controller.data.stat().st_mode & 0o777 == 0o700
    files = {path.name: path.stat().st_mode & 0o777 for path in controller.data.iterdir()}
    assert files["admin.token"] == files["client.yaml"] == files["muster.db"] == 0o600
    assert {name for name, mode in files.items() if mode & 0o077} <= {"ca.pem", "service-ca.pem"}

    config = yaml.safe_load((controller.data / "client.yaml").read_text())
    assert config == {"url": f"unix://{controller.data}/api.sock", "token": controller.token}
    assert status_through_config(controller)["subclouds"]["total"] == 0
    assert f"MUSTER_CONFIG={controller.data}/client.yaml" in controller.log
    assert controller.token not in controller.log


def test_a_folder_too_deep_for_a_socket_address_works(lab):
    controller = lab.controller(data=lab.folder / ("deep: é #" + "x" * 150) / "data")
    assert status_through_config(controller)["subclouds"]["total"] == 0


def test_a_moved_folder_keeps_its_fleet_and_its_token(lab, controller):
    controller.cli("subcloud", "add", "berlin")
    token = controller.token
    controller.stop()
    moved = lab.controller(data=controller.data.rename(lab.folder / "moved"))
    assert moved.token == token
    assert status_through_config(moved)["subclouds"]["total"] == 1


def test_a_second_controller_is_refused_and_harms_nothing(lab, controller):
    assert "already running" in refusal(lab.controller(data=controller.data, start=False))
    assert status_through_config(controller)["subclouds"]["total"] == 0


def test_a_port_in_use_is_named(lab, controller):
    address = f"127.0.0.1:{controller.agent_port}"
    said = refusal(lab.controller("--agent-listen", address, start=False))
    assert "--agent-listen" in said and address in said


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)
def test_shutdown_is_clean_with_work_in_flight_and_saves_the_facts(controller, number):
    agent = controller.agent("berlin", files={"/etc/motd": "hello"})
    controller.apply("""
        checks:
          motd: {kind: file, path: /etc/motd, content: hello}
          slow: {kind: command, run: [sleep, "600"], timeout: 10m}
    """)
    controller.wait_check("berlin", "motd", "in-sync")
    with socket.create_connection(("127.0.0.1", controller.api_port)) as idle_client, \
            socket.create_connection(("127.0.0.1", controller.agent_port)):
        idle_client.sendall(b"POST /api/v1/apply HTTP/1.1\r\n")
        controller.stop(number)
    assert not (controller.data / "api.sock").exists()
    assert not (controller.data / "muster.db-wal").exists()

    agent.stop()
    motd = controller.start().check("berlin", "motd")
    assert (motd["status"], motd["last_known"]) == ("unknown", "in-sync")


def test_a_lost_admin_token_can_be_replaced(lab, controller):
    controller.cli("subcloud", "add", "berlin")
    lost = controller.token
    reset = ("musterd", "--data", controller.data, "--reset-admin-token")
    assert "already running" in lab.run(*reset).stderr
    assert controller.token == lost

    controller.stop()
    (controller.data / "admin.token").unlink()
    assert "--reset-admin-token" in controller.start().run_log
    controller.stop()
    assert lab.run(*reset).status == 0
    controller.start()
    assert controller.api("GET", "/status", token=lost).status == 401
    assert status_through_config(controller)["subclouds"]["total"] == 1


def test_resetting_the_token_sets_up_no_new_folder(lab):
    result = lab.run("musterd", "--data", lab.folder, "--reset-admin-token")
    assert result.status == 1 and "not a controller's data folder" in result.stderr


@pytest.mark.parametrize("pattern, named", [("*.key", "muster.key"), ("*.db*", "muster.db")])
def test_half_a_data_folder_is_refused(controller, pattern, named):
    controller.stop()
    for path in controller.data.glob(pattern):
        path.unlink()
    assert f"{controller.data}/{named}" in refusal(controller)
    assert list(controller.data.glob(pattern)) == []


def test_the_key_file_seals_secrets_and_may_be_saved_by_any_editor(controller):
    controller.cli("secret", "set", "s", stdin='{"token": "hunter2"}')
    controller.stop()
    stored = (controller.data / "muster.db").read_bytes()
    assert b"secret/s" in stored and b"hunter2" not in stored and b"PRIVATE KEY" not in stored

    path = controller.data / "muster.key"
    key = path.read_bytes().strip()
    for wrong, said in (key[::-1], "is not the one"), (key[:8], "fewer than 32"):
        path.write_bytes(wrong)
        assert said in refusal(controller)
    path.write_bytes(b"\xef\xbb\xbf" + key + b"\r\n\r\n")
    assert [each["name"] for each in controller.start().items("/secrets")] == ["s"]


def test_a_damaged_database_is_refused_and_kept(controller):
    controller.stop()
    database = controller.data / "muster.db"
    database.write_bytes(b"not a database" * 1000)
    assert f"{database}: damaged" in refusal(controller)
    assert database.read_bytes() == b"not a database" * 1000


@pytest.mark.parametrize("args, said", [
    ([], "--data"),
    (["--data"], "needs a value"),
    (["--dta", "d"], '"data"'),
    (["--data", "d", "extra"], "extra"),
    (["--data", "d", "--api-listen", "7440"], "7440"),
    (["--data", "d", "--advertise", "0.0.0.0:7441"], "cannot dial"),
    (["--data", "d", "--config", "absent.yaml"], "absent.yaml"),
])
def test_a_wrong_flag_is_explained(lab, args, said):
    result = lab.run("musterd", *LOOPBACK, *args)
    assert result.status == 2 and said in result.stderr
    assert not (lab.folder / "d").exists()


def test_help_and_version(lab):
    assert "--agent-listen" in lab.run("musterd", "--help").stdout
    assert re.fullmatch(r"musterd \d+\.\d+\.\d+\n", lab.run("musterd", "--version").stdout)


def test_the_configuration_file_yields_to_flags(lab):
    config = lab.folder / "musterd.yaml"
    config.write_text("data: state\napi-listen: 127.0.0.1:1\nadvertise: [localhost:9, '[::1]:9']\n")
    controller = lab.controller("--config", config, data=lab.folder / "state", start=False)
    controller.argv[1:3] = []  # Without --data.
    assert "join tokens name localhost:9, [::1]:9" in controller.start().log
    assert controller.status()["subclouds"]["total"] == 0

    config.write_text("data: state\nagent-listn: 127.0.0.1:0\n")
    result = lab.run("musterd", *LOOPBACK, "--config", config)
    assert result.status == 2
    assert "musterd.yaml:2:" in result.stderr and "agent-listen" in result.stderr


def test_port_zero_is_reported_as_bound(lab):
    controller = lab.controller(*LOOPBACK)
    controller.api_port = int(re.search(r"http://127\.0\.0\.1:(\d+)", controller.log)[1])
    controller.url = f"http://127.0.0.1:{controller.api_port}"
    controller.agent("berlin")
    assert controller.status()["subclouds"]["online"] == 1


def test_agents_get_what_the_open_file_limit_leaves(lab):
    controller = lab.controller(wrapper=["prlimit", "--nofile=64:400"])
    assert "room for 234 agents" in controller.log


def test_idle_api_clients_leave_the_files_that_agents_were_promised(lab):
    controller = lab.controller(wrapper=["prlimit", "--nofile=256"])
    with contextlib.ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(socket.create_connection(("127.0.0.1", controller.api_port)))
        controller.status()
        assert len(os.listdir(f"/proc/{controller.pid}/fd")) <= 256 // 4
        controller.agent("berlin")


def test_beyond_loopback_the_api_is_https_and_agents_are_told_real_addresses(lab):
    network = Namespace(lab, "net")
    network.run("ip", "link", "add", "near", "type", "veth", "peer", "name", "far")
    network.run("ip", "address", "add", "192.0.2.1/24", "dev", "near")
    for link in ("lo", "near"):
        network.run("ip", "link", "set", link, "up")
    controller = lab.controller("--api-listen", ":7440", "--agent-listen", ":7441",
                                wrapper=network.wrapper)
    assert "join tokens name 192.0.2.1:7441, 127.0.0.1:7441\n" in controller.log

    reply = network.run("env", "MUSTER_URL=https://192.0.2.1:7440",
                        f"MUSTER_TOKEN={controller.token}", f"MUSTER_CA={controller.data}/ca.pem",
                        program("muster"), "status", "-o", "json")
    assert json.loads(reply)["subclouds"]["total"] == 0
