"""The services that change a subcloud: sw-patch, USM and VIM."""
import re
import uuid
from typing import Any

from .subcloud import Row, Subcloud

File = tuple[str, bytes] | None
ROOT_CA_ENTITY = "system.certificate.kubernetes-root-ca"
COMMON_KEYS = {"storage-apply-type", "worker-apply-type", "default-instance-action"}
REQUIRED_KEYS = {"sw-patch": {"controller-apply-type", "swift-apply-type"},
                 "sw-upgrade": {"controller-apply-type", "release"},
                 "kube-upgrade": {"to-version"}, "kube-rootca-update": set()}
UNDER_WAY = ("building", "applying", "aborting")


def keep(subcloud: Subcloud, file: tuple[str, bytes]) -> str:
    subcloud.uploads[file[0]] = file[1]
    return file[0].removesuffix(".patch")


def sw_patch(subcloud: Subcloud, method: str, path: str, file: File) -> tuple[int, Any]:
    verb, *ids = path.removeprefix("/v1/").split("/")
    if (method, verb) == ("GET", "query"):
        return 200, {"pd": subcloud.patches}
    if (method, verb) == ("GET", "query_hosts"):
        asked = subcloud.reads(path)
        return 200, {"data": [{"hostname": "controller-0", "interim_state": asked % 2 == 1}]}
    if (method, verb) == ("POST", "upload") and file:
        subcloud.patches[keep(subcloud, file)] = {"repostate": "Available",
                                                  "patchstate": "Available"}
    elif method == "POST" and verb in ("apply", "remove"):
        if unknown := set(ids) - set(subcloud.patches):
            return 200, {"error": f"Patch {min(unknown)} does not exist\n"}
        for patch in ids:
            subcloud.patches[patch] = {"repostate": "Applied" if verb == "apply" else "Available",
                                       "patchstate": f"Partial-{verb.title()}"}
    else:
        return 404, {}
    return 200, {"info": "Done\n", "warning": "", "error": ""}


def deploy(subcloud: Subcloud, method: str) -> tuple[int, Any]:
    if method == "GET":
        return 200, [{"state": subcloud.deployment}] if subcloud.deployment else []
    if method != "DELETE" or not subcloud.deployment:
        return 406, {"info": "", "warning": "", "error": "There is no deployment in progress"}
    subcloud.deployment = None
    for row in subcloud.releases.values():
        if row["state"] == "deploying":
            row["state"] = "deployed"
    return 200, {"info": "Deploy deleted", "warning": "", "error": ""}


def usm(subcloud: Subcloud, method: str, path: str, file: File) -> tuple[int, Any]:
    if path == "/v1/deploy":
        return deploy(subcloud, method)
    if path != "/v1/release":
        return 404, {}
    if method == "GET":
        return 200, [{"release_id": key, **row} for key, row in subcloud.releases.items()]
    if not file:
        return 406, {"info": "", "warning": "", "error": "No file"}
    release = keep(subcloud, file)
    subcloud.releases[release] = {"state": "available", "sw_version": release.split("-")[-1]}
    return 200, {"info": "Uploaded", "warning": "", "error": ""}


def carry_out(subcloud: Subcloud, kind: str, strategy: Row) -> None:
    if kind == "sw-patch":
        for patch in subcloud.patches.values():
            patch["patchstate"] = patch["repostate"]
    elif kind == "sw-upgrade":
        goal = subcloud.releases[strategy["release"]]["sw_version"]
        for row in subcloud.releases.values():
            row["state"] = "deployed" if row["sw_version"] <= goal else "available"
    elif kind == "kube-upgrade":
        subcloud.kubernetes = strategy["to-version"]
    else:
        subcloud.root_ca_id = f"d70efa2daaee06f8-{uuid.uuid4().int}"
        subcloud.alarms = [alarm for alarm in subcloud.alarms
                           if alarm["entity_instance_id"] != ROOT_CA_ENTITY]


def advance(subcloud: Subcloud, kind: str, strategy: Row) -> None:
    """A strategy moves on by one state each time it is looked at."""
    state = strategy["state"]
    if state == subcloud.hold_at:
        return
    if state == "building":
        strategy["state"] = "ready-to-apply"
    elif state == "applying" and subcloud.strategy_failure:
        strategy.update({"state": "apply-failed",
                         "apply-phase": {"reason": subcloud.strategy_failure}})
    elif state == "applying":
        carry_out(subcloud, kind, strategy)
        strategy["state"] = "applied"


def vim(subcloud: Subcloud, method: str, path: str, body: Row | None) -> tuple[int, Any]:
    route = re.fullmatch(r"/api/orchestration/([a-z-]+)/strategy(/actions)?", path)
    if not route or route[1] not in REQUIRED_KEYS:
        return 404, b""
    kind, strategy = route[1], subcloud.strategies.get(route[1])
    if method == "GET":
        if strategy:
            advance(subcloud, kind, strategy)
        return 200, {"strategy": strategy}
    if body is None:
        return 400, {"faultstring": "A JSON body is required"}
    if method == "POST" and not route[2]:
        if subcloud.strategies:
            return 409, {"faultstring": "A strategy already exists"}
        if missing := (COMMON_KEYS | REQUIRED_KEYS[kind]) - set(body):
            return 400, {"faultstring": f"Mandatory field missing: {min(missing)}"}
        subcloud.strategies[kind] = {**body, "uuid": str(uuid.uuid4()), "state": "building"}
        return 200, {"strategy": subcloud.strategies[kind]}
    if not strategy:
        return 404, b""
    if method == "DELETE" and (body["force"] or strategy["state"] not in UNDER_WAY):
        del subcloud.strategies[kind]
        return 200, b""
    if body == {"action": "apply-all"} and strategy["state"] == "ready-to-apply":
        strategy["state"] = "applying"
        return 202, {"strategy": strategy}
    return 409, {"faultstring": f"The strategy is {strategy['state']}"}
