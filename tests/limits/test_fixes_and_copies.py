"""The limits on fixes, on the files that they fetch, and on what they save for an undo."""
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import is_alive, wait_for
from harness.rollouts import Rollout
from harness.servers.postgresql import Postgresql
from sites import Site, edge, sha256, sparse
from trials import KIB, MIB, row

FIXES, COPIES, LINK = "Fixes and stored files", "Saved copies", "Agent link"
DAY_S = 86400
STORED_BYTES_MAX = (4 << 30) - 1
FILE = {"kind": "file", "path": "/x", "content": "new"}


def backdate(path, age_s):
    os.utime(path, (time.time() - age_s,) * 2)


@pytest.mark.limit(FIXES, "A fix that runs past its deadline")
def test_a_fix_that_misses_its_deadline_is_killed(controller):
    """The command freezes the process that would notice the deadline."""
    site = Site.with_agent(controller)
    _, step = site.roll_out({
        "kind": "command", "run": ["false"], "fix_timeout": "1s",
        "fix": ["sh", "-c", "echo $PPID >pid; kill -STOP $PPID"]}, "failed")
    assert "in time" in step["detail"] and not is_alive(int(site.agent.path("pid").read_text()))
    assert 2.5 < time.time() - site.agent.path("pid").stat().st_mtime < 8
    site.roll_out(FILE)


@pytest.mark.parametrize("request_line", [
    row(FIXES, "A stored file", f"PUT /api/v1/files/{'0' * 64}", id="file"),
    row("Patches", "A `.patch` file", "POST /api/v1/patches", id="patch")])
def test_the_announced_size_of_an_upload(lab, publisher, request_line):
    controller = lab.controller("--patch-key", publisher.public)
    for size, status in zip(edge(STORED_BYTES_MAX), (100, 413)):
        with socket.create_connection(("127.0.0.1", controller.api_port)) as connection:
            connection.sendall(f"{request_line} HTTP/1.1\r\nHost: localhost\r\n"
                               f"Authorization: Bearer {controller.token}\r\n"
                               f"Expect: 100-continue\r\nContent-Length: {size}\r\n\r\n".encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 %d" % status)


@pytest.mark.huge
@pytest.mark.caps(seconds=900)
@pytest.mark.limit("Files and packages", "A `source` file")
def test_the_largest_source_reaches_its_host(controller):
    site, check = Site.with_agent(controller), {"kind": "file", "path": "/x", "source": "large"}
    sparse(site.folder / "large", STORED_BYTES_MAX + 1)
    assert "4,294,967,295" in site.apply(check, status=1).stderr
    sparse(site.folder / "large", STORED_BYTES_MAX)
    rollout = Rollout(controller, {}, it={**check, "timeout": "5m", "fix_timeout": "10m"})
    rollout.wait_end("complete", lambda *condition: wait_for(*condition, timeout=800))
    assert site.agent.path("/x").stat().st_size == STORED_BYTES_MAX


@pytest.mark.limit(FIXES, "Files being written to PostgreSQL")
def test_files_go_to_postgresql_one_at_a_time(lab):
    """A trigger notes when each file is written, and makes that slow."""
    server = Postgresql(lab)
    database = server.new_database()
    controller = lab.controller("--lease=1m", "--database", server.url(database))
    server.sql("""
        CREATE TABLE muster.writes (began timestamptz);
        GRANT ALL ON muster.writes TO muster;
        CREATE FUNCTION muster.note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO muster.writes VALUES (clock_timestamp());
            PERFORM pg_sleep(0.5); RETURN NEW; END $$;
        CREATE TRIGGER note BEFORE INSERT ON muster.file_chunks
            FOR EACH ROW EXECUTE FUNCTION muster.note()""", database)
    with ThreadPoolExecutor(3) as clients:
        assert all(reply.ok for reply in clients.map(
            lambda body: controller.api("PUT", f"/files/{sha256(body)}", body), [b"a", b"b", b"c"]))
    [span_s] = server.sql("SELECT extract(epoch FROM max(began) - min(began)) FROM muster.writes",
                          database)
    assert float(span_s) >= 1


@pytest.mark.limit(FIXES, "A stored file that neither")
def test_a_stored_file_is_kept_for_a_day(controller):
    young, old = (controller.data / "files" / sha256(content) for content in (b"young", b"old"))
    for content, path, age_s in (b"young", young, DAY_S - 120), (b"old", old, DAY_S + 120):
        assert controller.api("PUT", f"/files/{path.name}", content).ok
        backdate(path, age_s)
    controller.restart()
    wait_for(lambda: not old.exists())
    controller.stop()
    assert young.exists()


@pytest.mark.limit(FIXES, "A download on a host")
def test_a_download_is_kept_for_35_days(controller):
    site = Site.with_agent(controller)
    young, old = (sparse(site.agent.state / "files" / (digit * 64), 1) for digit in "12")
    backdate(young, 35 * DAY_S - 120)
    backdate(old, 35 * DAY_S + 120)
    (site.folder / "source").write_text("new")
    site.roll_out({"kind": "file", "path": "/x", "source": "source"})
    assert young.exists() and not old.exists()


@pytest.mark.parametrize("flags, steps", [
    row(COPIES, "Age", ["--saved-age=30s"], [(32, 0), (15, 0)], id="age"),
    row(COPIES, "Age", [], [(7 * DAY_S, 0), (7 * DAY_S - 300, 0)], id="usual_age",
        marks=[pytest.mark.huge]),
    row(COPIES, "Size of all copies", ["--saved-age=30s"], [(5, 1), (0, 1 << 29), (0, 1 << 29)]),
    row(COPIES, "Saved steps on a host", ["--saved-age=30s"], [(5, 0), *[(0, 0)] * 1000])])
def test_only_the_oldest_step_is_deleted(controller, flags, steps):
    """Each step is an age and a size. The agent looks ten times in --saved-age."""
    agent = controller.agent("site", "host-1", *flags)
    agent.stop()
    folders = [agent.state / "saved" / f"{number:032x}" for number in range(len(steps))]
    for folder, (age_s, size) in zip(folders, steps):
        backdate(sparse(folder / "copy", size).parent, age_s)
    agent.start()
    wait_for(lambda: not folders[0].exists())
    agent.stop()
    assert all(folder.exists() for folder in folders[1:])


@pytest.mark.parametrize("flags, sizes", [
    row(COPIES, "Size of one step's", ["--saved-size=1MB"], (990_000, 1_000_001)),
    row(COPIES, "Size of a file that", [], edge(64 * MIB))])
def test_a_fix_without_undo_goes_on_unsaved(controller, flags, sizes):
    site = Site.with_agent(controller, *flags)
    for size, is_saved in zip(sizes, (True, False)):
        path = sparse(site.agent.path("/x"), size)
        rollout, _ = site.roll_out(FILE)
        controller.cli("rollout", "undo", rollout.id, "--wait", status=int(not is_saved))
        assert path.stat().st_size == (size if is_saved else len("new"))


@pytest.mark.limit(COPIES, "Size of one step's")
def test_a_fix_with_undo_fails_if_its_copies_do_not_fit(controller):
    site = Site.with_agent(controller, "--saved-size=1MB")
    sparse(site.agent.path("/x"), 990_000)
    site.roll_out(FILE, undo=True)
    path = sparse(site.agent.path("/x"), 1_000_001)
    _, step = site.roll_out(FILE, "failed", undo=True)
    assert "--saved-size allows 1,000,000" in step["detail"] and path.stat().st_size == 1_000_001


@pytest.mark.limit(LINK, "The `after` of a step")
def test_the_after_that_a_host_saves(controller):
    """Only variables can make a hook this long."""
    site = Site.with_agent(controller)
    for kib, state, content in (27, "complete", "new"), (28, "failed", "old"):
        path = site.agent.write("/x", "old")
        site.entry["vars"] = {"text": "x" * KIB}
        _, step = site.roll_out(FILE, state, undo=True, after=["true", *["${vars.text}"] * kib])
        assert path.read_text() == content
    assert "`after` is too long" in step["detail"]


def put_on_trial(controller, site, checks):
    """The host is left to undo the step by itself."""
    Rollout(controller, {"undo": True, "confirm_within": "4s", "soak": "1h"}, **checks)
    wait_for(lambda: controller.items("/rollouts/1/steps")[0]["state"] == "soaking")
    controller.kill()
    site.agent.wait_log("guard: undoing")


def switch(name, undo):
    return {"kind": "command", "run": ["test", "-e", name], "fix": ["touch", name],
            "undo": ["sh", "-c", undo], "fix_timeout": "10s"}


@pytest.mark.huge
@pytest.mark.caps(seconds=400)
@pytest.mark.limit(LINK, "A host's own undo")
def test_a_hosts_own_undo_has_five_minutes(controller):
    site = Site.with_agent(controller)
    put_on_trial(controller, site, {"it": switch("on", "echo $$ >pid; exec sleep 600")})
    pid = site.agent.path("pid")
    wait_for(lambda: pid.exists() and pid.read_text())
    wait_for(lambda: not is_alive(int(pid.read_text())), timeout=330)
    assert 290 < time.time() - pid.stat().st_mtime < 310
    controller.start()
    wait_for(lambda: controller.items("/rollouts/1/steps")[0]["state"] == "failed")


@pytest.mark.limit(LINK, "Times that a host's own undo")
@pytest.mark.parametrize("kills", [9, 10])
def test_an_undo_that_is_cut_short_again_and_again(lab, controller, kills):
    """No command runs twice, so each kill needs one of its own. The file is put back last."""
    site = Site.with_agent(controller)
    path, begun = site.agent.write("/x", "old"), site.agent.write("begun", "")
    put_on_trial(controller, site, {"a": FILE, **{
        f"c{number}": switch(f"on{number}", "echo >>begun; exec sleep 600")
        for number in range(kills)}})
    for kill in range(kills):
        wait_for(lambda: begun.stat().st_size > kill)
        site.agent.kill()
        lab.kill_guards()
        site.agent.start()
    controller.start()
    [step] = wait_for(lambda: [each for each in controller.items("/rollouts/1/steps")
                               if each["state"] == "failed"])
    assert ("cut short 10 times" in step["detail"]) == (kills == 10), step
    assert path.read_text() == ("old" if kills == 9 else "new")
