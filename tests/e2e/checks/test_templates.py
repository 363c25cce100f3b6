"""Templates, the secrets in them and in a command's `env`, and where those must never show."""
import base64
import hashlib
import json
import stat

import pytest

from harness import wait_for
from harness.health import freeze, thaw
from harness.shop import Shop

FIRST, SECOND = "tr0ub4dor&3-the-first", "c0rrect-h0rse-the-second"
TEMPLATE = "store ${vars.store} on ${subcloud}/${host}\npassword ${secrets.till}\n"
FLEET = """
    subclouds:
      berlin: {vars: {store: 17}, labels: {tills: yes}}
    checks:
      conf: {kind: file, select: tills, path: /etc/till.conf, template: till.conf.in}
      readable: {kind: file, select: tills, path: /etc/till.conf}
      linked: {kind: file, select: tills, path: /etc/linked, link: till.conf, needs: conf}
      token:
        kind: command
        select: tills
        env: {TOKEN: "${secrets.till}"}
        run: [sh, -c, 'echo "$TOKEN"; echo "$TOKEN" >&2; test "$(cat token)" = "$TOKEN"']
        fix: [sh, -c, 'echo "$TOKEN" | tee token']
        undo: [sh, -c, 'echo "$TOKEN" | tee undone; rm token']
      crashes:
        kind: command
        select: tills
        env: {TOKEN: "${secrets.till}"}
        run: [sh, -c, 'echo "$TOKEN" >&2; exit 9']
    """


def rendered(secret):
    return f"store 17 on berlin/host-1\npassword {secret}\n"


def fix_all(controller, *flags):
    checks = "conf", "linked", "token"
    return controller.cli_json("rollout", "start", *checks, "--wait", *flags)["id"]


def traces_of(secret):
    """The secret, and whatever would give it away or confirm a guess at it."""
    texts = [text.encode() for text in (secret, secret + "\n", rendered(secret))]
    return [secret.encode(), base64.b64encode(texts[2])[:60],
            *(hashlib.sha256(text).hexdigest()[:12].encode() for text in texts)]


def everything_shown(controller):
    """What each route and command that reads gives to an admin."""
    shown = {}
    paths = ["/status", "/subclouds", "/subclouds/berlin", "/subclouds/berlin/why", "/hosts",
             "/subclouds/berlin/hosts/host-1", "/checks", "/checks/conf", "/checks/token",
             "/groups", "/secrets", "/alarms", "/events?limit=1000", "/rollouts", "/history",
             "/metrics"]
    for rollout in controller.items("/rollouts"):
        paths += [f"/rollouts/{rollout['id']}", f"/rollouts/{rollout['id']}/steps"]
    paths += [f"/history/{entry['revision']}" for entry in controller.items("/history")]
    for path in paths:
        reply = controller.api("GET", path)
        assert reply.ok, (path, reply.text)
        shown[path] = reply.text
    for command in ("export", "why berlin", "diff berlin/host-1", "diff berlin/host-1 conf",
                    "diff berlin/host-1 readable", "rollout start conf --dry-run --force"):
        result = controller.cli(*command.split(), "-o", "json", status=None)
        shown[command] = result.stdout + result.stderr
    return {place: text.encode() for place, text in shown.items()}


def everything_kept(lab, controller):
    backup = lab.folder / "backup.tar"
    backup.unlink(missing_ok=True)
    controller.cli("backup", backup)
    kept = {path: path.read_bytes() for path in [backup, *controller.data.rglob("*")]
            if path.is_file()}
    if lab.server:  # It compresses long values in its files.
        kept["database"] = "\n".join(lab.server.sql("TABLE muster.records", "fleet1")).encode()
    return kept | {process.label: process.log.encode() for process in lab.processes}


@pytest.mark.both_databases
def test_a_secret_reaches_its_host_and_shows_nowhere(lab, controller):
    def search(*secrets):
        wait_for(lambda: "muster_backlog_length 0\n" in controller.api("GET", "/metrics").text)
        places = everything_shown(controller) | everything_kept(lab, controller)
        assert any(b"password ${secrets.till}" in text for text in places.values())
        assert [(place, trace) for place, text in places.items() for secret in secrets
                for trace in traces_of(secret) if trace in text] == []

    (lab.folder / "till.conf.in").write_text(TEMPLATE)
    controller.cli("secret", "set", "till", stdin=FIRST + "\n")
    controller.apply(FLEET)
    agent = controller.agent("berlin", files={"/etc/till.conf": "old\n"})
    bystander = controller.agent("paris")
    fix_all(controller)
    conf = agent.path("/etc/till.conf")
    assert (conf.read_text(), stat.S_IMODE(conf.stat().st_mode)) == (rendered(FIRST), 0o600)
    assert agent.path("/token").read_text() == FIRST + "\n"
    controller.wait_reason("berlin", "crashes", "unknown", "exited with 9")
    search(FIRST)

    freeze(agent)  # So that the verdict cannot come from a new audit.
    controller.cli("secret", "set", "till", stdin=SECOND)
    assert controller.check("berlin", "conf")["status"] == "out-of-sync"
    thaw(agent)
    controller.wait_reason("berlin", "token", "out-of-sync", "exited with 1")
    search(FIRST, SECOND)
    fix_all(controller, "--undo")
    assert conf.read_text() == rendered(SECOND)

    # The check drops the secret, and the host still has it.
    controller.apply(
        "checks: {conf: {kind: file, select: tills, path: /etc/till.conf, content: x}}")
    controller.restart()
    controller.wait_reason("berlin", "conf", "out-of-sync", "other content")
    search(FIRST, SECOND)
    assert not [path for path in bystander.folder.rglob("*") if path.is_file()
                and (FIRST.encode() in path.read_bytes() or SECOND.encode() in path.read_bytes())]


def test_an_undo_has_the_env_and_brings_back_the_file_and_its_mode(lab, controller):
    (lab.folder / "till.conf.in").write_text(TEMPLATE)
    controller.cli("secret", "set", "till", stdin=f"\ufeff{FIRST}\r\n")
    controller.apply(FLEET)
    agent = controller.agent("berlin", files={"/etc/till.conf": "old\n"})
    rollout = fix_all(controller, "--undo")
    assert "check conf uses" in controller.cli("secret", "delete", "till", status=1).stderr

    controller.cli("rollout", "undo", rollout, "--wait")
    conf = agent.path("/etc/till.conf")
    assert (conf.read_text(), stat.S_IMODE(conf.stat().st_mode)) == ("old\n", 0o644)
    assert agent.path("/undone").read_text() == FIRST + "\n"


def test_only_our_variables_expand_and_near_misses_are_warned_of(lab, controller):
    (lab.folder / "web.in").write_text(
        "$uri ${HOME} ${hostname} $${X} ${ ${A:-${vars.port}} $${host}\n${var.port} ${vars.odd}")
    applied = controller.apply("""
        vars: {port: 080, odd: "${secrets.till}"}
        checks:
          web: {kind: file, path: /web.conf, template: web.in}
          motd: {kind: file, path: /motd, content: "${vars.port}"}
          copy: {kind: file, path: /copy, source: web.in}
        """)
    assert "web.in:2: ${var.port} stays as it is; did you mean ${vars.KEY}?" in applied.stderr
    assert "web.in is a `source`" in applied.stderr
    assert "check motd: `content` is literal" in applied.stderr
    agent = controller.agent("berlin")
    controller.cli("rollout", "start", "--all", "--wait")
    assert agent.path("/web.conf").read_text() == (
        "$uri ${HOME} ${hostname} $${X} ${ ${A:-080} ${host}\n${var.port} ${secrets.till}")
    assert agent.path("/motd").read_text() == "${vars.port}"


def test_undefined_names_and_clashes_are_refused_by_file_and_line(lab, controller):
    controller.apply("checks: {motd: {kind: file, path: /motd, content: a}}")
    fleet = "checks:\n  conf:\n    kind: file\n    path: {}\n    template: t.in\n"
    for path, text, words in [
            ("/conf", "\n\n${vars.ntp}", "t.in:3: ${vars.ntp} is defined nowhere"),
            ("/conf", "\n${secrets.till}", 't.in:2: there is no secret "till"'),
            ("//motd", "${host}", "the checks conf and motd clash")]:
        (lab.folder / "t.in").write_text(text)
        said = controller.apply(fleet.format(path), status=1).stderr
        assert "fleet.yaml:5:" in said and words in said, said
    assert list(controller.cli_json("export")["checks"]) == ["motd"]


def test_a_command_has_its_env_and_its_own_statuses_for_drift(controller):
    def exits(status, **keys):
        return {"kind": "command", "run": ["sh", "-c", f"exit {status}"], **keys}

    controller.cli("secret", "set", "till", stdin=FIRST)
    echo = {"kind": "command", "run": ["sh", "-c", 'echo "$LANG $WHO"']}
    controller.apply(json.dumps({"checks": {
        "drifts": exits(2, drift_exit=[2, 3]), "fails": exits(1, drift_exit=2),
        "env": {**echo, "env": {"LANG": "C", "WHO": "${host}"}, "expect": "C host-1"},
        "right": {**echo, "env": {"LANG": "C", "WHO": "${secrets.till}"}, "expect": f"C {FIRST}"},
        "wrong": {**echo, "env": {"WHO": "${secrets.till}"}, "expect": "other"}}}))
    controller.agent("berlin")
    controller.wait_reason("berlin", "drifts", "out-of-sync", "exited with 2, expected 0")
    controller.wait_reason("berlin", "fails", "unknown", "exited with 1")
    controller.wait_check("berlin", "env", "in-sync")
    controller.wait_reason("berlin", "right", "in-sync", "withheld")
    controller.wait_reason("berlin", "wrong", "out-of-sync", "withheld")

    for keys, words in [({"drift_exit": [0]}, "from 1"), ({"env": {"A-B": "1"}}, "A-B"),
                        ({"env": {"MUSTER_FIX": "1"}}, "the agent's own"),
                        ({"fix": ["echo", "${secrets.till}"]}, "only in a `template`")]:
        assert words in controller.apply(json.dumps({"checks": {"c": exits(0, **keys)}}),
                                         status=1).stderr


def test_a_template_may_share_its_variables_with_the_fix(lab, controller):
    (lab.folder / "t.in").write_text("${host}")
    controller.apply('checks: {c: {kind: file, path: /c, template: t.in, fix: [make, "${host}"]}}')
    controller.agent("berlin", files={"/c": "host-1"})
    controller.wait_check("berlin", "c", "in-sync")


def test_a_file_with_a_secret_is_not_rewritten_for_its_mode(lab, controller):
    (lab.folder / "t.in").write_text("${secrets.till}")
    controller.cli("secret", "set", "till", stdin=FIRST)
    controller.apply("checks: {c: {kind: file, path: /c, template: t.in}}")
    conf = controller.agent("berlin", files={"/c": FIRST}).path("/c")
    before = conf.stat()
    controller.cli("rollout", "start", "c", "--wait")
    assert (conf.stat().st_ino, stat.S_IMODE(conf.stat().st_mode)) == (before.st_ino, 0o600)


def test_a_secret_that_may_be_at_a_path_disturbs_no_trial_and_no_undo_there(lab, controller):
    shop = Shop(controller, "a/1", soak="1h")
    before = shop.contents()
    shop.want("new")
    rollout = shop.start()
    shop.wait_steps(rollout, "soaking")
    (lab.folder / "t.in").write_text("${secrets.till}")
    controller.cli("secret", "set", "till", stdin=FIRST)
    controller.apply("checks: {other: {kind: file, path: '/${host}.conf', template: t.in}}")
    controller.cli("audit", "--wait")
    assert [step["state"] for step in shop.steps(rollout).values()] == ["soaking"]
    shop.rollout("undo", rollout, "--wait")
    assert shop.contents() == before
