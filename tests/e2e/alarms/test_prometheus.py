"""Metrics, and the delivery of alarms to real Alertmanagers."""
import base64
import json
import shutil
import signal
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from harness import REPOSITORY, wait_for
from harness.servers.prometheus import Alertmanager, delivery, metrics, set_admin, tool


def promtool(*args, stdin=""):
    done = subprocess.run([tool("promtool"), *args], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done


@pytest.fixture
def receiver(lab):
    return Alertmanager(lab).start()


@pytest.fixture
def recorder():
    """Stands in for an Alertmanager, to show what is sent. Answers with its `status`."""
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            alerts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = server.status
            server.requests.append((self.path, self.headers["Authorization"]))
            server.taken += alerts if status == 200 else []
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(bytes(server.reply_bytes))

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.status, server.reply_bytes, server.requests, server.taken = 200, 0, [], []
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_a_brief_stall_of_the_loop_is_reported(controller):
    controller.send(signal.SIGSTOP)
    state = Path(f"/proc/{controller.pid}/status")
    wait_for(lambda: "(stopped)" in state.read_text())
    time.sleep(0.15)  # The stall itself.
    controller.send(signal.SIGCONT)
    wait_for(lambda: metrics(controller)["muster_loop_lag_max_seconds"] >= 0.13)


def test_metrics_count_the_fleet_and_satisfy_promtool(lab, recorder):
    controller = lab.controller("--alertmanager", recorder.url)
    controller.apply("checks: {motd: {kind: file, path: /etc/motd, content: hello}}")
    controller.agent("berlin")
    wait_for(lambda: metrics(controller)['muster_alarms{severity="major"}'] == 1)
    wait_for(lambda: metrics(controller)["muster_loop_lag_seconds_count"] > 0)
    seen = metrics(controller)
    assert seen['muster_check_subclouds{check="motd",status="out-of-sync"}'] == 1
    assert seen['muster_subclouds{availability="online"}'] == seen["muster_agent_connections"] == 1
    assert seen["muster_store_commit_seconds_count"] >= controller.status()["revision"]
    text = controller.api("GET", "/metrics").text
    assert "berlin" not in text and "host-1" not in text
    promtool("check", "metrics", stdin=text)

    examples = shutil.copytree(REPOSITORY / "examples/prometheus", lab.folder / "examples")
    (examples / "muster.token").write_text(controller.token)
    promtool("check", "config", examples / "prometheus.yml")
    promtool("check", "rules", examples / "muster-rules.yml")
    words = (examples / "muster-rules.yml").read_text().replace("(", " ").replace("[", " ").split()
    assert {word for word in words if word.startswith("muster_")} <= {
        series.partition("{")[0] for series in seen}


def test_an_alert_follows_its_alarm(lab, receiver):
    config = lab.folder / "musterd.yaml"
    config.write_text(f"alertmanager: http://localhost:{receiver.port}/")
    controller = lab.controller("--config", config, env={"http_proxy": f"127.0.0.1:{lab.port()}"})
    entities = set_admin(controller, "locked", "db")
    [alert], [alarm] = receiver.wait_entities(entities), controller.items("/alarms")
    assert alert["labels"] == {"alertname": "host-locked", "alarm_id": "200.001", "subcloud": "a",
                               "entity": entities[0], "severity": "warning", "service": "muster"}
    assert alert["annotations"] == {"summary": alarm["reason"], "description": alarm["repair"]}
    controller.cli("alarm", "suppress", "host-locked")
    receiver.wait_entities([])
    controller.cli("alarm", "unsuppress", "host-locked")
    assert receiver.wait_entities(entities)[0]["startsAt"] == alarm["raised_at"]
    set_admin(controller, "unlocked", "db")
    controller.stop()
    assert receiver.alerts() == []


@pytest.mark.heavy
def test_a_restarted_receiver_gets_every_active_alarm_again(lab, receiver):
    controller = lab.controller("--alertmanager", receiver.url, "--alertmanager-resend", "500ms")
    entities = set_admin(controller, "locked", *(f"h{number}" for number in range(250)))
    receiver.wait_entities(entities)
    controller.cli("alarm", "suppress", "host-locked", "--entity", entities.pop())
    receiver.wait_entities(entities)
    receiver.restart().wait_entities(entities)

    controller.stop()
    receiver.restart()
    controller.start()
    assert {each["labels"]["entity"]: each["startsAt"] for each in receiver.wait_entities(entities)
            } == {each["entity"]: each["raised_at"] for each in controller.items("/alarms")}


def test_fault_20_a_site_recovers_while_a_receiver_hangs(lab, receiver):
    healthy, late = Alertmanager(lab).start(), Alertmanager(lab)
    flags = [f"--alertmanager={each.url}" for each in (receiver, healthy, late)]
    controller = lab.controller(*flags)
    controller.apply("groups: {default: {heartbeat: {period: 200ms}}}")
    agent = controller.agent("berlin")
    agent.stop()
    receiver.wait_entities(["subcloud=berlin"])

    receiver.send(signal.SIGSTOP)
    entities = set_admin(controller, "locked", "db")
    agent.start()
    healthy.wait_entities(entities)
    assert delivery(controller, "queue_length", receiver.url) >= 2
    wait_for(lambda: delivery(controller, "failing", receiver.url) == 1)
    receiver.send(signal.SIGCONT)
    receiver.wait_entities(entities)
    late.start().wait_entities(entities)
    assert controller.log.count(f"cannot deliver alarms to {late.url},") == 1
    controller.wait_log(f"alarms reach {late.url} again")


def test_fault_20_changes_are_retried_in_order_with_their_own_times(lab, recorder):
    recorder.status = 503
    controller = lab.controller("--alertmanager", recorder.url)
    for admin in "locked", "unlocked", "locked":
        set_admin(controller, admin, "db")
    first, second = (each["time"] for each in controller.items("/events", type="alarm-raised"))
    recorder.status = 200
    wait_for(lambda: delivery(controller, "queue_length", recorder.url) == 0)
    [cleared] = [each for each in recorder.taken if each["endsAt"] < recorder.taken[0]["endsAt"]]
    assert recorder.taken[0]["startsAt"] == cleared["startsAt"] == first
    assert first <= cleared["endsAt"] <= second
    assert recorder.taken[-1]["startsAt"] == second


@pytest.mark.heavy
def test_a_full_queue_loses_no_active_alarm(lab, recorder):
    recorder.status = 503
    controller = lab.controller("--alertmanager", recorder.url)
    unusable = {"kind": "file", "path": "/${labels.missing}", "absent": True}
    names = [f"n{number}" for number in range(145)]
    assert controller.api("POST", "/apply", {"checks": dict.fromkeys(names, unusable)}).ok
    for name in names:
        assert controller.api("POST", f"/subclouds/{name}/hosts", {"hosts": {"h": {}}}).ok
    total = controller.status()["alarms"]["minor"]
    assert delivery(controller, "queue_length", recorder.url) == 20_000 < total
    assert delivery(controller, "dropped_total", recorder.url) == total - 20_000
    recorder.status = 200
    wait_for(lambda: len({each["labels"]["entity"] for each in recorder.taken}) == total)


@pytest.mark.parametrize("status, reply_bytes, words", [
    (307, 0, "answered HTTP 307"), (400, 0, "answered HTTP 400"), (200, 300_000, "longer than")])
def test_a_bad_receiver_makes_one_log_line_without_credentials(lab, recorder, status, reply_bytes,
                                                               words):
    recorder.status, recorder.reply_bytes = status, reply_bytes
    controller = lab.controller("--alertmanager",
                                recorder.url.replace("//", "//ops:hush%2Fhush@") + "/prefix")
    wait_for(lambda: delivery(controller, "failures_total", recorder.url + "/prefix") >= 3)
    assert set(recorder.requests) == {
        ("/prefix/api/v2/alerts", "Basic " + base64.b64encode(b"ops:hush/hush").decode())}
    assert controller.log.count(words) == 1
    assert "hush" not in controller.log + controller.api("GET", "/metrics").text


@pytest.mark.parametrize("url", ["ops:hush@127.0.0.1:1", "http://ops:hush@127.0.0.1:99999",
                                 "http://127.0.0.1:1/hush@127.0.0.1", "http://127.0.0.1:1?hush"])
def test_a_bad_url_is_refused_without_being_quoted(lab, url):
    config = lab.folder / "musterd.yaml"
    config.write_text(f'alertmanager: ["{url}"]')
    for flags in ("--alertmanager", url), ("--config", config):
        controller = lab.controller(*flags, start=False).start(wait=False)
        assert controller.wait() == 2
        assert "URL" in controller.log and "hush" not in controller.log
