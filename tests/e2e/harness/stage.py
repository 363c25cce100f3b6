"""Real agents whose checks and fixes a test steers with files, and a journal of those fixes.

A check is in sync once CHECK.fixed is in the host's root. These files there change what happens:

    hold     a fix does not end           broken   it fails        liar   it does nothing
    stall    an audit does not end        sick     the check `healthy` is out of sync
"""
import json
from dataclasses import dataclass

from .waiting import wait_for

AUDIT = 'while [ -e stall ]; do sleep 0.02; done; test -e "$0.fixed"'
FIX = """
note() { echo "$(date +%s.%N) $MUSTER_SUBCLOUD/$MUSTER_HOST $0 $1" >>../../journal; }
note begin
while [ -e hold ]; do sleep 0.02; done
if [ -e broken ]; then echo "the disk is on fire" >&2; note end; exit 3; fi
[ -e liar ] || touch "$0.fixed"
note end
"""
# Only a rollout's own audits can notice anything.
RARELY = {"interval": "1h", "retry_max": "1h", "timeout": "2m"}
HEALTHY = {"kind": "command", "run": ["test", "!", "-e", "sick"], **RARELY}


def fix(name):
    return ["sh", "-c", FIX, name]


def fixable(name, **keys):
    spec = {"kind": "command", "run": ["sh", "-c", AUDIT, name], **RARELY, **keys}
    return spec if "phases" in keys else {"fix": fix(name), **spec}


@dataclass
class Fix:
    target: str
    name: str
    began: float
    ended: float = float("inf")


class Stage:
    """Has the checks `a` and `b`, which can be fixed, and `healthy`, which cannot."""

    def __init__(self, controller, *targets):
        self.controller = controller
        self.agents = {target: controller.agent(*target.split("/"), wait=False)
                       for target in targets}
        for target in targets:
            controller.wait_host(*target.split("/"), "available")
        self.apply(checks={"a": fixable("a"), "b": fixable("b"), "healthy": HEALTHY})

    def apply(self, **sections):
        self.controller.apply(json.dumps(sections))

    def put(self, name, *targets):
        """On these hosts, or else on all."""
        for target in targets or self.agents:
            self.agents[target].write(name, "")

    def remove(self, name, *targets):
        for target in targets or self.agents:
            self.agents[target].path(name).unlink(missing_ok=True)

    def rollout(self, *args, **options):
        """The JSON of `muster rollout ARGS`."""
        return self.controller.cli_json("rollout", *args, **options)

    def start(self, *args):
        return self.rollout("start", *args)["id"]

    def steps(self, rollout):
        steps = self.controller.items(f"/rollouts/{rollout}/steps")
        return {step["target"]: step for step in steps}

    def states(self, rollout):
        return {target: step["state"] for target, step in self.steps(rollout).items()}

    def wait_step(self, rollout, target, state, words=""):
        def reached():
            step = self.steps(rollout)[target]
            assert step["state"] == state and words in step["detail"], step
            return step
        return wait_for(reached, f"{target} to be {state} with {words!r}")

    def fixes(self):
        """In the order in which they began."""
        journal = self.controller.lab.folder / "journal"
        fixes, latest = [], {}
        for line in journal.read_text().splitlines() if journal.exists() else []:
            time, target, name, edge = line.split()
            if edge == "begin":
                latest[target, name] = Fix(target, name, float(time))
                fixes.append(latest[target, name])
            else:
                latest[target, name].ended = float(time)
        return fixes

    def touched(self):
        return [each.target for each in self.fixes()]

    def wait_begun(self, count):
        wait_for(lambda: len(self.fixes()) >= count, f"{count} fixes to begin")

    def most_at_once(self):
        fixes = self.fixes()
        return max(sum(other.began <= each.began < other.ended for other in fixes)
                   for each in fixes)

    def least_gap(self):
        """From the end of one fix to the beginning of the next."""
        fixes = self.fixes()
        return min(later.began - earlier.ended for earlier, later in zip(fixes, fixes[1:]))

    def alarms(self):
        return [each["entity"] for each in self.controller.items("/alarms", name="rollout-failed")]
