"""Real agents with a config file, a gate that judges it, and hooks that keep a journal.

The gate `till-up` closes while the file says "bad". If it says "slow-poison", the gate closes once
a test puts the file `poisoned` beside it, as when an application dies some time after its start.
"""
import json

from .waiting import wait_for

TILL_UP = '! grep -q bad till.conf && ! { grep -q slow-poison till.conf && test -e poisoned; }'
HOOK = 'echo "$MUSTER_SUBCLOUD/$MUSTER_HOST $0" >>../../hooks; test ! -e "no-$0"'
HOOKS = {name: ["sh", "-c", HOOK, name] for name in ("before", "after")}
CAREFUL = {"waves": [1], "gates": ["till-up"], "undo": True, "max_parallel": 10}


class Shop:
    def __init__(self, controller, *targets, **policy):
        self.controller = controller
        self.agents = {}
        for target in targets:
            self.add(target, wait=False)
        for target in targets:
            controller.wait_host(*target.split("/"), "available")
        self.apply(policies={"default": {**CAREFUL, **policy}},
                   checks={"till-up": {"kind": "command", "run": ["sh", "-c", TILL_UP]}})

    def add(self, target, **options):
        self.agents[target] = self.controller.agent(*target.split("/"),
                                                    files={"/till.conf": "old"}, **options)
        return self.agents[target]

    def apply(self, **sections):
        self.controller.apply(json.dumps(sections))

    def want(self, content, **keys):
        self.apply(checks={"conf": {"kind": "file", "path": "/till.conf", "content": content,
                                    **keys}})

    def rollout(self, *args, **options):
        return self.controller.cli_json("rollout", *args, **options)

    def start(self, *args):
        return self.rollout("start", "conf", *args)["id"]

    def rollouts(self):
        return self.controller.items("/rollouts", all="true")

    def steps(self, rollout):
        steps = self.controller.items(f"/rollouts/{rollout}/steps")
        return {step["target"]: step for step in steps}

    def wait_steps(self, rollout, state, count=1):
        """The targets of the steps in that state, once there are just so many."""
        def reached():
            steps = self.steps(rollout)
            found = [target for target, step in steps.items() if step["state"] == state]
            assert len(found) == count, steps
            return found
        return wait_for(reached, f"{count} steps to be {state}")

    def wait_state(self, rollout, state):
        def reached():
            view = self.controller.get(f"/rollouts/{rollout}")
            assert view["state"] == state and not view["undoing"], view
            return view
        return wait_for(reached, f"rollout {rollout} to be {state}")

    def contents(self):
        return {target: agent.path("till.conf").read_text()
                for target, agent in self.agents.items()}

    def wait_content(self, content, *targets):
        def reached():
            assert {self.contents()[target] for target in targets or self.agents} == {content}
            return True
        wait_for(reached, f"the file to say {content}")

    def begun(self, rollout):
        return sorted(target for target, step in self.steps(rollout).items() if step["started_at"])

    def hooks(self):
        journal = self.controller.lab.folder / "hooks"
        return journal.read_text().splitlines() if journal.exists() else []

    def alarms(self, name):
        return self.controller.items("/alarms", name=name)
