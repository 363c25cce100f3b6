"""VIM's API, and the states of a strategy. It moves on by one state each time it is looked at."""
import uuid
from typing import Any

from . import strategies
from .eras import MASTER
from .request import Refusal, Reply, Request
from .subcloud import Row, Subcloud
from .vim_bodies import check_keys, kinds, settings_in

# A reply has neither `to-version`, `subject`, `expiry-date`, `rollback` nor `delete`.
SHOWN = ("uuid", "state", "release", "controller-apply-type", "storage-apply-type",
         "swift-apply-type", "worker-apply-type", "max-parallel-worker-hosts",
         "default-instance-action", "alarm-restrictions")
UNDER_WAY = ("building", "applying", "aborting")
FAILED = Refusal(500, "The server could not do that")  # VIM logs the reason, and sends none.


def shown(kind: str, strategy: Row) -> Row:
    state = strategy["state"]
    phase = next((each for each in ("abort", "build") if state.startswith(each)),
                 "build" if state == "ready-to-apply" else "apply")
    phases = {f"{name}-phase": {"phase-name": name, "result": "initial", "reason": "",
                                **strategy.get(f"{name}-phase", {})}
              for name in ("build", "apply", "abort")}
    return {"strategy": {
        "name": kind, **{key: strategy[key] for key in SHOWN if key in strategy}, **phases,
        "current-phase": phase,
        "current-phase-completion-percentage": 50 if state in UNDER_WAY else 100}}


def enter(strategy: Row, state: str, phase: str, result: str, reason: str = "") -> None:
    strategy.update({"state": state, f"{phase}-phase": {"result": result, "reason": reason}})


def build(subcloud: Subcloud, kind: str, strategy: Row) -> None:
    if reason := strategies.obstacle(subcloud, kind, strategy):
        enter(strategy, "build-failed", "build", "failed", reason)
    else:
        enter(strategy, "ready-to-apply", "build", "success")


def apply(subcloud: Subcloud, kind: str, strategy: Row) -> None:
    """A strategy that fails aborts itself. So it ends as `aborted`, not as `apply-failed`."""
    if subcloud.strategy_failure:
        strategies.break_off(subcloud, kind)
        enter(strategy, "aborting", "apply", "failed", subcloud.strategy_failure)
    else:
        strategies.finish(subcloud, kind, strategy)
        enter(strategy, "applied", "apply", "success")


def advance(subcloud: Subcloud, kind: str, strategy: Row) -> None:
    state, end = strategy["state"], subcloud.abort_ends_as
    if state == subcloud.hold_at:
        return
    if state == "building":
        build(subcloud, kind, strategy)
    elif state == "applying" or (state, end) == ("aborting", "applied"):
        apply(subcloud, kind, strategy)
    elif (state, end) == ("aborting", "aborted"):
        enter(strategy, end, "abort", "success")
    elif state == "aborting":
        enter(strategy, end, "abort", "failed", "a host could not be unlocked")


def create(subcloud: Subcloud, kind: str, body: Any) -> Reply:
    settings = settings_in(subcloud.era.release, kind, body)
    for other in subcloud.strategies:
        raise Refusal(409, f"There is a strategy already, of the type {other}")
    subcloud.strategies[kind] = {**settings, "uuid": str(uuid.uuid4()), "state": "building"}
    return 200, shown(kind, subcloud.strategies[kind])


def start(subcloud: Subcloud, kind: str, strategy: Row) -> None:
    if strategy["state"] != "ready-to-apply":
        raise FAILED
    enter(strategy, "applying", "apply", "inprogress")
    try:
        strategies.begin(subcloud, kind, strategy)
    except Refusal as refusal:
        enter(strategy, "aborting", "apply", "failed", refusal.reason)


def abort(subcloud: Subcloud, kind: str, strategy: Row) -> None:
    state = strategy["state"]
    if subcloud.era.release >= MASTER:
        if state != "applying":
            raise Refusal(400, "Abort rejected: the strategy is not applying")
        if kind == "kube-upgrade" and not subcloud.is_simplex:
            raise Refusal(400, "Abort rejected: not for kube-upgrade with two controllers")
        if subcloud.in_unabortable_stage:
            raise Refusal(400, "Abort rejected: not during this stage")
    if state not in ("applying", "apply-failed", "apply-timeout"):
        raise FAILED
    enter(strategy, "aborting", "apply", "aborted")


def act(subcloud: Subcloud, kind: str, body: Any) -> Reply:
    check_keys(body, {"action": ("apply-all", "abort")}, {})
    strategy = held(subcloud, kind)
    (abort if body["action"] == "abort" else start)(subcloud, kind, strategy)
    return 202, shown(kind, strategy)


def delete(subcloud: Subcloud, kind: str, body: Any) -> Reply:
    check_keys(body, {}, {"force": bool})
    if held(subcloud, kind)["state"] in UNDER_WAY and not body.get("force"):
        raise Refusal(409, "The request is in conflict with the strategy's state")
    del subcloud.strategies[kind]
    return 204, b""


def held(subcloud: Subcloud, kind: str) -> Row:
    if kind not in subcloud.strategies:
        raise Refusal(404, "Not found")
    return subcloud.strategies[kind]


def look(subcloud: Subcloud, kind: str) -> Reply:
    """A strategy of another type does not show, although it is in the way."""
    if kind not in subcloud.strategies:
        return 200, {"strategy": None}
    advance(subcloud, kind, subcloud.strategies[kind])
    return 200, shown(kind, subcloud.strategies[kind])


def look_at_any(subcloud: Subcloud) -> Reply:
    for kind, strategy in subcloud.strategies.items():
        advance(subcloud, kind, strategy)
        return 200, {"strategy": {"name": kind, "state": strategy["state"]}}
    return 200, {"strategy": None}


WRITES = {("POST", "strategy"): create, ("POST", "strategy/actions"): act,
          ("DELETE", "strategy"): delete}


def serve(subcloud: Subcloud, request: Request) -> Reply:
    release = subcloud.era.release
    match request.method, request.words_after("/api/orchestration/"):
        case "GET", ["current-strategy", "strategy"] if release >= 10:
            return look_at_any(subcloud)
        case "GET", [kind, "strategy"] if kind in kinds(release):
            return look(subcloud, kind)
        case method, [kind, *rest] if kind in kinds(release):
            if write := WRITES.get((method, "/".join(rest))):
                subcloud.vim_bodies.append((method, request.path, request.json()))
                return write(subcloud, kind, request.json())
    return 404, b"Not Found"
