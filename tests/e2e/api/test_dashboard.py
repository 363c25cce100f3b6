"""The dashboard in a real browser, and the routes that exist for it."""
import json
import signal

import pytest

from harness import wait_for
from harness.servers.browser import Browser

MOTD = """
checks:
  motd: {kind: file, path: /etc/motd, content: "managed\\n"}
"""
MARKUP = "<img src=x onerror=document.title='hit'><b id=planted>bold</b>"


@pytest.fixture
def browser(lab):
    browser = Browser(lab.folder / "browser")
    yield browser
    browser.close()
    assert browser.problems == []


def link(controller, **options):
    return controller.cli("dashboard", **options).stdout.strip()


def signed_in(browser, controller):
    url = link(controller)
    browser.open(url)
    browser.wait_text("admin (admin)")
    return url.partition("#")[0]


@pytest.mark.heavy
def test_a_drift_appears_is_explained_rolled_out_and_goes_green(controller, browser):
    signed_in(browser, controller)
    browser.wait_text("muster join-token create")
    assert "code" not in browser.evaluate("location.href")
    browser.evaluate("window.loadedOnce = true")

    agent = controller.agent("berlin", files={"/etc/motd": "managed\n"})
    controller.apply(MOTD)
    browser.wait_text("in sync", ".tile")
    agent.path("/etc/motd").unlink()
    browser.wait_text("1 subcloud: /etc/motd is missing")

    browser.click("1 subcloud", "main")
    browser.click("berlin", "td")
    browser.wait_text("/etc/motd is missing", "main .card")
    browser.click("Roll out a fix")
    browser.click("Preview the plan")
    browser.wait_text("It will touch 1 host in 1 subcloud", "dialog")
    assert not agent.path("/etc/motd").exists()
    browser.click("Start rollout", "dialog")
    browser.wait_text("complete", "h1")
    assert agent.path("/etc/motd").read_text() == "managed\n"

    browser.click("Overview")
    browser.wait_text("in sync", ".tile")
    assert browser.evaluate("window.loadedOnce")


@pytest.mark.heavy
def test_a_soak_is_shown_and_a_rollout_is_undone(controller, browser):
    agents = [controller.agent(site, files={"/etc/motd": "old"}) for site in ("berlin", "paris")]
    controller.apply(MOTD + "policies: {default: {waves: [1], soak: 1h, undo: true}}")
    for site in "berlin", "paris":
        controller.wait_check(site, "motd", "out-of-sync")
    url = signed_in(browser, controller)
    browser.open(f"{url}#/rollouts?checks=motd")
    browser.click("Preview the plan")
    for words in "It follows the policy default", "Wave 2: ", "soaks and delays alone take 2h":
        browser.wait_text(words, "dialog")
    browser.click("Start rollout", "dialog")
    for words in "1 soaking", "policy default · in wave 1":
        browser.wait_text(words, "main")

    browser.click("Undo", "main")
    browser.wait_text("Rollout 1 will be aborted", "dialog")
    browser.click("Undo", "dialog")
    for words in "undo of 1", "complete":
        browser.wait_text(words, "h1")
    assert [agent.path("/etc/motd").read_text() for agent in agents] == ["old", "old"]
    browser.click("rollout 1", "main")
    browser.wait_text("Undone steps", "main")
    [undone] = controller.items("/rollouts/1/steps", state="undone")
    browser.click(undone["target"], "main")
    browser.wait_text("Its fix in rollout 1 was undone", "main")

    controller.apply("""
        policies: {quick: {}}
        checks: {issue: {kind: file, path: /issue, content: x, enforce: quick}}""")
    wait_for(lambda: all(agent.path("/issue").exists() for agent in agents))
    controller.cli("rollout", "wait", 3)
    browser.click("Rollouts")
    browser.click("3: enforcing issue", "main")
    browser.click("Pause", "main")
    browser.wait_text("No drift is fixed until it is resumed", "dialog")


@pytest.mark.heavy
def test_markup_is_text_and_readers_have_no_controls(controller, browser):
    controller.agent("berlin")
    controller.apply(json.dumps({
        "subclouds": {"berlin": {"labels": {"note": "<b id=planted>"}}},
        "checks": {"banner": {"kind": "command", "run": ["echo", MARKUP], "expect": "plain"}}}))
    url = signed_in(browser, controller)
    for page in ("", "subclouds", "alarms", "subclouds/berlin"):
        browser.open(f"{url}#/{page}")
        browser.wait_text(page.split("/")[-1].title() if "/" not in page else "History", "main")
        browser.wait_text("<img src=x onerror=", "main")
        assert browser.evaluate("document.querySelectorAll('#planted, main img').length") == 0

    browser.click("Lock")
    browser.wait_text("This affects 1 host, berlin/host-1", "dialog")
    browser.click("Lock", "dialog")
    browser.wait_text("Unlock", "main")
    assert controller.items("/hosts")[0]["admin"] == "locked"

    reader = controller.cli("user", "create", "watcher", "--role", "reader").stdout.strip()
    browser.click("Sign out")
    browser.type_and_enter("token", "wrong")
    browser.wait_text("That token is wrong")
    browser.type_and_enter("token", reader)
    browser.wait_text("watcher (reader)")
    browser.wait_text("History")
    assert browser.evaluate("document.querySelectorAll('main button, main .button').length") == 0


@pytest.mark.heavy
def test_a_lost_controller_greys_the_page_until_it_is_back(controller, browser):
    controller.cli("subcloud", "add", "berlin")
    signed_in(browser, controller)
    for page in ("Alarms", "Certificates", "Subclouds"):
        browser.click(page)
        browser.wait_text(page, "h1")
        browser.type_and_enter("select", "region==eu")
        browser.wait_text("bad selector", "main .problem")
    browser.type_and_enter("select", "subcloud=ber*")
    browser.wait_text("1 subcloud", ".pager")
    assert "select=subcloud%3Dber*" in browser.evaluate("location.hash")

    browser.call("Input.insertText", text=",half")

    def greyed():
        return browser.evaluate("getComputedStyle(document.querySelector('main')).filter") != "none"
    for lose, regain in ((controller.stop, controller.start),
                         (lambda: controller.send(signal.SIGSTOP),
                          lambda: controller.send(signal.SIGCONT))):
        lose()
        browser.wait_text("The controller does not answer")
        assert greyed()
        regain()
        wait_for(lambda: not greyed() and not browser.text("#warning"))
        assert browser.evaluate("document.activeElement.value") == "subcloud=ber*,half"


def test_a_sign_in_code_works_once(controller):
    code = link(controller).partition("#code=")[2]
    replies = [controller.api("POST", "/sign-in", {"code": code}, token=None) for _ in range(2)]
    assert [reply.status for reply in replies] == [200, 403]
    assert replies[0].json == {"token": controller.token}
    assert code not in controller.log


def test_the_page_comes_with_a_strict_policy(controller):
    reply = controller.api("GET", "/index.html", token=None)
    assert reply.status == 200 and "<title>Muster</title>" in reply.text
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
    assert "unsafe" not in reply.headers["Content-Security-Policy"]


def test_causes_fold_and_lead_to_their_subclouds(controller):
    controller.swarm(5)
    controller.apply("""
groups: {edge: {}}
subclouds: {dark: {group: edge}, sim-4: {labels: {want: "3"}}, sim-5: {labels: {want: "1.0"}}}
checks:
  old: {kind: package, name: openssl, version: ">= 2", select: "!want"}
  own: {kind: package, name: openssl, version: "${labels.want}", select: want}
""")
    wait_for(lambda: controller.status()["sync"] == {"in-sync": 1, "out-of-sync": 4, "unknown": 1})
    causes = controller.get("/causes")["items"]
    assert [(each["check"], each["subclouds"]) for each in causes] == [("old", 3), ("own", 1)]

    def names(**query):
        return [each["name"] for each in controller.items("/subclouds", **query)]
    assert names(check="own", reason=causes[1]["reason"]) == ["sim-4"]
    assert names(state="offline") == ["dark"]
    assert names(sort="state", limit=2) == ["dark", "sim-1", "sim-2", "sim-3", "sim-4", "sim-5"]
    assert names(sort="group", limit=2) == ["sim-1", "sim-2", "sim-3", "sim-4", "sim-5", "dark"]

    fleet = controller.get("/map")
    assert {group["name"]: [fleet["legend"][int(digit)] for digit in group["states"]]
            for group in fleet["groups"]} == {
        "default": ["out-of-sync"] * 4 + ["in-sync"], "edge": ["offline"]}
