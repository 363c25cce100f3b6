"""The command line: its words, its configuration, its output and its waits."""
import json
import os
import pty
import re
import shlex
import signal
import ssl
import subprocess
import threading
import unicodedata
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import DEADLINE_S, program, wait_for

MOTD = "checks: {motd: {kind: file, path: /etc/motd, content: hello}}"
# Holds its audit until the file `go` exists in the agent's root.
GATED = """
    checks:
      gated:
        kind: command
        run: [sh, -c, 'touch asked; for i in $(seq 3000); do [ -e go ] && exit; sleep 0.1; done']
        timeout: 5m
        interval: 1h
    """


def on_terminal(lab, env, *args):
    """All that `muster ARGS` writes to a terminal."""
    ours, theirs = pty.openpty()
    child = subprocess.Popen([program("muster"), *args], stdout=theirs, stderr=theirs,
                             env=lab.environment({"TERM": "xterm", "NO_COLOR": None, **env}))
    os.close(theirs)
    output = b""
    with open(ours, "rb", buffering=0) as screen, suppress(OSError):
        while chunk := screen.read(4096):
            output += chunk
    child.wait(DEADLINE_S)
    return output.decode()


def access(controller):
    return {"MUSTER_URL": controller.url, "MUSTER_TOKEN": controller.token}


def in_background(controller, *args):
    return controller.lab.spawn("muster", [program("muster"), *args], access(controller))


@contextmanager
def impostor(reply, tls=None):
    """The environment for a server on loopback that gives one reply to every GET."""
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield {"MUSTER_URL": f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}",
                   "MUSTER_TOKEN": "any"}
        finally:
            server.shutdown()


def test_every_command_has_help_with_an_example_that_parses(lab):
    overview = lab.run("muster", "help").stdout
    names = re.findall(r"^  ([a-z-]+(?: [a-z-]+)?) +[A-Z]", overview.split("Flags:")[0], re.M)
    assert {"status", "apply", "subcloud list", "join-token revoke", "secret set"} <= set(names)
    for name in names:
        example = lab.run("muster", "help", *name.split()).stdout.split("Example:\n")[1]
        assert example.strip().startswith(f"muster {name}")
        # With no controller it fails, but not for its usage.
        result = lab.run("muster", *shlex.split(re.split("[<>]", example)[0])[1:])
        assert result.status == 1, (example, result)
    assert re.fullmatch(r"muster \d+\.\d+\.\d+\n", lab.run("muster", "--version").stdout)


@pytest.mark.parametrize("line, expected", [
    ("", "name one of these commands"),
    ("host", "host unlock"),
    ("stauts", 'did you mean "status"'),
    ("subclouds list", 'did you mean "subcloud"'),
    ("host lsit", 'did you mean "list"'),
    ("apply -f x --dryrun", 'did you mean "dry-run"'),
    ("apply -f x -prune", "write --prune"),
    ("apply -f x --prune=false", "takes no value"),
    ("apply -f x -m a -m b", "given twice"),
    ("apply -f --prune", "--file needs a value"),
    ("apply", "--file is missing"),
    ("wait --for insync", 'did you mean "in-sync"'),
    ("wait --for online --timeout soon", "--timeout"),
    ("status -o yaml", "table, json"),
    ("status now", 'unexpected argument "now"'),
    ("why", "SUBCLOUD[/HOST] is missing"),
    ("host lock db", "write a host as SUBCLOUD/HOST"),
    ("host label a/b role", "role=VALUE"),
    ("subcloud update a", "what to change"),
    ("join-token create", "either --subcloud or --group"),
])
def test_usage_mistakes_name_the_way_out(lab, line, expected):
    result = lab.run("muster", *line.split())
    assert (result.status, result.stdout) == (2, "")
    assert expected in result.stderr


def test_configuration_is_looked_up_in_order(lab, controller):
    def status(**env):
        return lab.run("muster", "status", env={"MUSTER_CONFIG": None, **env})

    own = lab.folder / ".config/muster/client.yaml"
    own.parent.mkdir(parents=True)
    own.write_text(f"url: {controller.url}/\ntoken: stale\n")
    assert f"the token came from {own}" in status().stderr
    assert status(MUSTER_TOKEN=controller.token + "\r\n").status == 0
    assert status(MUSTER_CONFIG=controller.data / "client.yaml").status == 0
    assert status(MUSTER_CONFIG="absent", **access(controller)).status == 0
    assert "cannot read absent" in status(MUSTER_CONFIG="absent").stderr
    assert "there is no token" in status(MUSTER_URL=controller.url).stderr
    assert "must look like http://" in status(MUSTER_URL="127.0.0.1:1", MUSTER_TOKEN="t").stderr

    own.write_text(f"url: {controller.url}\ntokne: x\n")
    assert f'{own}:2:1: unknown key "tokne"; did you mean "token"' in status().stderr


def test_a_long_socket_path_works_and_no_proxy_is_used(lab):
    controller = lab.controller(data=lab.folder / ("long" * 30))
    proxy = {"http_proxy": f"http://127.0.0.1:{lab.port()}"}
    assert lab.run("muster", "status",
                   env={"MUSTER_CONFIG": controller.data / "client.yaml", **proxy}).status == 0
    controller.cli("status", env=proxy)


def test_refusals_name_their_cause(controller):
    reader = {"MUSTER_TOKEN": controller.cli("user", "create", "ro", "--role", "reader").stdout}
    controller.cli("status", env=reader)
    assert "admin" in controller.cli("subcloud", "add", "a", env=reader, status=1).stderr
    assert "ro" in [user["name"] for user in controller.cli_json("user", "list")]
    controller.cli("user", "delete", "ro")
    assert "came from MUSTER_TOKEN" in controller.cli("status", env=reader, status=1).stderr

    controller.stop()
    assert "check that musterd is running" in controller.cli("status", status=1).stderr


def test_a_foreign_ca_is_refused(lab):
    for name in ["own", "foreign"]:
        subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", f"/CN={name}",
             "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", f"{name}.key",
             "-out", f"{name}.pem"], cwd=lab.folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(lab.folder / "own.pem", lab.folder / "own.key")
    with impostor("{}", tls) as env:
        assert lab.run("muster", "status", env={**env, "MUSTER_CA": "own.pem"}).status == 0
        result = lab.run("muster", "status", env={**env, "MUSTER_CA": "foreign.pem"})
    assert result.status == 1 and "is not trusted" in result.stderr and "MUSTER_CA" in result.stderr


def test_another_service_is_not_taken_for_the_api(lab):
    with impostor("<html>") as env:
        result = lab.run("muster", "status", env=env)
    assert result.status == 1 and "not as Muster's API does" in result.stderr


def test_tables_align_and_text_stays_text(lab):
    names = ["plain", "Zürich", "Zu\u0308rich", "東京", "a\x1b[2J\x9b\u202e\nb"]
    page = {"items": [{"name": name, "group": "|", "sync": "in-sync"} for name in names]}
    with impostor(json.dumps(page)) as env:
        piped = lab.run("muster", "subcloud", "list", env={**env, "LC_ALL": "C"}).stdout
        coloured = on_terminal(lab, env, "subcloud", "list")
        colourless = on_terminal(lab, {**env, "NO_COLOR": "1"}, "subcloud", "list")
        as_json = on_terminal(lab, env, "-o", "json", "subcloud", "list")

    def width(text):
        return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) == "W")
                   for c in text)

    heading, *rows = piped.splitlines()
    assert [width(row.split("|")[0]) for row in rows] == [heading.index("GROUP")] * len(names)
    assert "\x1b[32min-sync" in coloured and "\x1b[2J" not in coloured
    assert not re.search("[\x1b\x9b\u202e]", piped + colourless + as_json)
    assert json.loads(as_json) == page["items"]


def test_a_description_is_set_shown_and_removed(controller):
    controller.cli("subcloud", "add", "berlin", "--description", "Rack 4, Köpenick")
    shown = controller.cli("subcloud", "show", "berlin").stdout
    assert re.search(r"^Description +Rack 4, Köpenick$", shown, re.M)
    controller.cli("subcloud", "update", "berlin", "--description=")
    assert controller.subcloud("berlin")["description"] is None


def test_subclouds(controller):
    def subcloud(*args, **options):
        return controller.cli_json("subcloud", *args, **options)

    assert subcloud("list") == []
    subcloud("add", "berlin", "--address", "b.example", "--label", "a=1", "--label", "b=x=y")
    subcloud("add", "paris")
    updated = subcloud("update", "berlin", "--label", "a-", "--address=", "--timezone", "UTC")
    assert updated["labels"] == {"b": "x=y"}
    assert (updated["address"], updated["timezone"]) == (None, "UTC")
    assert subcloud("unmanage", "paris")["management"] == "unmanaged"
    assert [each["name"] for each in subcloud("list", "--management", "unmanaged")] == ["paris"]
    assert subcloud("manage", "paris")["management"] == "managed"
    assert re.search(r"^Labels +b=x=y$", controller.cli("subcloud", "show", "berlin").stdout, re.M)
    assert '"berlin"' in controller.cli("subcloud", "show", "berlni", status=1).stderr
    controller.cli("subcloud", "delete", "../subclouds/paris", status=1)
    subcloud("delete", "berlin")
    assert [each["name"] for each in subcloud("list")] == ["paris"]


def test_hosts(controller):
    def host(*args):
        return controller.cli_json("host", *args)

    controller.agent("berlin", "fd00::7")
    host("label", "berlin/fd00::7", "role=db", "old=1")
    assert host("label", "berlin/fd00::7", "old-")["labels"] == {"role": "db"}
    assert host("lock", "berlin/fd00::7")["admin"] == "locked"
    assert re.search(r"berlin +fd00::7 +locked", controller.cli("host", "list").stdout)
    assert host("list", "--select", "role=web") == []
    host("unlock", "berlin/fd00::7")
    assert re.search(r"Admin +unlocked", controller.cli("host", "show", "berlin/fd00::7").stdout)
    host("delete", "berlin/fd00::7")
    assert host("list") == []


def test_join_tokens_and_secrets(controller):
    printed = controller.cli("join-token", "create", "--group", "default", "--uses", "3").stdout
    assert re.fullmatch(r"\S+\n", printed)
    [token] = controller.cli_json("join-token", "list")
    assert token["uses"] == 3
    controller.cli("join-token", "revoke", token["id"])
    assert controller.cli_json("join-token", "list") == []

    assert "empty" in controller.cli("secret", "set", "shop", status=1).stderr
    controller.cli("secret", "set", "shop", stdin='{"token": "hunter2"}')
    listed = controller.cli("secret", "list", "-o", "json").stdout
    assert "shop" in listed and "hunter2" not in listed
    controller.cli("secret", "delete", "shop")
    assert controller.cli_json("secret", "list") == []


def test_drift_is_counted_explained_and_waited_for(controller):
    agent = controller.agent("berlin", "db", files={"/etc/motd": "other"})
    controller.apply(MOTD)
    assert controller.cli_json("audit", "motd", "--wait")["sync"]["out-of-sync"] == 1
    assert re.search(r"^motd +0 +1 +0$", controller.cli("status").stdout, re.M)
    why = controller.cli("why", "berlin/db").stdout
    assert "motd is out of sync on db" in why and "expected" in why

    late = controller.cli("wait", "--for", "in-sync", "--timeout", "100ms", status=1).stderr
    assert "berlin: motd is out-of-sync" in late and "0 of 1 subcloud in-sync" in late
    assert "Waiting" not in late
    assert "Waiting: 0 of 1" in on_terminal(controller.lab, access(controller),
                                            "wait", "--for", "in-sync", "--timeout", "100ms")

    controller.cli("subcloud", "add", "parked", "--management", "unmanaged")
    agent.write("/etc/motd", "hello")
    assert controller.cli_json("wait", "--for", "in-sync") == {
        "for": "in-sync", "subclouds": 1, "unmanaged": 1}


def test_nothing_to_wait_for_is_a_failure(controller):
    controller.apply(MOTD + "\nsubclouds: {parked: {management: unmanaged}}")
    for line, expected in [("wait --for online --select region=mars", "no subcloud matches"),
                           ("wait --for in-sync", "only unmanaged"),
                           ("wait --for online --timeout 0", "parked is offline"),
                           ("audit --wait", "nothing"),
                           ("audit modt", '"motd"')]:
        assert expected in controller.cli(*line.split(), status=1).stderr


def test_a_timeout_needs_a_wait(controller):
    for command in ("audit", "ca rotate", "rollout start motd"):
        refusal = controller.cli(*command.split(), "--timeout", "1m", status=2)
        assert "--timeout needs --wait" in refusal.stderr


def test_an_empty_fleet_is_waited_on(controller):
    early = controller.cli("wait", "--for", "online", "--timeout", "0", status=1)
    assert "no subcloud to wait for" in early.stderr
    waiter = in_background(controller, "wait", "--for", "online")
    controller.agent("berlin")
    assert waiter.wait() == 0 and "1 subcloud is online" in waiter.log


def test_wait_rides_out_a_restart(controller):
    controller.cli("subcloud", "add", "berlin")
    controller.stop()
    waiter = in_background(controller, "wait", "--for", "online")
    waiter.wait_log("Still trying")
    controller.start()
    controller.agent("berlin")
    assert waiter.wait() == 0 and "1 subcloud is online" in waiter.log


def test_audit_wait_names_who_is_late_and_rides_out_a_restart(controller):
    controller.idle_built_ins()
    agent = controller.agent("berlin", "db")
    controller.apply(GATED)
    late = controller.cli("audit", "--wait", "--timeout", "100ms", status=1).stderr
    assert "berlin/db has not answered for gated" in late

    agent.write("/go", "")
    controller.cli("audit", "--wait")
    agent.path("/go").unlink()
    agent.path("/asked").unlink()
    waiter = in_background(controller, "audit", "--wait")
    wait_for(agent.path("/asked").exists)

    agent.send(signal.SIGSTOP)
    controller.kill()
    waiter.wait_log("Still trying")
    controller.start()
    agent.write("/go", "")
    agent.send(signal.SIGCONT)
    assert waiter.wait() == 0 and "1 audit answered" in waiter.log
