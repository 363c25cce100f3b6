"""The kind `directory` and the key `link`, from a folder beside the fleet file to a real agent.
tests/unit/probes/directory.c has the crashes."""
import hashlib
import json
import os
import signal
import stat

import pytest

from harness import Namespace
from harness.rollouts import Rollout

TILL = {"kind": "directory", "path": "/etc/till.d", "source": "till.d", "purge": True}
OWNER = "till:till" if os.geteuid() == 0 else f"{os.getuid()}:{os.getgid()}"
ACCOUNTS = {"/etc/passwd": "till:x:501:502::/:/bin/sh\n", "/etc/group": "till:x:502:\n"}


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def tree_of(folder):
    def describe(path):
        status = path.lstat()
        content = (os.readlink(path) if path.is_symlink() else
                   path.read_text() if path.is_file() else None)
        return stat.filemode(status.st_mode), content, status.st_uid, status.st_gid
    return {str(path.relative_to(folder)): describe(path) for path in folder.rglob("*")}


def apply(controller, status=0, **checks):
    return controller.apply(json.dumps({"checks": checks}), status=status)


def roll_out(controller, **checks):
    rollout = Rollout(controller, {"undo": True}, **checks)
    rollout.wait_complete()
    return rollout


def undo(controller, rollout):
    controller.cli("rollout", "undo", rollout.id, "--wait")


def test_a_tree_is_rolled_out_watched_and_undone(lab, controller):
    source = lay_out(lab.folder / "till.d", {
        "a.conf": "a", "bin/run": "run", "née: #1 ${x}": "", "a.conf~": "", ".git/HEAD": ""})
    (source / "empty").mkdir(0o700)
    (source / "bin/a").symlink_to("../a.conf")
    (source / "a.conf").chmod(0o666)
    (source / "bin/run").chmod(0o700)
    agent = controller.agent("site", files={
        **ACCOUNTS, "/etc/till.d/a.conf": "old", "/etc/till.d/old/key": "key", "/srv/run": "mine"})
    agent.path("/etc/till.d/bin").symlink_to("/srv")
    before = tree_of(agent.root)

    check = {**TILL, "owner": OWNER, "mode": "0750", "interval": "1h"}
    apply(controller, till=check)
    reason = controller.wait_check("site", "till", "out-of-sync")["reason"]
    assert "lacks bin/a, bin/run, empty and 1 more" in reason
    assert "differs from the source in a.conf; should not have old and old/key" in reason
    assert controller.cli_json("rollout", "start", "till", "--dry-run")["download_bytes"] == 4

    rollout = roll_out(controller, till=check)
    ids = (501, 502) if os.geteuid() == 0 else (os.getuid(), os.getgid())
    assert tree_of(agent.path("/etc/till.d")) == {
        "a.conf": ("-rw-r--r--", "a", *ids), "née: #1 ${x}": ("-rw-r--r--", "", *ids),
        "bin": ("drwxr-xr-x", None, *ids), "empty": ("drwxr-xr-x", None, *ids),
        "bin/run": ("-rwxr-xr-x", "run", *ids),
        "bin/a": ("lrwxrwxrwx", "../a.conf", os.getuid(), os.getgid())}
    assert agent.path("/srv/run").read_text() == "mine"

    # The interval is an hour, so only a watch can notice these.
    stray = agent.write("/etc/till.d/empty/stray", "")
    controller.wait_reason("site", "till", "out-of-sync", "should not have empty/stray")
    stray.unlink()
    controller.wait_check("site", "till", "in-sync")
    undo(controller, rollout)
    assert tree_of(agent.root) == before

    # Neither an export, far from the source, nor another umask is a change.
    exported = controller.cli("export").stdout
    (source / "bin/run").chmod(0o775)
    revision = controller.status()["revision"]
    apply(controller, till=check)
    source.rename(lab.folder / "gone")
    controller.apply(exported.encode())
    assert controller.status()["revision"] == revision


@pytest.mark.parametrize("purge", [False, True])
def test_each_site_has_its_source_and_stored_facts_judge_a_change(lab, controller, purge):
    source = lay_out(lab.folder / "sites", {"site/sub/a": "a", "other/b": "b"})
    agent = controller.agent("site")
    check = {**TILL, "path": "/opt/till/conf", "source": "sites/${subcloud}/", "purge": purge,
             "interval": "1h"}
    rollout = roll_out(controller, till=check)
    assert list(tree_of(agent.path("/opt/till/conf"))) == ["sub", "sub/a"]
    for content, status in ("edited", "out-of-sync"), ("a", "in-sync"):
        agent.path("/opt/till/conf/sub/a").write_text(content)
        controller.wait_check("site", "till", status)

    agent.send(signal.SIGSTOP)
    try:
        (source / "site/sub/a").write_text("changed")
        apply(controller, till=check)
        assert controller.check("site", "till")["status"] == "out-of-sync"
    finally:
        agent.send(signal.SIGCONT)
    undo(controller, rollout)
    assert tree_of(agent.root) == {}


def test_purge_stops_at_a_mount_point(lab, controller):
    lay_out(lab.folder / "till.d", {"a.conf": "a"})
    data = lay_out(lab.folder / "data", {"precious": "data"})
    private = Namespace(lab, "mount")
    agent = controller.agent("site", wrapper=private.wrapper, files={
        "/etc/till.d/way/stray": "", "/etc/till.d/way/data/covered": "", "/srv/till/covered": ""})
    private.run("mount", "--bind", data, agent.path("/etc/till.d/way/data"))
    roll_out(controller, till=TILL)
    assert set(tree_of(agent.path("/etc/till.d"))) == {
        "a.conf", "way", "way/data", "way/data/covered"}
    assert list(tree_of(data)) == ["precious"]

    private.run("mount", "--bind", agent.path("/etc"), agent.path("/srv/till"))
    apply(controller, till={**TILL, "path": "/srv/till"})
    controller.wait_reason("site", "till", "unknown", "system folder /etc")


def test_a_variable_does_not_widen_a_purge(lab, controller):
    lay_out(lab.folder / "till.d", {"a.conf": "a"})
    controller.agent("site")
    for folder, value, words in (("/var/", "lib", "/var/lib is a system folder"),
                                 ("/opt/till", "", "has left its last name empty")):
        check = {**TILL, "path": folder + "/${vars.last}/"}
        controller.apply(json.dumps({"vars": {"last": value}, "checks": {"till": check}}))
        controller.wait_reason("site", "till", "unknown", words)


def test_a_bad_source_is_refused_by_name(lab, controller):
    def refusal():
        error = apply(controller, status=None, till=TILL)
        assert error.status != 0 and "fleet.yaml:1" in error.stderr, error
        return error.stderr

    assert "no folder matches" in refusal()
    source = lab.folder / "till.d"
    source.mkdir()
    assert "till.d is empty" in refusal()
    for name, make, words in (
            ("out", lambda path: path.symlink_to("../fleet.yaml"), "the link out leads to"),
            ("pipe", os.mkfifo, "till.d/pipe is not a file"),
            (os.fsdecode(b"caf\xe9"), lambda path: path.touch(), "till.d/caf? is not UTF-8")):
        make(source / name)
        assert words in refusal()
        (source / name).unlink()


def test_a_link_replaces_anything_but_a_full_folder(controller):
    agent = controller.agent("site", files={"/opt/file": "mine", "/opt/2.3/full": "2.3"})
    agent.path("/opt/link").symlink_to("2.3")
    agent.path("/opt/empty").mkdir()
    before = tree_of(agent.root)
    targets = {"/opt/file": "/opt/2.3", "/opt/link/": "2.4", "/opt/empty": "../x", "/new/l": "y"}
    rollout = roll_out(controller, **{
        f"link{i}": {"kind": "file", "path": path, "link": target, "interval": "1h"}
        for i, (path, target) in enumerate(targets.items())})
    assert {path: os.readlink(agent.path(path)) for path in targets} == targets
    undo(controller, rollout)
    assert tree_of(agent.root) == before

    full = Rollout(controller, {}, full={"kind": "file", "path": "/opt/2.3", "link": "2.4"})
    assert "/opt/2.3 is a folder that is not empty" in full.wait_end("failed")["detail"]
    assert tree_of(agent.root) == before


def test_another_check_may_share_a_folder_unless_that_is_purged(lab, controller):
    lay_out(lab.folder / "till.d", {"a.conf": "a"})
    extra = {"kind": "file", "path": "/etc/till.d/b.conf", "content": "b"}
    assert "clash" in apply(controller, status=1, till=TILL, extra=extra).stderr
    assert "clash" not in apply(controller, till={**TILL, "purge": False}, extra=extra).stderr


@pytest.mark.parametrize("purge", [False, True])
def test_a_folder_around_a_secret_keeps_no_digest_of_it(lab, controller, purge):
    lay_out(lab.folder, {"till.d/a.conf": "a", "till.d/sha256": "same", "key.in": "${secrets.key}"})
    agent = controller.agent("site", files={
        "/etc/till.d/a.conf": "old", "/etc/till.d/sha256": "same", "/etc/till.d/key": "hunter2"})
    before = tree_of(agent.root)
    controller.cli("secret", "set", "key", stdin="hunter2")
    apply(controller, key={"kind": "file", "path": "/etc/till.d/key", "template": "key.in"})
    check = {**TILL, "purge": purge}
    controller.cli("apply", "-f", "-", "--prune", stdin=json.dumps({"checks": {"till": check}}))
    reason = controller.wait_check("site", "till", "out-of-sync")["reason"]
    assert reason.endswith("in a.conf; should not have key" if purge else "in a.conf")

    rollout = roll_out(controller, till=check)
    assert agent.path("/etc/till.d/a.conf").read_text() == "a"
    assert agent.path("/etc/till.d/key").exists() != purge
    undo(controller, rollout)
    assert tree_of(agent.root) == before

    controller.stop()
    digest = hashlib.sha256(b"hunter2").hexdigest()[:12].encode()
    assert not [path for path in controller.data.rglob("*")
                if path.is_file() and digest in path.read_bytes()]


def test_any_source_survives_an_export(lab, controller):
    names = ["<<", "~", "null", "1", " a ", "a\nb", "\u2028", "\ufeffa", "\x1b", "“a”", "x" * 255]
    source = lay_out(lab.folder / "odd", dict.fromkeys(names, ""))
    (source / "link").symlink_to(" a ")
    (lab.folder / "bare/sub").mkdir(parents=True)
    (lab.folder / "empty").mkdir()
    apply(controller, **{name: {"kind": "directory", "path": f"/opt/{name}", "source": f"./{name}"}
                         for name in ("odd", "bare", "empty")})
    exported = controller.cli("export").stdout
    assert controller.cli_json("apply", "-f", "-", stdin=exported)["changes"] == []
