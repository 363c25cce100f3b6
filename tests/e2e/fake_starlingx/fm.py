"""fm: the alarms that a test has set, and those that the subcloud's own state raises."""
from collections.abc import Iterator

from .pages import page_of
from .request import Refusal, Reply, Request
from .subcloud import Row, Subcloud

# Each of these ids ends in 1 while the strategy applies, 2 while it aborts, and 3 if it has failed.
STRATEGY_ALARMS = {"sw-patch": "900.10", "sw-upgrade": "900.20", "fw-update": "900.30",
                   "kube-upgrade": "900.40", "kube-rootca-update": "900.50",
                   "system-config-update": "900.60"}
STRATEGY_STATES = {"applying": "1", "aborting": "2", "apply-failed": "3", "apply-timeout": "3"}


def alarm(alarm_id: str, severity: str, entity: str = "host=controller",
          mgmt_affecting: bool = True) -> Row:
    return {"alarm_id": alarm_id, "severity": severity, "entity_instance_id": entity,
            "reason_text": f"alarm {alarm_id}", "mgmt_affecting": str(mgmt_affecting),
            "suppression_status": "unsuppressed"}


def raised(subcloud: Subcloud) -> Iterator[Row]:
    if any(row["patchstate"].startswith("Partial") for row in subcloud.patches.values()):
        yield alarm("900.001", "minor")
    if subcloud.upgrades:
        yield alarm("900.005", "minor")
    if subcloud.kube_upgrades:
        yield alarm("900.007", "minor")
    if subcloud.root_ca_updates:
        yield alarm("900.008", "minor")
    if subcloud.deployment == "host-failed":
        yield alarm("900.021", "major", "host=controller-0")
    if any(row["state"] in ("deploying", "removing") for row in subcloud.releases.values()):
        yield alarm("900.023", "minor", mgmt_affecting=False)
    for kind, strategy in subcloud.strategies.items():
        if digit := STRATEGY_STATES.get(strategy["state"]):
            yield alarm(STRATEGY_ALARMS[kind] + digit, "critical" if digit == "3" else "major",
                        f"orchestration={kind}")


def active(subcloud: Subcloud, with_suppressed: bool = False) -> list[Row]:
    return [row for row in (*subcloud.alarms, *raised(subcloud))
            if with_suppressed or row.get("suppression_status") != "suppressed"]


def blocking(subcloud: Subcloud, restrictions: str, ignored: set[str]) -> list[str]:
    """The ids of the alarms that stop a change."""
    return sorted({row.get("alarm_id", "") for row in active(subcloud)
                   if restrictions == "strict" or
                   (restrictions == "relaxed" and row.get("mgmt_affecting") != "False")} - ignored)


def summary(alarms: list[Row]) -> Row:
    seen = [row.get("severity") for row in alarms]
    status = ("critical" if "critical" in seen else
              "degraded" if "major" in seen or "minor" in seen else "OK")
    return {"status": status, **{key: seen.count(key.removesuffix("s"))
                                 for key in ("critical", "major", "minor", "warnings")}}


def serve(subcloud: Subcloud, request: Request) -> Reply:
    query = request.query
    alarms = active(subcloud, query.get("include_suppress", "").lower() == "true")
    match request.method, request.words_after("/v1/"):
        case "GET", ["alarms", "summary"]:
            return 200, summary(alarms)
        case "GET", ["alarms"]:
            if query.get("q.op") == "eq":
                alarms = [row for row in alarms if row.get(query["q.field"]) == query["q.value"]]
            return page_of(subcloud, request, "alarms", alarms)
    raise Refusal(404, "Not found")
