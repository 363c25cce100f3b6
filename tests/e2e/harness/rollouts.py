"""Following one rollout through the API."""
import json

from .waiting import wait_for

ENDS = "complete", "failed", "skipped", "undone"


class Rollout:
    """Applies `checks` and the policy `careful`, and rolls out by it those that are not gates."""

    def __init__(self, controller, policy, **checks):
        self.controller = controller
        controller.apply(json.dumps({"policies": {"careful": policy}, "checks": checks}))
        names = [name for name in checks if name not in policy.get("gates", ())]
        self.id = controller.cli_json("rollout", "start", *names, "--policy", "careful")["id"]

    def state(self):
        return self.controller.get(f"/rollouts/{self.id}")["state"]

    def steps(self, *states):
        return [step for step in self.controller.items(f"/rollouts/{self.id}/steps")
                if step["state"] in states]

    def wait_end(self, state, wait=wait_for):
        """Wait for the first step to end, which it must do in this state, and return it."""
        [step] = wait(lambda: self.steps(*ENDS), "a step to end")
        print(f"rollout {self.id}, {step['target']}: {step['detail']}")
        assert step["state"] == state, step
        return step

    def wait_complete(self):
        wait_for(lambda: self.state() != "running")
        assert self.state() == "complete", self.steps(*ENDS)

    def abort(self):
        self.controller.cli("rollout", "abort", self.id)
