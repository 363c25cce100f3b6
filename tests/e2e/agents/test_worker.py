"""The worker's two programs."""
import re
import shutil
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
