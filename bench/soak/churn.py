"""The work that never stops. Each activity is a generator, which yields the seconds that it wants
to rest. They take turns in one thread, so the ledger is exact whenever none is running."""
import hashlib
import heapq
import itertools
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from random import Random
from typing import Any

from figures import require
from soak.client import Fate
from soak.ledger import PRESENT, FixTally, Key, Ledger, Value, mark_of_check
from soak.rig import PATIENCE_S, Child, Rig, wait_until

Activity = Generator[float, None, Any]
RESIDENTS = "subcloud=resident-*"
FILE_CHECK = "conf"
FILE_VERSIONS = 16  # An unused file is kept for a day, so only a fixed set can stop growing.
FILE_BYTES = 40960
KEPT_OF_A_SORT = 100
TOKENS_MAX = 10000
TOKENS_AT_ONCE = 5
ROLLOUTS_FOLLOWED = 5  # In each activity; the controller forgets the oldest by design.
RETRY_S = 0.1


def await_condition(holds: Callable[[], object], what: str) -> Activity:
    for _ in range(int(PATIENCE_S / RETRY_S)):
        if holds():
            return
        yield RETRY_S
    require(False, f"waited in vain for {what}")


class Churn:
    def __init__(self, rig: Rig, ledger: Ledger, seed: int, rate: int, residents: int) -> None:
        self.rig = rig
        self.ledger = ledger
        self.client = ledger.client
        self.rng = Random(seed)
        self.serials = itertools.count(1)
        self.residents = residents
        self.visitors = max(2, residents // 15)
        self.fixes = FixTally(rig.folder / "resident.log")
        self.rollouts = 0
        self.joins = 0
        self.littered = 0

        sorts = [self.subcloud_life, self.secret_life, self.user_life, self.token_life]
        self.activities = [
            *(self.keep_records(life, len(sorts) / rate) for life in sorts),
            self.litter_tokens(TOKENS_AT_ONCE / rate), self.host_visitors(), self.roll_out_files(),
            self.roll_out_commands("restart", "true"), self.roll_out_commands("doomed", "false")]
        self.turns = [(0.0, index) for index in range(len(self.activities))]

    def run(self, going_on: Callable[[], object]) -> None:
        while going_on():
            due, index = heapq.heappop(self.turns)
            time.sleep(max(0, due - time.monotonic()))
            began = time.monotonic()
            if (rest_s := next(self.activities[index], None)) is not None:
                heapq.heappush(self.turns, (began + rest_s, index))

    def run_for(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.run(lambda: time.monotonic() < end)

    def run_until(self, obstacle: Callable[[], object]) -> None:
        def run_and_look() -> object:
            self.run_for(0.2)
            return obstacle()

        wait_until(run_and_look)

    def fresh_name(self, prefix: str) -> str:
        """Never used again, so that whatever a deletion leaves behind piles up."""
        return f"{prefix}-{next(self.serials):08}"

    def insist(self, effects: Mapping[Key, Value], method: str, path: str,
               body: object = None) -> Activity:
        while (reply := self.ledger.change(effects, method, path, body)).fate is not Fate.DONE:
            yield RETRY_S
        return reply.body

    def keep_records(self, life: Callable[[], Iterator[Activity]], pause_s: float) -> Activity:
        """A life is the changes of one object, from its making to its deletion."""
        lives = [life() for _ in range(KEPT_OF_A_SORT)]
        while True:
            index = self.rng.randrange(len(lives))
            if change := next(lives[index], None):
                yield from change
                yield pause_s
            else:
                lives[index] = life()

    def subcloud_life(self) -> Iterator[Activity]:
        name = self.fresh_name("paper")
        for mark in (self.fresh_name("mark") for _ in range(self.rng.randint(1, 3))):
            spec = {"access": self.rng.choice(["none", "agent"]), "labels": {"mark": mark}}
            yield self.insist({("subcloud", name): mark}, "POST", "/apply",
                              {"subclouds": {name: spec}})
        yield self.insist({("subcloud", name): None}, "DELETE", f"/subclouds/{name}")

    def secret_life(self) -> Iterator[Activity]:
        name = self.fresh_name("secret")
        yield self.insist({("secret", name): PRESENT}, "PUT", f"/secrets/{name}",
                          {"value": "s" * self.rng.randint(1, 4000)})
        yield self.insist({("secret", name): None}, "DELETE", f"/secrets/{name}")

    def user_life(self) -> Iterator[Activity]:
        name, role = self.fresh_name("user"), self.rng.choice(["reader", "admin"])

        def make() -> Activity:
            user = yield from self.insist({("user", name): role}, "POST", "/users",
                                          {"name": name, "role": role})
            if "token" in user:
                self.ledger.user_tokens[name] = user["token"]

        yield make()
        self.ledger.user_tokens.pop(name, None)
        yield self.insist({("user", name): None}, "DELETE", f"/users/{name}")

    def make_token(self, uses: int, ttl: str) -> Activity:
        return self.insist({}, "POST", "/join-tokens",
                           {"group": "default", "uses": uses, "ttl": ttl})

    def token_life(self) -> Iterator[Activity]:
        ids = []

        def make() -> Activity:
            ids.append((yield from self.make_token(1, "1d"))["id"])
            self.ledger.promise(("token", ids[0]), PRESENT)

        yield make()
        yield self.insist({("token", ids[0]): None}, "DELETE", f"/join-tokens/{ids[0]}")

    def litter_tokens(self, pause_s: float) -> Activity:
        """Expired tokens go only when their table is full. Filling it again and again would look
        like growth."""
        while self.littered < TOKENS_MAX:
            yield from self.make_token(1, "1s")
            self.littered += 1
            if self.littered % TOKENS_AT_ONCE == 0:
                yield pause_s

    def await_swarm(self, swarm: Child, count: int) -> Activity:
        return await_condition(lambda: swarm.has_said(f" {count} of {count} agents"),
                               f"the agents of {swarm.log_path.stem}")

    def join(self, prefix: str, count: int) -> Activity:
        token = yield from self.make_token(count, "1h")
        names = [f"{prefix}-{number + 1}" for number in range(count)]
        for name in names:
            self.ledger.permit(("subcloud", name), PRESENT)
        yield from self.await_swarm(self.rig.start_swarm(prefix, count, token["token"]), count)
        for name in names:
            self.ledger.promise(("subcloud", name), PRESENT)
        self.joins += count
        return names

    def host_visitors(self) -> Activity:
        """They join, crash and return, and are deleted, either connected or after leaving."""
        while True:
            prefix = self.fresh_name("visitor")
            names = yield from self.join(prefix, self.visitors)
            swarm = self.rig.swarms[prefix]
            yield self.rng.uniform(0, 2)
            swarm.kill()
            yield self.rng.choice([0, 1, 12])  # The longest lets their hosts fail.
            swarm.start()
            yield from self.await_swarm(swarm, len(names))
            if self.rng.random() < 0.5:
                swarm.stop()
            for name in names:
                yield from self.insist({("subcloud", name): None}, "DELETE", f"/subclouds/{name}")
            self.rig.remove_swarm(prefix)

    def declare(self, check: str, spec: dict[str, object]) -> Activity:
        return self.insist({("check", check): mark_of_check(spec)}, "POST", "/apply",
                           {"checks": {check: spec}})

    def is_rolling_out(self, check: str) -> bool:
        reply = self.client.send("GET", "/rollouts?state=running")
        return reply.fate is not Fate.DONE or any(
            check in rollout["checks"] for rollout in reply.body["items"])

    def roll_out(self, check: str, followed: deque[str], **options: object) -> Activity:
        """Asks only once, since a second rollout would rightly run a forced fix again."""
        reply = self.ledger.change({}, "POST", "/rollouts",
                                   {"checks": [check], "max_failures": self.residents, **options})
        if reply.fate is Fate.DONE:
            self.rollouts += 1
            followed.append(reply.body["id"])
            self.ledger.promise(("rollout", followed[-1]), PRESENT)
            if len(followed) > ROLLOUTS_FOLLOWED:
                self.ledger.promise(("rollout", followed.popleft()), None)
        yield from await_condition(lambda: not self.is_rolling_out(check),
                                   f"the end of the rollout of {check}")
        return followed[-1] if reply.fate is Fate.DONE else None

    def roll_out_commands(self, check: str, ending: str) -> Activity:
        followed: deque[str] = deque()
        while True:
            job = self.fresh_name("job")
            yield from self.declare(check, {
                "kind": "command", "select": f"{RESIDENTS}1", "run": ["true"], "fix_timeout": "5s",
                "fix": ["sh", "-c", f"sleep 0.2; echo {job}; {ending}"]})
            rollout = yield from self.roll_out(check, followed, force=True,
                                               max_parallel=self.rng.randint(4, 12))
            if rollout:
                steps = self.client.send("GET", f"/rollouts/{rollout}/steps?state=complete")
                if steps.fate is Fate.DONE:
                    self.fixes.verify(job, [step["subcloud"] for step in steps.body["items"]])
            yield 0.5

    def roll_out_files(self) -> Activity:
        followed: deque[str] = deque()
        while True:
            content = bytes([self.rng.randrange(FILE_VERSIONS)]) * FILE_BYTES
            sha256 = hashlib.sha256(content).hexdigest()
            spec: dict[str, object] = {
                "kind": "file", "select": RESIDENTS, "path": "/etc/soak.conf", "interval": "20s",
                "source": "soak.conf", "sources": {"soak.conf": sha256}}
            # In one turn, so that the file cannot be aged and collected in between.
            while not (self.ledger.change({("file", sha256): PRESENT}, "PUT", f"/files/{sha256}",
                                          content).fate is Fate.DONE
                       and next(self.declare(FILE_CHECK, spec), None) is None):
                yield RETRY_S
            yield from self.roll_out(FILE_CHECK, followed, max_parallel=50)
            yield 5
