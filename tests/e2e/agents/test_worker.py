"""The worker's two programs."""
import json
import re
import shutil
import socket
import subprocess
from pathlib import Path

from harness import Agent, program, wait_for


def test_common_kinds_need_no_full_worker_and_the_others_say_that_it_is_missing(lab, controller):
    agent = Agent(lab, controller.join_token("berlin"))
    agent.argv[0] = shutil.copy(program("muster-agent"), agent.folder)
    shutil.copy(program("muster-worker"), agent.folder)
    agent.start()
    controller.apply("checks: {motd: {kind: file, path: /motd, content: hello}}")
    controller.wait_check("berlin", "motd", "out-of-sync")
    controller.cli("rollout", "start", "motd", "--wait")
    assert agent.path("/motd").read_text() == "hello"
    controller.wait_check("berlin", "patching", "in-sync")
    controller.apply(f"checks: {{web: {{kind: http, url: '{controller.url}/healthz'}}}}")
    wait_for(lambda: "muster-worker-full: No such file" in controller.cli("why", "berlin").stdout)

    shutil.copy(program("muster-worker-full"), agent.folder)
    controller.cli("audit", "web")
    controller.wait_check("berlin", "web", "in-sync")


def test_the_common_worker_links_no_library_that_is_slow_to_load():
    image = Path(program("muster-worker")).read_bytes()
    assert b"libjansson.so" in image
    for name in b"curl", b"ssl", b"yaml", b"archive", b"idn2":
        assert not re.search(rb"lib%s[-.0-9]*\.so" % name, image), name


def test_an_agent_that_knows_no_batches_gets_one_line_of_marks_and_one_answer(tmp_path):
    (tmp_path / "request").write_text(json.dumps(
        {"kind": "file", "input": {"path": "/motd"}, "root": str(tmp_path), "deadline_ms": 2**60}))
    ours, theirs = socket.socketpair()
    with ours, theirs, subprocess.Popen(
            ["sh", "-c", 'exec "$0" --probe 3<&0 4</dev/null <request', program("muster-worker")],
            stdin=theirs, cwd=tmp_path):
        theirs.close()
        lines = ours.makefile()
        first = json.loads(lines.readline())
        ours.sendall(b"\n")
        rest = [json.loads(line) for line in lines]
    assert first["marks"] == [] and first["gap"]  # It was given no inotify.
    assert rest == [{"facts": {"type": "missing"}}]
