"""Why VIM will not build a strategy of each type, and what one does to the subcloud."""
import uuid

from . import fm, usm
from .eras import MASTER
from .request import Refusal
from .subcloud import Row, Subcloud
from .sysinv import kube_state

ROOT_CA_ENTITY = "system.certificate.kubernetes-root-ca"
KUBE_ALARMS = "100.103 200.001 280.001 280.002 700.004 750.006"
DC_ALARMS = "280.001 280.002 280.003 280.004 280.005"
# The alarms that a type of strategy passes over, with the first and last release that does.
IGNORED_ALARMS = [
    ("sw-patch", 8, 8, "200.001 280.002 700.004 900.001 900.005 900.101"),
    ("sw-upgrade", 10, 10, f"{DC_ALARMS} 100.119 200.001 200.003 250.001 700.004 750.006 900.004 "
                           "900.005 900.020 900.021 900.022 900.023 900.201 900.231 900.701"),
    ("kube-upgrade", 8, MASTER, f"{KUBE_ALARMS} 900.007 900.401"),
    ("kube-upgrade", 8, 8, "900.001"),
    ("kube-upgrade", 10, MASTER, "100.119 900.701"),
    ("kube-upgrade", 12, MASTER, "900.022 900.023"),
    ("kube-upgrade", MASTER, MASTER, "900.024 900.402"),
    ("kube-rootca-update", 8, MASTER, f"{KUBE_ALARMS} 500.200 500.210 900.008 900.009 900.501"),
    ("kube-rootca-update", 10, MASTER, "100.119 900.701")]


def alarm_obstacle(subcloud: Subcloud, kind: str, strategy: Row) -> str:
    """From release 12, VIM leaves the alarms of a deployment to USM's precheck."""
    release = subcloud.era.release
    if kind == "sw-upgrade" and release >= 12:
        return ""
    ignored = {alarm for owner, first, last, alarms in IGNORED_ALARMS
               if owner == kind and first <= release <= last for alarm in alarms.split()}
    alarms = fm.blocking(subcloud, strategy.get("alarm-restrictions", "strict"), ignored)
    return f"alarms are active: {', '.join(alarms)}" if alarms else ""


def host_obstacle(subcloud: Subcloud) -> str:
    for host in subcloud.hosts:
        if (host["administrative"], host["availability"]) != ("unlocked", "available"):
            return f"{host['hostname']} is not unlocked and available"
    return ""


def migration_obstacle(subcloud: Subcloud, strategy: Row) -> str:
    """VIM refuses even if no instance runs."""
    if (subcloud.is_simplex and subcloud.openstack and strategy.get("worker-apply-type") != "ignore"
            and strategy.get("default-instance-action") != "stop-start"):
        return "a single controller has nowhere to migrate instances to"
    return ""


def patch_obstacle(subcloud: Subcloud) -> str:
    if not subcloud.patches:
        return "no software patches found"
    if all(row["patchstate"] == row["repostate"] for row in subcloud.patches.values()):
        return host_obstacle(subcloud) or "no software patches need to be applied"
    return host_obstacle(subcloud)


def release_in(strategy: Row) -> str:
    release = strategy.get("release") or ""
    return str(release[0] if isinstance(release, list) else release)


def precheck_obstacle(subcloud: Subcloud, release: str, strategy: Row) -> str:
    """USM's own check passes over fewer alarms than VIM. An open deployment is spared it."""
    restrictions = "strict" if strategy.get("alarm-restrictions") == "strict" else "relaxed"
    if alarms := fm.blocking(subcloud, restrictions, {*DC_ALARMS.split(), "900.201"}):
        return f"the precheck found alarms: {', '.join(alarms)}"
    for required in subcloud.releases[release].get("requires", []):
        if required not in usm.in_state(subcloud, "deployed", "available"):
            return f"the precheck did not find {required}"
    return host_obstacle(subcloud)


def deployment_obstacle(subcloud: Subcloud, strategy: Row) -> str:
    release = release_in(strategy)
    state = subcloud.releases.get(release, {}).get("state")
    if strategy.get("rollback") or not release:
        return "the fake only deploys a release that is named"
    if state in (None, "unavailable", "uploading", "upload-failed"):
        return f"the release {release} is not there to be deployed"
    if state == "committed" and subcloud.era.release < 12:
        return f"the release {release} is committed"
    if subcloud.deployment == "completed" and not strategy.get("delete"):
        return "the deployment is completed, and only has to be deleted"
    if subcloud.deployment:
        return ""
    if state == "deployed" and not usm.is_downgrade(subcloud, release):
        return "no sw-deployments patches need to be applied"
    return precheck_obstacle(subcloud, release, strategy)


def kubernetes_obstacle(subcloud: Subcloud, strategy: Row) -> str:
    version = strategy.get("to-version", "")
    if version not in subcloud.kubernetes_offered:
        return f"there is no Kubernetes {version}"
    if not subcloud.kube_upgrades and kube_state(subcloud, version) == "active":
        return f"Kubernetes is at {version} already"
    return ""


def obstacle(subcloud: Subcloud, kind: str, strategy: Row) -> str:
    """Why the strategy cannot be built, if there is a reason."""
    if kind == "kube-rootca-update":
        return alarm_obstacle(subcloud, kind, strategy)
    if kind == "sw-patch":
        own = patch_obstacle(subcloud)
    elif kind == "sw-upgrade":
        own = deployment_obstacle(subcloud, strategy)
    elif kind == "kube-upgrade":
        own = kubernetes_obstacle(subcloud, strategy)
    else:
        own = "there is nothing to update"
    return alarm_obstacle(subcloud, kind, strategy) or own or migration_obstacle(subcloud, strategy)


def begin(subcloud: Subcloud, kind: str, strategy: Row) -> None:
    """Take the first step, or take up what an earlier strategy left open. This may be refused."""
    if kind == "sw-upgrade":
        if subcloud.deployment in (None, "start-failed"):
            usm.start_deployment(subcloud, release_in(strategy))
        if subcloud.deployment != "completed":
            subcloud.deployment = "host"
    elif kind == "kube-upgrade" and not subcloud.kube_upgrades:
        version = strategy["to-version"]
        if kube_state(subcloud, version) != "available":
            raise Refusal(400, f"sysinv cannot upgrade from {subcloud.kubernetes} to {version}")
        subcloud.kube_upgrades = [{"from_version": subcloud.kubernetes, "to_version": version,
                                   "state": "upgrade-started"}]
    elif kind == "kube-rootca-update":
        subcloud.root_ca_updates = [{"state": "update-started"}]


def break_off(subcloud: Subcloud, kind: str) -> None:
    """Leave the subcloud as a failure on a host does."""
    if kind == "sw-upgrade" and subcloud.deployment:
        subcloud.deployment = "host-failed"
    elif kind == "kube-upgrade":
        for upgrade in subcloud.kube_upgrades:
            upgrade["state"] = "upgrading-kubelets"
            subcloud.kubernetes_partial = upgrade.get("to_version", "")


def finish(subcloud: Subcloud, kind: str, strategy: Row) -> None:
    if kind == "sw-patch":
        for patch in subcloud.patches.values():
            patch["patchstate"] = patch["repostate"]
    elif kind == "sw-upgrade" and subcloud.deployment:
        subcloud.deployment = "completed"
        if strategy.get("delete"):
            usm.close_deployment(subcloud)
    elif kind == "kube-upgrade":
        subcloud.kubernetes = strategy.get("to-version", subcloud.kubernetes)
        subcloud.kubernetes_partial, subcloud.kube_upgrades = "", []
    elif kind == "kube-rootca-update":
        subcloud.root_ca_id, subcloud.root_ca_updates = f"d70efa2daaee06f8-{uuid.uuid4().int}", []
        subcloud.alarms = [alarm for alarm in subcloud.alarms
                           if alarm.get("entity_instance_id") != ROOT_CA_ENTITY]
