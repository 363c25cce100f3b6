"""Following a rollout on one fake StarlingX subcloud."""
from .waiting import wait_for

CHECKS = {"k8s": {"kind": "kubernetes", "version": "v1.25"}, "root": {"kind": "kube-rootca"}}
KUBE = "/api/orchestration/kube-upgrade/strategy"


def patch_strategy(era):
    return "sw-upgrade" if era.usm else "sw-patch"


def start(dc, *args):
    return str(dc.controller.cli_json("rollout", "start", *args)["id"])


def finish(dc, rollout, state="complete"):
    """Wait for the one step to end in this state, and return its detail."""
    def ended():
        [step] = dc.controller.items(f"/rollouts/{rollout}/steps")
        return step if step["state"] in ("complete", "failed", "skipped") else None
    step = wait_for(ended)
    assert step["state"] == state, step
    return step["detail"]


def wait_strategy(subcloud, state):
    wait_for(lambda: any(each["state"] == state for each in list(subcloud.strategies.values())),
             f"a strategy that is {state}")
