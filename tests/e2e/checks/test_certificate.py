"""The kind `certificate`, on real agents and a real nginx."""
import json
import socket
import ssl
import stat
import subprocess
import time

import pytest

from harness import DEADLINE_S, wait_for
from harness.certificates import Nginx
from harness.network import wait_reason
from harness.wire import Wire, agent_credentials, controller_credentials

NAME = "api.example.test"
CERT, KEY = "/etc/tls/api.pem", "/etc/tls/api.key"


def apply(controller, more=None, **keys):
    """Declare the check `cert`, and whatever else `more` holds."""
    spec = {"kind": "certificate", "cert_file": CERT, "key_file": KEY, "names": [NAME],
            "retry_max": "1s", **keys}
    more = more or {}
    controller.apply(json.dumps({**more, "checks": {"cert": spec, **more.get("checks", {})}}))


def wait_cert(controller, status, start=""):
    return wait_reason(controller, "cert", status, start, subcloud="berlin")


def wait_idle(controller):
    """Until the check is in sync with no fix under way."""
    wait_cert(controller, "in-sync")
    wait_for(lambda: not controller.items("/rollouts", state="running"))


def wait_failure(controller):
    [rollout] = wait_for(lambda: controller.items("/rollouts", state="failed"))
    [step] = controller.items(f"/rollouts/{rollout['id']}/steps")
    return rollout["id"], step


def reloads(agent):
    return len(agent.path("reloads").read_text())


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def openssl(*args, stdin=None):
    return subprocess.run(["openssl", *map(str, args)], input=stdin, capture_output=True,
                          check=True, text=True).stdout


def names_in(pem):
    return openssl("x509", "-noout", "-ext", "subjectAltName", stdin=pem).splitlines()[1].strip()


def alarm_ids(controller):
    return {alarm["id"] for alarm in controller.items("/alarms")}


class Service:
    """An nginx on the agent's files. Like a systemd unit, it starts at the first reload."""

    def __init__(self, controller, agent):
        self.controller, self.agent = controller, agent
        self.nginx = Nginx(controller.lab)
        self.port = controller.lab.port()
        self.address = f"127.0.0.1:{self.port}"
        folder = self.nginx.folder
        scratch = "".join(f"{use}_temp_path scratch;"
                          for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / "nginx.conf").write_text(f"""
            daemon off; pid nginx.pid; events {{}}
            http {{ access_log off; {scratch} server {{
                listen {self.address} ssl; ssl_protocols TLSv1.2 TLSv1.3; return 200;
                ssl_certificate {agent.path(CERT)}; ssl_certificate_key {agent.path(KEY)}; }} }}""")
        script = 'echo >> reloads; [ ! -e "$0" ] || kill -HUP "$(cat "$0")"'
        self.keys = {"address": self.address,
                     "reload": ["sh", "-c", script, str(folder / "nginx.pid")]}

    def start(self):
        """Once Muster has issued what nginx cannot start without."""
        wait_for(self.agent.path("reloads").exists)
        self.launch()
        wait_idle(self.controller)

    def launch(self):
        super(Nginx, self.nginx).start()

    def served(self):
        """The certificate that a client which trusts only the service CA accepts."""
        context = ssl.create_default_context(cafile=self.controller.data / "service-ca.pem")
        with socket.create_connection(("127.0.0.1", self.port), DEADLINE_S) as plain:
            with context.wrap_socket(plain, server_hostname=NAME) as tls:
                return ssl.DER_cert_to_PEM_cert(tls.getpeercert(binary_form=True))


@pytest.fixture
def agent(controller):
    return controller.agent("berlin")


@pytest.fixture
def service(controller, agent):
    return Service(controller, agent)


def test_the_first_certificate_comes_before_the_service_can_start(controller, agent, service):
    apply(controller, names=[NAME, "*.example.test", "[::1]", "${host}", NAME], **service.keys)
    service.start()

    wait_for(lambda: service.served() == agent.path(CERT).read_text(), "the new certificate")
    assert names_in(service.served()) == (
        f"DNS:{NAME}, DNS:*.example.test, IP Address:0:0:0:0:0:0:0:1, DNS:host-1")
    assert (mode(agent.path(CERT)), mode(agent.path(KEY))) == (0o644, 0o600)
    [row] = controller.items("/certificates", select="subcloud=berlin", expiry="valid")[:1]
    assert (row["check"], row["certificate"]) == ("cert", NAME) and row["days_left"] in (89, 90)

    service.nginx.stop()
    controller.cli("audit", status=None)
    wait_cert(controller, "unknown", "unreachable")
    assert reloads(agent) == 1


@pytest.mark.heavy
def test_a_served_certificate_is_renewed_again_and_again(controller, agent, service):
    apply(controller, lifetime="10s", **service.keys)
    wait_for(agent.path("reloads").exists)
    service.launch()
    keys = set()
    wait_for(lambda: keys.add(agent.path(KEY).read_text()) or len(keys) == 3, "two renewals")

    apply(controller, lifetime="1h", **service.keys)
    wait_idle(controller)
    wait_for(lambda: service.served() == agent.path(CERT).read_text(), "the new certificate")
    assert controller.items("/rollouts") == []
    assert len(controller.cli_json("rollout", "list", "--all")) >= 3


def test_only_an_overdue_renewal_raises_an_alarm(controller, agent):
    apply(controller, lifetime="20s", degrade=True)
    wait_idle(controller)
    controller.cli("host", "lock", "berlin/host-1")
    issued = agent.path(CERT).read_text()

    wait_cert(controller, "out-of-sync")
    alarms = alarm_ids(controller)
    if controller.check("berlin", "cert")["reason"].startswith("renewal due"):
        assert not alarms & {"280.002", "500.200", "500.210"}
    wait_for(lambda: alarm_ids(controller) & {"500.200", "500.210"})
    wait_for(lambda: "500.210" in alarm_ids(controller))
    assert agent.path(CERT).read_text() == issued

    controller.cli("host", "unlock", "berlin/host-1")
    wait_for(lambda: not alarm_ids(controller))
    assert agent.path(CERT).read_text() != issued


def test_a_certificate_that_runs_out_on_an_offline_host_raises_an_alarm(controller, agent):
    apply(controller, lifetime="10s")
    wait_idle(controller)
    agent.stop()
    wait_for(lambda: "500.210" in alarm_ids(controller))
    agent.start()
    wait_for(lambda: "500.210" not in alarm_ids(controller))


def test_fault_23_renewed_but_not_in_use(controller, agent, service):
    apply(controller, **service.keys)
    service.start()
    old = service.served()
    apply(controller, lifetime="60d")  # Renewed behind the service's back.
    wait_for(lambda: agent.path(CERT).read_text() != old)
    wait_idle(controller)
    new = agent.path(CERT).read_text()

    controller.cli("host", "lock", "berlin/host-1")
    apply(controller, lifetime="60d", **service.keys)
    wait_cert(controller, "out-of-sync", "not served")
    wait_for(lambda: "280.002" in alarm_ids(controller))
    assert service.served() == old

    controller.cli("host", "unlock", "berlin/host-1")
    wait_idle(controller)
    assert agent.path(CERT).read_text() == new
    wait_for(lambda: service.served() == new, "the old workers of nginx to end")


def test_a_reload_that_changes_nothing_fails_the_fix(controller, agent, service):
    apply(controller, **service.keys)
    service.start()
    apply(controller, lifetime="60d", address=service.address, reload=["true"], fix_timeout="10s")
    assert "was not served before the deadline" in wait_failure(controller)[1]["detail"]


def test_a_failed_reload_waits_for_an_operator(controller, agent):
    apply(controller, reload=["sh", "-c", "echo >> reloads; echo bad config; test -e mended"])
    rollout, step = wait_failure(controller)
    assert "the reload command" in step["detail"] and step["output"] == "bad config\n"
    wait_cert(controller, "out-of-sync", "not reloaded")
    issued = agent.path(CERT).read_text()

    other = controller.agent("paris", files={"/mended": ""})
    controller.wait_check("paris", "cert", "in-sync")
    assert (reloads(agent), reloads(other)) == (1, 1)

    agent.write("/mended", "")
    controller.cli("rollout", "retry", rollout, "--wait")
    wait_cert(controller, "in-sync")
    assert (reloads(agent), agent.path(CERT).read_text()) == (2, issued)


def test_the_key_never_leaves_the_host(controller, agent):
    apply(controller)
    wait_idle(controller)
    line = agent.path(KEY).read_text().splitlines()[2]
    files = [*controller.folder.rglob("*"), *agent.folder.rglob("*")]
    assert [each for each in files if each.is_file() and line.encode() in each.read_bytes()] == [
        agent.path(KEY)]


def test_a_pair_that_does_not_match_is_mended_and_keeps_its_modes(controller, agent):
    apply(controller)
    wait_idle(controller)
    controller.cli("host", "lock", "berlin/host-1")
    agent.write(KEY, openssl("genpkey", "-algorithm", "ed25519"), mode=0o640)
    wait_cert(controller, "out-of-sync", "wrong key")

    controller.cli("host", "unlock", "berlin/host-1")
    wait_idle(controller)
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(agent.path(CERT), agent.path(KEY))
    assert mode(agent.path(KEY)) == 0o640


def test_the_old_certificate_stays_if_the_key_cannot_be_written(controller, agent):
    agent.write(CERT, "the old one\n")
    agent.write("/etc/blocked", "a file, where a folder is needed")
    apply(controller, key_file="/etc/blocked/api.key")
    assert "cannot write /etc/blocked/api.key" in wait_failure(controller)[1]["detail"]
    assert agent.path(CERT).read_text() == "the old one\n"


def test_one_file_can_hold_both_and_stays_inside_the_root(controller, agent):
    both = agent.write("/srv/both.pem", "", mode=0o644)
    agent.path("/etc/tls").mkdir(parents=True)
    agent.path(CERT).symlink_to("/srv/both.pem")
    apply(controller, key_file=CERT)
    wait_idle(controller)
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(both)
    assert mode(both) == 0o640


def test_observed_and_read_only_hosts_are_not_touched(controller):
    agents = [controller.agent("berlin"), controller.agent("paris", "host-1", "--read-only")]
    controller.agent("rome")
    apply(controller, {"subclouds": {"berlin": {"management": "observed"}}})
    for subcloud in ("berlin", "paris"):
        wait_reason(controller, "cert", "out-of-sync", "not issued", subcloud)
    controller.wait_check("rome", "cert", "in-sync")
    assert not any(each.path("/etc/tls").exists() for each in agents)

    apply(controller, {"subclouds": {"berlin": {"management": "managed"}}})
    wait_idle(controller)


def test_only_a_running_fix_gets_a_certificate_and_only_for_its_names(controller, agent):
    agent.stop()
    apply(controller)
    csr = openssl("req", "-new", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
                  "-keyout", agent.folder / "other.key", "-subj", "/CN=bank.test",
                  "-addext", "subjectAltName=DNS:bank.test")

    with Wire.dial(controller.agent_port, agent_credentials(agent)) as wire:
        def receive(wanted):
            """Meanwhile play a host that has no certificate."""
            while True:
                frame_type, payload = wire.receive_frame()
                message = json.loads(payload) if frame_type == 1 else {}
                if message.get("type") == wanted:
                    return message
                if wanted == "fix" and message.get("type") == "probe":
                    wire.send("result", check=message["check"], request=message["request"],
                              facts={})

        def sign(fix):
            wire.send("sign", fix=fix, csr=csr, names=["bank.test"])
            return receive("signed")

        wire.send("hello", protocol=1, boot_id="boot", instance="instance")
        fix = receive("fix")["id"]
        assert "no fix that this host is running" in sign("another")["error"]
        assert names_in(sign(fix)["certificate"]) == f"DNS:{NAME}"
        assert "has had its certificate" in sign(fix)["error"]
        wire.send("fix_result", id=fix, outcome="done")
        assert "no fix that this host is running" in sign(fix)["error"]


def test_a_request_is_repeated_on_a_new_link_and_a_refusal_changes_nothing(controller, agent):
    credentials = controller_credentials(controller)
    controller.stop()

    def greet(listener):
        wire = Wire.answer(listener, credentials)
        wire.send("welcome", protocol=1, epoch=wire.expect("hello")["epoch"], wall_ms=0)
        wire.send("configure", settings={"period_ms": 1000, "link_timeout_ms": 600_000})
        return wire

    with socket.create_server(("127.0.0.1", controller.agent_port)) as listener:
        with greet(listener) as wire:
            wire.send("fix", id="one", check="cert", kind="certificate", timeout_ms=600_000,
                      input={"cert_file": CERT, "key_file": KEY, "names": [NAME]})
            request = wire.expect("sign")
        with greet(listener) as wire:
            assert wire.expect("sign") == request
            wire.send("signed", fix="one", error="not today")
            assert wire.expect("fix_result")["error"].endswith("refused to sign: not today")
    assert set(request) == {"type", "fix", "csr"} and "PRIVATE" not in request["csr"]
    assert not agent.path("/etc/tls").exists()


def test_checks_can_trust_the_service_ca(controller, agent, service):
    tls = {"kind": "tls", "address": service.address, "ca": "muster", "retry_max": "1s"}
    checks = {"near": tls, "far": {**tls, "from": "controller"},
              "web": {"kind": "http", "url": f"https://{service.address}/", "ca": "muster",
                      "retry_max": "1s"}}
    apply(controller, {"checks": checks}, names=[NAME, "127.0.0.1"], **service.keys)
    service.start()
    for check in checks:
        controller.wait_check("berlin", check, "in-sync")


def test_checks_that_want_other_things_of_one_file_do_not_take_turns(controller, agent):
    apply(controller)
    wait_idle(controller)
    issued = agent.path(CERT).read_text()
    rival = {"kind": "certificate", "cert_file": CERT, "key_file": KEY, "names": ["other.test"]}
    apply(controller, {"checks": {"rival": rival}})
    wait_reason(controller, "rival", "out-of-sync", "wrong names", subcloud="berlin")

    # Renewals start in the order of their checks' names.
    witness = {**rival, "cert_file": "/witness.pem", "key_file": "/witness.pem"}
    apply(controller, {"checks": {"witness": witness}})
    controller.wait_check("berlin", "witness", "in-sync")
    assert agent.path(CERT).read_text() == issued


def test_the_service_ca_is_its_own_and_is_never_replaced_unasked(controller):
    public = controller.data / "service-ca.pem"
    pem = public.read_text()
    assert controller.cli("cert", "ca").stdout == pem != (controller.data / "ca.pem").read_text()
    assert mode(public) == 0o644

    controller.stop()
    public.unlink()
    controller.start().stop()
    assert public.read_text() == pem

    reset = controller.lab.run("musterd", "--data", controller.data, "--reset-service-ca")
    assert reset.status == 0, reset
    assert controller.start().get("/service-ca")["certificate"] == public.read_text() != pem


@pytest.mark.heavy
def test_renewals_do_not_push_other_rollouts_out_of_the_history(controller, agent):
    checks = {"motd": {"kind": "file", "path": "/etc/motd", "content": "hello"}}
    controller.apply(json.dumps({"checks": checks}))
    controller.cli("rollout", "start", "motd", "--wait")
    for number in range(20):
        checks[f"cert-{number}"] = {"kind": "certificate", "names": [NAME],
                                    "cert_file": f"/{number}.pem", "key_file": f"/{number}.pem"}
    controller.apply(json.dumps({"checks": checks}))
    wait_for(lambda: sum(bool(each["ended_at"])
                         for each in controller.items("/rollouts", all="true")) == 21)

    apply(controller, {"checks": checks})
    wait_idle(controller)
    kept = [each["id"] for each in controller.items("/rollouts", all="true")]
    assert kept == ["1", *map(str, range(3, 23))]
    assert [each["id"] for each in controller.items("/rollouts")] == ["1"]


@pytest.mark.heavy
def test_renewals_keep_to_windows_and_group_limits(controller):
    agents = [controller.agent(name) for name in ("berlin", "paris", "rome")]
    hour = (time.gmtime().tm_hour + 12) % 24
    closed = {"from": f"{hour:02}:00", "to": f"{hour:02}:30"}
    fleet = {"groups": {"default": {"max_parallel": 1}, "night": {"window": closed}},
             "subclouds": {"rome": {"group": "night", "timezone": "UTC"}}}
    turn = controller.lab.folder / "turn"
    apply(controller, fleet,
          reload=["sh", "-c", 'mkdir "$0" && sleep 1 && rmdir "$0"', str(turn)])
    for subcloud in ("berlin", "paris"):
        controller.wait_check(subcloud, "cert", "in-sync")
    assert not agents[2].path(CERT).exists()

    fleet["subclouds"]["rome"]["group"] = "default"
    controller.apply(json.dumps(fleet))
    controller.wait_check("rome", "cert", "in-sync")


@pytest.mark.parametrize("keys, complaint", [
    ({"names": ["two words"]}, "is not a DNS name"),
    ({"names": ["a..b"]}, "is not a DNS name"),
    ({"names": [f"n{number}" for number in range(65)]}, "from 1 to 64 names"),
    ({"key_file": "/etc/../../key"}, '".."'),
    ({"address": "nowhere"}, "HOST:PORT"),
    ({"lifetime": "1s"}, "lifetime"),
])
def test_a_bad_check_is_refused(controller, keys, complaint):
    with pytest.raises(AssertionError, match=complaint):
        apply(controller, **keys)
