"""The limits on the diffs of a dry run, and on `muster diff`."""
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

from harness import wait_for
from sites import RARELY, edge
from trials import KIB, MIB, row

DIFFS = "Diffs"
ROUTE = "/subclouds/site/hosts/host-1/diff"
MOTD = {"kind": "file", "path": "/motd", "content": "new\n"}


def lines(size, first="x"):
    return first + ("x" * 63 + "\n") * ((size - 1) // 64) + "\n" * ((size - 1) % 64)


def shown(entries):
    return [diff.get("summary", "diff") for entry in entries for diff in entry.get("diffs", [])]


def dry_run(controller, before, after):
    """What a dry run shows of source files that change from these texts to those."""
    folder = controller.lab.folder / f"sources-{len(after)}-{sum(map(len, after))}"
    folder.mkdir()
    fleet = json.dumps({"checks": {folder.name: {
        "kind": "file", "path": f"/{folder.name}", "source": f"{folder.name}/${{host}}"}}})
    for texts, flags in (before, []), (after, ["--dry-run"]):
        for number, text in enumerate(texts):
            (folder / f"{number:05}").write_text(text)
        if texts:
            report = controller.apply(fleet, *flags, "-o", "json").json
    return shown(report["changes"])


def edited(*sizes):
    """Files of these sizes, each with one new line."""
    return ([lines(size, "-") for size in sizes],
            [lines(size, chr(ord("a") + number)) for number, size in enumerate(sizes)])


def added(count, size=0):
    return [], [f"{number}\n" + lines(size + 1) for number in range(count)]


@pytest.mark.parametrize("make, sizes, summary", [
    row(DIFFS, "A file that is compared", edited, edge(MIB), "1,048,577 bytes after"),
    row(DIFFS, "The diff of one file", lambda n: added(1, n * 64 // 65),
        (256 * KIB - 200, 256 * KIB), "too many lines differ"),
    row(DIFFS, "The diffs of one reply", added, edge(200), "1 file left out", id="files"),
    row(DIFFS, "The diffs of one reply", lambda n: added(n, 64 * KIB * 64 // 65), edge(32),
        "1 file left out", id="bytes"),
    row(DIFFS, "New source files", lambda n: edited(MIB, MIB, MIB, MIB - 100, n - 4 * MIB + 100),
        edge(4 * MIB), "more than a dry run sends")])
def test_the_diffs_of_a_dry_run(controller, make, sizes, summary):
    under, over = (dry_run(controller, *make(size)) for size in sizes)
    assert set(under) == {"diff"}
    assert set(over[:-1]) <= {"diff"} and summary in over[-1]


@pytest.mark.limit(DIFFS, "New source files")
def test_a_dry_run_of_more_files_than_it_describes(controller):
    for count in edge(10_000):
        assert f"{count - 200:,} files left out" in dry_run(controller, *added(count))[-1]


@pytest.mark.limit(DIFFS, "Old and new values")
def test_the_values_of_a_dry_run(controller):
    for count in edge(32):
        report = controller.api("POST", "/apply?dry_run=true", {"checks": {
            f"n{number:02}": {"kind": "command", "run": ["true"], "expect": "x" * 64 * KIB}
            for number in range(count)}}).json
        assert ["after" in each for each in report["changes"]] == [n < 32 for n in range(count)]


@pytest.mark.limit(DIFFS, "What a host sends")
def test_what_a_host_sends(controller):
    agent = controller.agent("site", files={"/a": lines(256 * KIB)})
    controller.apply(json.dumps({"checks": {
        name: {**MOTD, "path": f"/{name}", "content": lines(256 * KIB, "-")} for name in "ab"}}))
    for size, words in zip(edge(256 * KIB), ("diff", "more than a host sends at once (262,145")):
        agent.write("/b", lines(size))
        first, second = shown(controller.cli_json("diff", "site/host-1", "a", "b")["checks"])
        assert first == "diff" and second.startswith(words)


@pytest.mark.limit(DIFFS, "Checks in one")
def test_the_checks_of_one_diff(controller):
    controller.agent("site")
    for count in edge(256):
        controller.apply(json.dumps({"checks": {
            f"n{number}": {**MOTD, **RARELY, "path": f"/{number}"} for number in range(count)}}))
        wait_for(lambda: sum(each["out-of-sync"]
                             for each in controller.status()["checks"].values()) == count)
        reply = controller.cli_json("diff", "site/host-1")
        assert (len(reply["checks"]), reply["checks_total"]) == (256, count)


def freeze_hosts(controller, count):
    controller.apply(json.dumps({"groups": {"default": {"heartbeat": {"period": "1h"}}},
                                 "checks": {"motd": MOTD}}))
    agents = [controller.agent("site", f"host-{number + 1}") for number in range(count)]
    for agent in agents:
        agent.send(signal.SIGSTOP)
    return agents


@pytest.mark.huge
@pytest.mark.limit(DIFFS, "The wait for the host")
def test_the_usual_wait_for_a_host(controller):
    freeze_hosts(controller, 1)
    began = time.monotonic()
    assert "did not answer within 30s" in controller.cli("diff", "site/host-1", status=1).stderr
    assert time.monotonic() - began >= 30


@pytest.mark.limit(DIFFS, "The wait for the host")
def test_the_longest_wait_for_a_host(controller):
    controller.agent("site")
    controller.cli("diff", "site/host-1", "--timeout=240s")
    assert "4m" in controller.cli("diff", "site/host-1", "--timeout=241s", status=1).stderr


@pytest.mark.parametrize("hosts, limit", [
    row(DIFFS, "`muster diff` requests", 1, 4, id="for_a_host"),
    row(DIFFS, "`muster diff` requests", 9, 32, id="in_all")])
def test_diffs_at_once(controller, hosts, limit):
    agents = freeze_hosts(controller, hosts)
    with ThreadPoolExecutor(limit + 1) as clients:
        replies = as_completed([
            clients.submit(controller.api, "POST", ROUTE.replace("-1", f"-{n % hosts + 1}"), {})
            for n in range(limit + 1)])
        refused = next(replies).result()
        for agent in agents:
            agent.send(signal.SIGCONT)
        assert refused.status == 503 and f"{limit} other diffs" in refused.text
        assert [each.result().status for each in replies] == [200] * limit
