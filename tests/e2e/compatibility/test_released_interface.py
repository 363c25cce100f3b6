"""What was written against a release's commands, flags, routes and JSON keys keeps working.

The release's own programs set the standard: they make the same tour first.
"""
import json
import re
import shlex

import pytest
import yaml

from harness import wait_for
from harness.full_fleet import FullFleet
from harness.servers.prometheus import metrics
from harness.releases import PROGRAMS, shape

pytestmark = pytest.mark.heavy

LOOKING = """
    status
    why berlin
    why paris/host-1
    why oslo
    dashboard
    export
    subcloud list --select subcloud=* --group default --availability online
    subcloud show berlin
    subcloud show nowhere
    host list
    host show berlin/host-1
    host show berlin
    cert list
    cert ca
    ca show
    alarm list --all
    alarm summary
    alarm suppressions
    event list
    patch query
    patch query-hosts
    patch show FIRST
    patch show FIRST SECOND
    rollout list --all
    rollout show {paused}
    rollout wait {paused}
    rollout start a b --canary 1 --gate healthy --delay 1s --dry-run
    rollout start healthy
    join-token list
    user list
    secret list
    wait --for online --select subcloud=berlin
    wait --for in-sync --timeout 100ms
    wait --for nothing
    status --no-such-flag
"""
FILLING = """
    apply -f more.yaml --dry-run
    apply -f more.yaml
    apply -f inventory.ini
    subcloud add oslo --group edge --label tier=gold --timezone Europe/Oslo --description north
    subcloud add oslo
    subcloud update oslo --address 192.0.2.1 --label tier-
    subcloud unmanage oslo
    subcloud manage oslo
    subcloud import dcmanager.json --credentials login --dry-run
    host import -i inventory.ini --subcloud oslo
    host label oslo/db rack=7
    host lock oslo/db
    alarm suppress clock-skew --entity subcloud=oslo.host=db
    patch build {source} --key {key} --output second.patch
    patch upload second.patch
    patch upload more.yaml
    join-token create --group edge --uses 2 --ttl 1h
    user create viewer --role reader
    secret set spare
    audit --select subcloud=berlin|paris --wait
"""
EMPTYING = """
    rollout resume {paused}
    rollout wait {paused}
    host lock paris/host-1
    rollout start b --wait
    rollout pause {latest}
    rollout abort {latest}
    host unlock paris/host-1
    rollout retry {paused} --wait
    patch apply SECOND
    patch remove SECOND
    audit patching --select subcloud=berlin|paris --wait
    patch delete SECOND
    rollout start patching --select subcloud=paris --wait
    patch commit FIRST
    patch delete FIRST
    audit motd
    backup backup.tar
    alarm unsuppress clock-skew --entity subcloud=oslo.host=db
    join-token revoke {token}
    user delete viewer
    secret delete spare
    host delete oslo/db
    subcloud delete oslo
    ca rotate --wait
"""
FILES = {
    "more.yaml": """
        groups:
          edge: {max_parallel: 2, download_rate: 2MB/s, heartbeat: {period: 2s},
                 window: {days: [sat], from: "01:00", to: "05:00"}}
        checks:
          fails: {kind: command, run: [sh, -c, exit 7], interval: 1h, retry_max: 1h}""",
    "inventory.ini": "[databases]\ndb ansible_host=192.0.2.2\n",
    "dcmanager.json": '[{"name": "far", "management_start_ip": "127.0.0.1"}]'}
ACCEPTED_PULSES = 'muster_udp_pulses_total{result="accepted"}'
QUERIES = {
    "/api/v1/export": [f"?section={name}" for name in ("checks", "groups", "subclouds")],
    "/api/v1/events/stream": []}  # It never ends; `event list --follow` reads it.


def answer(status, text):
    """The set of things that a script may rely on in an answer."""
    keys = shape(json.loads(text)) if text.startswith(("{", "[")) else set()
    return {f"status {status}", *keys}


class Tour:
    """Runs every command, and gets every route, on a fleet of its own. `answers` has the result."""

    def __init__(self, lab, routes):
        self.fleet = FullFleet(lab)
        self.controller = self.fleet.controller
        self.answers = {}
        for name, text in FILES.items():
            (lab.folder / name).write_text(text)
        (lab.folder / "second.patch").unlink(missing_ok=True)
        self.fleet.fix_berlin()
        self.add_network()
        self.words = {"paused": self.fleet.pause_by_failure("a"), "key": self.fleet.publisher.key,
                      "source": self.fleet.publisher.source("SECOND", requires=["FIRST"])}
        self.run(FILLING)
        wait_for(self.fleet.alarms, "the alarm of the failed step")
        self.run(LOOKING)
        self.get(routes)
        self.follow_events()
        self.answers["metrics"] = {re.sub(r'="[^"]*"', "", series)
                                   for series in metrics(self.controller)}
        self.run(EMPTYING)
        for process in *self.fleet.agents.values(), self.controller:
            process.stop()

    def add_network(self):
        networks = {"mgmt": f"127.0.0.1:{self.controller.agent_port}"}
        self.fleet.apply(groups={"default": {"heartbeat": {"networks": networks}}})
        wait_for(lambda: metrics(self.controller)[ACCEPTED_PULSES] >= 4)

    def follow_events(self):
        lab = self.fleet.lab
        follower = lab.spawn(
            "follower", [lab.program("muster"), "event", "list", "--follow", "-o", "json"],
            env={"MUSTER_URL": self.controller.url, "MUSTER_TOKEN": self.controller.token})
        follower.wait_log("host-locked")
        self.controller.cli("user", "create", "latecomer", "--role", "reader")
        follower.wait_log("latecomer")
        follower.kill()
        whole_lines = follower.log.split("\n")[:-1]
        self.answers["event list --follow"] = shape([json.loads(line) for line in whole_lines])

    def run(self, lines):
        for line in map(str.strip, lines.strip().splitlines()):
            if "{latest}" in line:
                self.words["latest"] = self.fleet.rollout("list")[-1]["id"]
            if "{token}" in line:
                self.words["token"] = self.controller.items("/join-tokens")[0]["id"]
            result = self.controller.cli(*shlex.split(line.format(**self.words)), "-o", "json",
                                         status=None, stdin="a secret")
            self.answers.setdefault(line, set()).update(answer(result.status, result.stdout))

    def get(self, routes):
        ticket = self.controller.api("POST", "/audits", {"checks": ["healthy"]}).json["ticket"]
        self.controller.cli("audit", "healthy", "--wait")
        for route in routes:
            identifier = "FIRST" if "/patches/" in route else self.words["paused"]
            reply = self.controller.api("GET", route.format(
                subcloud="berlin", host="host-1", id=identifier, ticket=ticket))
            assert reply.ok, f"GET {route}: {reply.text}"
            self.answers[f"GET {route}"] = answer(reply.status, reply.text)
        reply = self.controller.api("GET", "/subclouds/nowhere")
        self.answers["a refusal"] = answer(reply.status, reply.text)


def routes_of(release):
    paths = yaml.safe_load((release.source / "docs/openapi.yaml").read_text())["paths"]
    return [path + query for path, operations in paths.items() if "get" in operations
            for query in QUERIES.get(path, [""])]


def commands_of(lab):
    listing = lab.run("muster", "help").stdout.partition("Commands:\n")[2].partition("\n\n")[0]
    return [line.split("  ")[1] for line in listing.splitlines()]


def flags_of(lab, commands):
    asked = [("musterd", "--help"), ("muster-agent", "--help"),
             *(("muster", "help", *command.split()) for command in commands)]
    return {(words, flag) for words in asked
            for flag in re.findall(r"(?<![\w-])--?[a-z][a-z-]*", lab.run(*words).stdout)}


def lost_from(given, promised):
    """A null passes for any type: a time such as `ended_at` may be there a moment later."""
    nulls = {each.removesuffix(" (NoneType)") for each in given | promised
             if each.endswith(" (NoneType)")}
    return {each for each in promised - given
            if not (each.endswith(")") and each.rpartition(" (")[0] in nulls)}


def assert_keeps(tour, standard, circumstance):
    lacking = [f"{asked}: {sorted(lost)}" for asked, promised in standard.answers.items()
               if (lost := lost_from(tour.answers[asked], promised))]
    assert not lacking, "\n".join([f"{circumstance}, these are lost:", *lacking])


@pytest.mark.both_databases
def test_exit_statuses_and_json_keys_are_kept(lab, release):
    routes = routes_of(release)
    release.supply(lab, *PROGRAMS)
    standard = Tour(lab, routes)
    assert {f"status {status}" for status in range(4)} <= set().union(*standard.answers.values())

    release.supply(lab, "muster")
    assert_keeps(Tour(lab, routes), standard, "with the release's CLI")
    release.supply(lab)
    assert_keeps(Tour(lab, routes), standard, "with today's CLI")


def test_every_command_is_toured_and_keeps_its_flags(lab, release):
    release.supply(lab, *PROGRAMS)
    commands = commands_of(lab)
    assert "rollout start" in commands
    toured = LOOKING + FILLING + EMPTYING
    assert [name for name in commands if not re.search(rf"^ +{name}\s", toured, re.M)] == []

    released = flags_of(lab, commands)
    release.supply(lab)
    assert released - flags_of(lab, commands) == set()
