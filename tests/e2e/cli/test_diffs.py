"""Diffs: of the desired content in a dry run, and of a host's real files in `muster diff`."""
import base64
import hashlib
import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.wire import greet

ROUTE = "/subclouds/site/hosts/host-1/diff"


def fleet(**checks):
    return json.dumps({"checks": {name: {"kind": "file", "path": f"/etc/{name}", **keys}
                                  for name, keys in checks.items()}})


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def diffs_by(key, entries):
    """Each entry's diffs and summaries as one text."""
    return {entry[key]: "".join(each.get("diff") or each["summary"]
                                for each in entry.get("diffs", [])) for entry in entries}


def dry_run(controller, text):
    return diffs_by("name", controller.apply(text, "--dry-run", "-o", "json").json["changes"])


def test_a_dry_run_shows_lines_and_values_and_stores_nothing(controller, lab):
    (lab.folder / "app.conf").write_text("port 80\nworkers 2\n")
    controller.apply(fleet(app={"source": "app.conf", "mode": "0644"}, motd={"content": "hi\n"}))
    stored = set((controller.data / "files").iterdir())
    (lab.folder / "app.conf").write_bytes(b"port 80\r\n\tworkers \x1b[2J\xe2\x80\xae\xe9")

    changed = fleet(app={"source": "app.conf", "mode": "0600"}, new={"content": "one\n"})
    shown = controller.apply(changed, "--dry-run", "--prune").stdout
    assert ("    mode: 0644 -> 0600\n"
            "--- /etc/app (before)\n+++ /etc/app (after)\n@@ -1,2 +1,2 @@\n"
            "-port 80\n-workers 2\n+port 80^M\n+\tworkers ^[[2J<U+202E><E9>\n"
            "\\ No newline at end of file\n") in shown
    assert "    path: /etc/new\n" in shown and "@@ -0,0 +1 @@\n+one\n" in shown
    assert "@@ -1 +0,0 @@\n-hi\n" in shown
    assert set((controller.data / "files").iterdir()) == stored
    assert "@@" not in controller.apply(changed).stdout


def test_a_dry_run_follows_content_from_one_form_to_another(controller, lab):
    controller.apply(fleet(same={"content": "a\n"}, split={"content": "a\n"}))
    for name in "ab":
        (lab.folder / f"{name}.conf").write_text(f"{name}\n")
    moved = fleet(same={"source": "a.conf"}, split={"source": "${host}.conf"})
    assert dry_run(controller, moved) == {
        "same": "", "split": "--- b.conf (before)\n+++ b.conf (after)\n@@ -1 +1 @@\n-a\n+b\n"}

    controller.apply(moved)
    (lab.folder / "b.conf").rename(lab.folder / "c.conf")
    split = dry_run(controller, moved)["split"]
    assert "--- c.conf (no file before)" in split and "+++ b.conf (no file after)" in split
    assert "a.conf" not in split


def test_a_dry_run_summarises_what_has_no_lines_or_is_too_much(controller, lab):
    files = {"binary": b"\0\1", "empty": b"", "huge": b"x\n" * 600_000, "long": b"y\n" * 100_000}
    for name, content in files.items():
        (lab.folder / name).write_bytes(content)
    for number in range(205):
        (lab.folder / f"{number}.conf").write_text(f"{number}\n")
    shown = dry_run(controller, fleet(**{name: {"source": name} for name in files},
                                      many={"source": "${host}.conf"}))
    many = shown.pop("many")
    assert shown == {
        "binary": "binary, or more than a dry run sends (no file before, 2 bytes after)",
        "empty": "empty (no file before, 0 bytes after)",
        "huge": "too large to compare by line (no file before, 1,200,000 bytes after)",
        "long": "too many lines differ to show (no file before, 200,000 bytes after)"}
    assert many.count("+++ ") == 196
    assert many.endswith("9 files left out, since one reply holds no more diffs")


def test_a_controller_without_diffutils_says_so(lab):
    controller = lab.controller(env={"PATH": str(lab.folder)})
    assert "of the package diffutils" in dry_run(controller, fleet(motd={"content": "a"}))["motd"]


def test_only_a_dry_run_takes_contents_and_only_true_ones(controller):
    digest = sha256(b"a")
    for query, contents, pointer in [("", {digest: "a"}, "/x-contents"),
                                     ("?dry_run=true", [], "/x-contents"),
                                     ("?dry_run=true", {digest: "b"}, f"/x-contents/{digest}")]:
        reply = controller.api("POST", "/apply" + query, {"checks": {}, "x-contents": contents})
        assert (reply.status, reply.json["pointer"]) == (400, pointer)


def test_diff_shows_the_files_that_differ_and_keeps_nothing(controller, lab):
    (lab.folder / "app.conf").write_text("port 443\n")
    agent = controller.agent("site", files={
        "/etc/app": "port host-only-text\n", "/etc/good": "fine\n", "/etc/crlf": "a\r\n",
        "/etc/key": "private\n", "/etc/stray": "private\n"})
    controller.apply(fleet(app={"source": "app.conf"}, good={"content": "fine\n"},
                           crlf={"content": "a\n"}, gone={"content": "new\n"},
                           key={"mode": "0600"}, stray={"absent": True}))
    controller.cli("audit", "--wait", status=None)

    shown = controller.cli("diff", "site/host-1").stdout
    assert ("--- /etc/app (on the host)\n+++ /etc/app (desired)\n@@ -1 +1 @@\n"
            "-port host-only-text\n+port 443\n") in shown
    assert "-a^M\n+a\n" in shown and "--- /etc/gone (no file on the host)" in shown
    assert "key is out-of-sync: /etc/key has mode 0644, expected 0600" in shown
    assert "stray is out-of-sync" in shown and "private" not in shown and "good" not in shown
    [good] = controller.cli_json("diff", "site/host-1", "good")["checks"]
    assert (good["status"], good["diffs"]) == ("in-sync", [])

    reader = controller.cli_json("user", "create", "reader", "--role", "reader")["token"]
    assert controller.api("POST", ROUTE, {}, token=reader).status == 403
    assert 'did you mean "app"' in controller.cli("diff", "site/host-1", "ap", status=1).stderr
    assert "of the kind patch" in controller.cli("diff", "site/host-1", "patching", status=1).stderr
    controller.cli("diff", "site", status=2)

    agent.stop()
    controller.wait_check("site", "app", "unknown")
    assert "no agent is connected" in controller.cli("diff", "site/host-1", status=1).stderr
    controller.stop()
    kept = b"".join(path.read_bytes() for path in lab.folder.rglob("*")
                    if path.is_file() and agent.root not in path.parents)
    assert b"host-only-text" not in kept
    assert base64.b64encode(b"port host-only-text")[:24] not in kept


def test_diff_reads_only_regular_files_under_their_own_names(controller):
    agent = controller.agent("site", files={
        "/vault/key": "private\n", "/vault/other": "private\n", "/etc/binary": b"\0\1",
        "/etc/large": "x\n" * 300_000})
    agent.path("/etc/soft").symlink_to("/vault/key")
    agent.path("/etc/folder").symlink_to("/vault")
    os.link(agent.path("/vault/other"), agent.path("/etc/hard"))
    os.mkfifo(agent.path("/etc/fifo"))
    checks = {name: {"content": "a\n"} for name in ["soft", "hard", "fifo", "binary", "large"]}
    controller.apply(fleet(**checks, below={"content": "a\n", "path": "/etc/folder/key"}))

    assert diffs_by("check", controller.cli_json("diff", "site/host-1")["checks"]) == {
        "soft": "not shown: a symbolic link on the host leads to /vault/key",
        "below": "not shown: a symbolic link on the host leads to /vault/key",
        "hard": "not shown: it has other hard links on the host",
        "fifo": "not shown: it is not a regular file on the host",
        "binary": "binary (2 bytes on the host, 2 bytes desired)",
        "large": "more than a host sends at once (600,000 bytes on the host, 2 bytes desired)"}


def test_templates_are_diffed_but_no_line_of_a_file_with_a_secret(controller):
    def templated(port, login):
        checks = {name: {"template": "in", "templates": {"in": text}}
                  for name, text in [("app", port), ("login", login)]}
        return json.dumps({"vars": {"port": "443"}, **json.loads(fleet(**checks))})

    controller.agent("site", files={"/etc/app": "port 80\n", "/etc/login": "password hunter1\n"})
    controller.cli("secret", "set", "db", stdin="hunter2")
    with_secret = templated("port ${vars.port}\n", "password ${secrets.db}\n")
    shown = controller.apply(with_secret, "--dry-run").stdout
    assert "+ variable port\n    value: 443\n" in shown and "+password ${secrets.db}\n" in shown

    for text in [with_secret, templated("port ${vars.port}\n", "no password\n")]:
        controller.apply(text)
        controller.wait_check("site", "login", "out-of-sync")
        shown = controller.cli("diff", "site/host-1").stdout
        assert "-port 80\n+port 443\n" in shown and "hunter" not in shown
        assert "login is out-of-sync" in shown and "/etc/login: it holds a secret" in shown


def test_a_directory_is_diffed_file_by_file(controller, lab):
    source = lab.folder / "old"
    source.mkdir()
    for name in ["same", "edited", "run"]:
        (source / name).write_text(f"{name}\n")
    controller.agent("site", files={"/etc/app/same": "same\n", "/etc/app/edited": "by hand\n",
                                    "/etc/app/stray": "private\n"})
    controller.apply(fleet(app={"kind": "directory", "source": "old", "purge": True}))
    controller.wait_check("site", "app", "out-of-sync")
    shown = controller.cli("diff", "site/host-1").stdout
    assert "+++ /etc/app/edited (desired)\n@@ -1 +1 @@\n-by hand\n+edited\n" in shown
    assert "--- /etc/app/run (no file on the host)" in shown
    assert "stray" in shown and "private" not in shown and "same" not in shown

    source = source.rename(lab.folder / "new")
    (source / "edited").write_text("again\n")
    (source / "run").chmod(0o755)
    (source / "link").symlink_to("same")
    moved = fleet(app={"kind": "directory", "source": "new", "purge": True})
    shown = controller.apply(moved, "--dry-run").stdout
    assert "    source: old -> new\n" in shown and "-edited\n+again\n" in shown
    assert "new/run: file -> executable\n" in shown and "new/link: (none) -> link same\n" in shown
    assert shown.count("+++") == 1


def test_a_read_only_agent_gives_no_content(controller):
    controller.agent("site", "host-1", "--read-only", files={"/etc/motd": "old\n"})
    controller.apply(fleet(motd={"content": "new\n"}))
    assert "its agent is --read-only" in controller.cli("diff", "site/host-1", status=1).stderr


def test_diff_outlasts_whatever_the_agent_or_the_client_does(controller):
    controller.apply("groups: {default: {heartbeat: {period: 1h}}}")  # No pulse is missed.
    agent = controller.agent("site")
    agent.stop()
    controller.apply(fleet(motd={"content": "new\n"}))

    def expect(message_type):
        while True:
            message = wire.expect("probe", "forget", "configure")
            if message["type"] == message_type and message["check"].startswith("."):
                return message

    def ask(**body):
        return clients.submit(controller.api, "POST", ROUTE, body), expect("probe")

    def answer(probe, **fields):
        wire.send("result", check=probe["check"], request=probe["request"], **fields)

    def assert_fails(reply, status, words):
        assert reply.result().status == status and words in reply.result().json["detail"]

    with ThreadPoolExecutor(4) as clients:
        with greet(controller, agent) as wire:
            reply, probe = ask()
            answer(probe, error_class="unsupported", error="unknown kind")
            assert_fails(reply, 409, "its agent is too old")

            for files in [7, [{"content_base64": "!"}], [{"size": -1}]]:
                reply, probe = ask()
                answer(probe, facts={"files": files})
                assert "makes no sense" in reply.result().text

            reply, late = ask(timeout="100ms")
            assert_fails(reply, 503, "did not answer within 100ms")
            assert expect("forget")["check"] == late["check"]

            with socket.create_connection(("127.0.0.1", controller.api_port)) as leaver:
                leaver.sendall(f"POST /api/v1{ROUTE} HTTP/1.1\r\nHost: localhost\r\n"
                               f"Authorization: Bearer {controller.token}\r\n"
                               "Content-Type: application/json\r\n"
                               "Content-Length: 2\r\n\r\n{}".encode())
                probe = expect("probe")
            answer(probe, facts={"files": [{"missing": True}]})

            reply, probe = ask()
            controller.apply(fleet(motd={"content": "new\n", "path": "/etc/elsewhere"}))
            answer(probe, facts={"files": [{"missing": True}]})
            assert_fails(reply, 409, "changed while its files were fetched")

            waiting = [ask()[0] for _ in range(4)]
            assert "4 other diffs of this host" in controller.api("POST", ROUTE, {}).text
            answer(late, facts={"files": [{"same": True}]})
        for reply in waiting:
            assert_fails(reply, 503, "was lost before the answer came")

        with greet(controller, agent) as wire:
            ask()
            controller.stop()


@pytest.mark.heavy
def test_released_programs_make_no_diffs_but_go_on_working(lab, release):
    (lab.folder / "motd").write_text("new\n")
    release.supply(lab, "musterd")
    shown = lab.controller().apply(fleet(motd={"source": "motd"}), "--dry-run").stdout
    assert "+ check motd" in shown and "+new" not in shown

    release.supply(lab, "muster-agent")
    controller = lab.controller()
    controller.agent("site")
    controller.apply(fleet(motd={"source": "motd"}))
    assert "its agent is too old" in controller.cli("diff", "site/host-1", status=1).stderr
