"""The dashboard, in a real browser where the page itself has the limit."""
import re
import signal

import pytest

from edges import apply, must, names, takes
from harness import wait_for
from harness.servers.browser import Browser

DASHBOARD = "Dashboard"
IN_A_BROWSER = pytest.mark.caps(memory_mib=4096)


@pytest.fixture
def browser(lab, controller):
    """Signed in."""
    browser = Browser(lab.folder / "browser")
    browser.open(controller.cli("dashboard").stdout.strip())
    browser.wait_text("admin (admin)")
    yield browser
    browser.close()


def new_code(controller):
    return must(controller.api("POST", "/sign-in-codes"))["code"]


def sign_in(controller, code):
    return controller.api("POST", "/sign-in", {"code": code}, token=None).status


def drifted(count, path="/{}"):
    return {name: {"kind": "file", "path": path.replace("{}", name), "content": "x"}
            for name in names(count)}


@pytest.mark.limit(DASHBOARD, "A sign-in")
def test_the_life_of_a_code(skipping, clock):
    used, late = new_code(skipping), new_code(skipping)
    clock.skip(297)
    assert [sign_in(skipping, used), sign_in(skipping, used)] == [200, 403]
    clock.skip(3)
    assert sign_in(skipping, late) == 403


@pytest.mark.limit(DASHBOARD, "Unused")
@pytest.mark.parametrize("lost", [0, 1])
def test_unused_codes(controller, lost):
    codes = [new_code(controller) for _ in range(64 + lost)]
    assert [sign_in(controller, code) for code in codes] == [403] * lost + [200] * 64


@pytest.mark.limit(DASHBOARD, "Subclouds on")
def test_the_map(controller):
    for added, total in (names(100_000), 100_000), (["z"], 100_001):
        must(apply(controller, subclouds=dict.fromkeys(added, {})))
        shown = controller.get("/map")
        assert (shown["shown"], shown["total"]) == (100_000, total)
        assert "z" not in shown["groups"][0]["subclouds"]


@pytest.mark.limit(DASHBOARD, "Different sets")
def test_sets_of_facts(controller):
    controller.swarm(100)
    more = {"more": {"kind": "file", "path": "/more", "content": "x", "select": "subcloud=sim-1"}}
    for checks in drifted(20, "/${subcloud}/{}"), more:
        must(apply(controller, checks=checks))
        controller.cli("audit", "--wait", status=None)
        assert controller.get("/causes")["total"] == 2000


@IN_A_BROWSER
@pytest.mark.limit(DASHBOARD, "Causes listed")
def test_causes(controller, browser):
    controller.swarm(1)
    for count in 6, 7, 20, 21:
        must(apply(controller, checks=drifted(count)))
        wait_for(lambda: controller.get("/causes")["total"] == count)
        assert len(controller.get("/causes")["items"]) == min(count, 20)
        browser.wait_text(f"{count - 6} more" if count > 6 else "/n5 is missing")
        assert len(re.findall(r"1 subcloud: /n\d+ is missing", browser.text())) == 6


@IN_A_BROWSER
@pytest.mark.limit(DASHBOARD, "Steps in")
def test_a_preview(controller, browser):
    must(apply(controller, checks=drifted(1)))
    for prefix, count in ("sim", 100), ("more", 1):
        controller.swarm(count, prefix=prefix)
        browser.open(f"{controller.url}/?{prefix}#/rollouts?checks=n0")
        browser.click("Preview the plan")
        browser.wait_text("It will touch", "dialog")
        assert browser.evaluate("document.querySelectorAll('dialog tbody tr').length") == 100
        assert ("The first 100 of 101" in browser.text("dialog")) == (prefix == "more")


@IN_A_BROWSER
@pytest.mark.limit(DASHBOARD, "Wait for an answer")
def test_no_answer(controller, browser):
    controller.send(signal.SIGSTOP)
    browser.click("Alarms")
    takes(6, lambda: "The controller does not answer" in browser.text())


@IN_A_BROWSER
@pytest.mark.huge
@pytest.mark.limit(DASHBOARD, "Wait for a change")
def test_no_answer_to_a_change(controller, browser):
    must(apply(controller, checks=drifted(1)))
    controller.swarm(1)
    browser.open(f"{controller.url}/#/rollouts?checks=n0")
    browser.click("Preview the plan")
    browser.wait_text("It will touch", "dialog")
    controller.send(signal.SIGSTOP)
    browser.click("Start rollout", "dialog")
    takes(60, lambda: "it may have acted" in browser.text())
