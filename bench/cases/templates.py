"""What it costs to change a template that differs on every host, beside a plain file.

Each file is first rolled out to a swarm. A change is timed from the request until every verdict is
out of sync, and is then taken back. Last, a large template shows whether memory or the loop's
stalls grow with its size.
"""
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from statistics import median

from costs import BRIEF_PAUSE_S, Cost, cost_of
from figures import Figure
from lab import Lab

FLAGS = ["subclouds"]
RATIO_MAX = 3
LARGE_KIB = 64
KEPT_SHARE_MAX = 0.05  # Of the large template's size, for each host.
JOINED_PER_WAIT = 1000
HOURLY = {"interval": "1h", "retry_max": "1h"}
FILLER = "# A line of settings that is the same on every host, and fills the file up to its size.\n"
HEADS = {"plain": "store = 1\n", "template": "store = ${subcloud}\nntp = ${vars.ntp}\n",
         "secret": "store = ${subcloud}\npassword = ${secrets.till}\n"}


def check(name: str, version: int, kib: int = 1) -> dict[str, object]:
    text = f"{HEADS[name]}version = {version}\n" + FILLER * (kib * 1024 // len(FILLER))
    content: dict[str, object] = (
        {"content": text} if name == "plain" else {"template": "t", "templates": {"t": text}})
    return {"kind": "file", "path": f"/etc/{name}.conf", **content, **HOURLY}


class Swarm:
    def __init__(self, lab: Lab, size: int) -> None:
        self.lab, self.size, self.api = lab, size, lab.connect()
        self.longest_wait_s = 0.0  # For /status during a change. It may span several turns.
        lab.cli("secret", "set", "till", stdin="correct horse\n")
        lab.apply(checks={"patching": {"kind": "patch", **HOURLY},
                          "dc-cert": {"kind": "dc-cert", **HOURLY}})
        lab.apply(vars={"ntp": "ntp.example.org"}, checks={name: check(name, 1) for name in HEADS})
        token = lab.cli("join-token", "create", "--group", "default", "--uses", str(size))["token"]
        lab.spawn("swarm", "muster-swarm", "--state", "swarm", "--join", token,
                  "--count", str(size))
        for goal in *range(JOINED_PER_WAIT, size, JOINED_PER_WAIT), size:
            lab.wait_for(lambda: self.count("secret", "out-of-sync") >= goal, f"{goal} to join")
        started = lab.cli("rollout", "start", *HEADS, "--max-parallel", "200")
        for goal in *range(JOINED_PER_WAIT, size, JOINED_PER_WAIT), size:
            lab.wait_for(lambda: self.api.get(f"/rollouts/{started['id']}")["complete"] >= goal,
                         f"{goal} to be fixed", 0.5)

    def count(self, name: str, status: str) -> int:
        return int(self.api.get("/status")["checks"][name][status])

    def stalls_over(self, seconds: float) -> float:
        metrics = self.api.metrics()
        return (metrics["muster_loop_lag_seconds_count"]
                - metrics[f'muster_loop_lag_seconds_bucket{{le="{seconds}"}}'])

    def settle(self) -> None:
        self.lab.wait_for(lambda: self.api.get("/status")["audits"]["pending"] == 0
                          and self.api.metrics()["muster_backlog_length"] == 0, "all to be saved")

    def change(self, name: str, spec: dict[str, object], status: str) -> Cost:
        def has_followed() -> bool:
            count = self.count(name, status)
            self.longest_wait_s = max(self.longest_wait_s, self.api.took_s)
            return count == self.size

        def work() -> None:
            answers.append(thread.submit(applier.post, "/apply", checks={name: spec}))
            self.lab.wait_for(has_followed, "the new verdicts", BRIEF_PAUSE_S)

        answers: list[Future[object]] = []
        self.settle()
        with closing(self.lab.connect()) as applier, ThreadPoolExecutor(1) as thread:
            applier.get("/status")  # Connecting is no part of it.
            cost = cost_of(self.lab, "musterd", work)
        answers[0].result()
        self.lab.cli("audit", name, "--wait")
        return cost


def run(lab: Lab, rounds: int, subclouds: int = 10000) -> Iterator[Figure]:
    swarm = Swarm(lab, subclouds)
    swarm.settle()
    stalls_before = {bound: swarm.stalls_over(bound) for bound in (0.05, 0.1)}
    costs: dict[str, list[float]] = {name: [] for name in HEADS}
    for _ in range(rounds):
        for name in HEADS:
            costs[name].append(swarm.change(name, check(name, 2), "out-of-sync").wall_s)
            swarm.change(name, check(name, 1), "in-sync")
    yield Figure("a plain file, until all are out of sync", costs["plain"])
    for name, title in ("template", "a template"), ("secret", "a template with a secret"):
        yield Figure(title, costs[name], ideal=median(costs["plain"]), ratio_max=RATIO_MAX,
                     against="the plain file")

    before_kib = lab.resident_kib("musterd")
    large = swarm.change("template", check("template", 2, LARGE_KIB), "out-of-sync")
    yield Figure(f"a template of {LARGE_KIB} KiB", [large.wall_s])
    yield Figure("memory that it takes for each host",
                 [max(lab.resident_kib("musterd") - before_kib, 0) / subclouds], unit="KiB",
                 ideal=LARGE_KIB, ratio_max=KEPT_SHARE_MAX, against="its size")
    yield Figure("the slowest request during a change", [swarm.longest_wait_s])
    for bound, limit in (0.05, None), (0.1, 0):
        yield Figure(f"stalls of the loop over {bound} s",
                     [swarm.stalls_over(bound) - stalls_before[bound]], unit="stalls", limit=limit)
