"""Fixes on real agents, from a rollout to the host's files and processes."""
import hashlib
import json
import os
import random
import signal
import stat
from pathlib import Path

import pytest

from harness import SmallDisk, is_alive, wait_for


def apply(controller, *args, **keys):
    """Declare the one check, `it`."""
    return controller.apply(json.dumps({"checks": {"it": keys}}), *args)


def apply_file(controller, *args, **keys):
    return apply(controller, *args, **{"kind": "file", "path": "/etc/app.conf", **keys})


def apply_script(controller, script, **keys):
    """A check whose fix is this script, and that is in sync once the file `fixed` exists."""
    apply(controller, kind="command", run=["test", "-e", "fixed"], fix=["sh", "-c", script], **keys)


def start(controller):
    reply = controller.api("POST", "/rollouts", {"checks": ["it"]})
    assert reply.ok, reply.text
    return reply.json["id"]


def finish(controller, rollout):
    """Its only step, once that has ended."""
    def ended():
        [step] = controller.items(f"/rollouts/{rollout}/steps")
        assert step["state"] in ("complete", "failed", "skipped"), step
        return step
    return wait_for(ended)


def roll_out(controller):
    controller.cli("rollout", "start", "it", "--wait")


def failed_step(controller):
    step = finish(controller, start(controller))
    assert step["state"] == "failed", step
    return step


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def stored(controller):
    return {path.name for path in (controller.data / "files").iterdir()}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def written_pid(path):
    return int(wait_for(lambda: path.exists() and path.read_text()))


def parent(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])


def test_a_file_is_made_changed_and_removed(controller):
    agent = controller.agent("site")
    path = agent.path("/etc/app.conf")
    apply_file(controller, content="")
    roll_out(controller)
    assert (path.read_text(), mode(path), mode(path.parent)) == ("", 0o644, 0o755)

    inode = path.stat().st_ino
    apply_file(controller, content="", mode="0600")
    roll_out(controller)
    assert (mode(path), path.stat().st_ino) == (0o600, inode)

    largest = "\x01" * (1 << 20)
    assert controller.api("POST", "/apply", {"checks": {"it": {
        "kind": "file", "path": "/etc/app.conf", "content": largest}}}).ok
    roll_out(controller)
    assert (path.read_text() == largest, mode(path)) == (True, 0o600)

    apply_file(controller, absent=True)
    roll_out(controller)
    assert os.listdir(path.parent) == []


def test_a_digest_alone_is_no_fix(controller):
    controller.agent("site")
    apply_file(controller, sha256=sha256(b"unknown"))
    reply = controller.api("POST", "/rollouts", {"checks": ["it"]})
    assert not reply.ok and "does not say what to write" in reply.text


def test_each_host_gets_its_own_source(controller, lab):
    contents = {"a": random.Random(1).randbytes(3_000_001), "b": b"small", "c": b"small", "d": b""}
    agents = {name: controller.agent("site", name) for name in contents}
    for name, content in contents.items():
        (lab.folder / f"{name}.conf").write_bytes(content)
    apply_file(controller, "--dry-run", source="${host}.conf")
    assert stored(controller) == set()
    apply_file(controller, source="${host}.conf")
    assert stored(controller) == set(map(sha256, contents.values()))

    upload = controller.data / "files" / sha256(b"small")
    inode = upload.stat().st_ino
    apply_file(controller, source="${host}.conf")
    assert upload.stat().st_ino == inode

    roll_out(controller)
    for name, agent in agents.items():
        assert agent.path("/etc/app.conf").read_bytes() == contents[name]
        assert os.listdir(agent.state / "files") == []


def test_the_store_takes_only_what_matches_its_name(controller):
    name = sha256(b"right")
    check = {"kind": "file", "path": "/x", "source": "x", "sources": {"x": name}}
    reply = controller.api("PUT", f"/files/{name}", b"wrong")
    assert reply.status == 400 and sha256(b"wrong") in reply.text
    assert stored(controller) == set()
    reply = controller.api("POST", "/apply", {"checks": {"it": check}})
    assert (reply.status, reply.json["pointer"]) == (400, "/checks/it/sources")

    assert controller.api("PUT", f"/files/{name}", b"right").json == {"sha256": name, "size": 5}
    assert controller.api("POST", "/apply", {"checks": {"it": check}}).ok


def test_only_old_files_that_no_check_names_are_collected(controller, lab):
    (lab.folder / "named").write_bytes(b"named")
    apply_file(controller, source="named")
    for content in b"old", b"new":
        assert controller.api("PUT", f"/files/{sha256(content)}", content).ok
    for content in b"old", b"named":
        os.utime(controller.data / "files" / sha256(content), (0, 0))
    controller.restart()
    wait_for(lambda: sha256(b"old") not in stored(controller))
    controller.stop()
    assert stored(controller) == {sha256(b"named"), sha256(b"new")}


def test_a_damaged_stored_file_never_reaches_the_host(controller, lab):
    agent = controller.agent("site", files={"/etc/app.conf": "old"})
    (lab.folder / "new").write_bytes(b"new")
    apply_file(controller, source="new")
    (controller.data / "files" / sha256(b"new")).write_bytes(b"rot")
    assert "damaged" in failed_step(controller)["detail"]
    assert agent.path("/etc/app.conf").read_text() == "old"


@pytest.mark.parametrize("key", ["content", "source"])
def test_a_full_disk_leaves_the_old_file_and_nothing_else(controller, lab, key):
    disk = SmallDisk(lab)
    (disk.view / "app.conf").write_text("old")
    (lab.folder / "new").write_text("new")
    agent = controller.agent("site", wrapper=disk.wrapper)
    disk.run("mount", "--bind", disk.path, agent.root)
    disk.fill()
    apply_file(controller, path="/app.conf", **{key: "new"})
    assert "No space left" in failed_step(controller)["detail"]
    assert sorted(os.listdir(disk.view)) == ["app.conf", "ballast"]
    assert (disk.view / "app.conf").read_text() == "old"


def test_a_fix_that_cannot_be_noted_does_not_start(controller):
    agent = controller.agent("site")
    (agent.state / "fixes.log.tmp").mkdir()
    apply_script(controller, "touch fixed")
    assert "was not started: cannot write" in failed_step(controller)["detail"]
    assert not agent.path("fixed").exists()


def test_excess_output_is_dropped_and_its_end_kept(controller):
    controller.agent("site")
    apply_script(controller, 'seq 500000; echo "last words of $MUSTER_HOST" >&2; exit 3')
    step = failed_step(controller)
    assert "exited with 3" in step["detail"] and "last words" not in step["detail"]
    assert step["output"].rstrip().endswith("500000\nlast words of host-1")

    apply_script(controller, "seq 500000; touch fixed")
    roll_out(controller)


def test_the_deadline_ends_children_in_other_sessions_too(controller):
    """Field fault 33."""
    agent = controller.agent("site")
    apply_script(controller, "(setsid env -i sleep 300 & echo $! > pid); sleep 300",
                 fix_timeout="10s")
    assert "in time" in failed_step(controller)["detail"]
    assert not is_alive(written_pid(agent.path("pid")))


def test_a_daemon_outlives_the_fix_and_the_agent(controller):
    agent = controller.agent("site")
    apply_script(controller, "(until [ -e speak ]; do sleep 0.05; done; echo one; sleep 0.05;"
                             " echo two; touch spoke) & touch fixed")
    roll_out(controller)
    agent.kill()
    agent.path("speak").touch()
    wait_for(agent.path("spoke").exists)


HELD = "echo run >> runs; echo $$ > pid; until [ -e go ]; do sleep 0.05; done; touch fixed"


@pytest.mark.parametrize("point", ["before", "during", "unheard"])
def test_no_fix_runs_twice_when_the_agent_is_killed(controller, point):
    agent = controller.agent("site")
    apply_script(controller, HELD)
    if point == "before":
        agent.send(signal.SIGSTOP)
    rollout = start(controller)
    if point != "before":
        written_pid(agent.path("pid"))
    if point == "unheard":
        controller.kill()
        agent.path("go").touch()
        wait_for(lambda: '"done"' in (agent.state / "fixes.log").read_text())
    agent.kill()
    if point == "unheard":
        controller.start()
    agent.start().wait_log("connected")
    agent.path("go").touch()
    assert finish(controller, rollout)["state"] == "complete"
    assert agent.path("runs").read_text() == "run\n"


def test_a_fix_whose_worker_died_with_the_agent_is_ended(controller):
    agent = controller.agent("site")
    apply_script(controller, HELD)
    rollout = start(controller)
    script = written_pid(agent.path("pid"))
    worker = parent(parent(script))
    assert parent(worker) == agent.pid
    agent.kill()
    os.killpg(worker, signal.SIGKILL)
    agent.start()
    assert finish(controller, rollout)["state"] == "failed"
    assert not is_alive(script) and agent.path("runs").read_text() == "run\n"


def test_swarm_hosts_take_fixes(controller):
    controller.swarm(20)
    apply_file(controller, content="new", mode="0600")
    roll_out(controller)
    controller.wait_check("sim-20", "it", "in-sync")
