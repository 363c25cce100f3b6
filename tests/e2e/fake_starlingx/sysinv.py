"""sysinv, the inventory."""
from .certificates import renew
from .pages import page_of
from .request import Refusal, Reply, Request
from .subcloud import Row, Subcloud

OPENSTACK_LABELS = {"controller": "openstack-control-plane", "worker": "openstack-compute-node"}


def kube_state(subcloud: Subcloud, version: str) -> str:
    if subcloud.kubernetes_partial:
        is_run = version in (subcloud.kubernetes, subcloud.kubernetes_partial)
        return "partial" if is_run else "unavailable"
    if version == subcloud.kubernetes:
        return "active"
    later = [each for each in subcloud.kubernetes_offered if each > subcloud.kubernetes]
    may_skip_versions = subcloud.era.release >= (10 if subcloud.is_simplex else 12)
    return "available" if version in (later if may_skip_versions else later[:1]) else "unavailable"


def kube_versions(subcloud: Subcloud) -> list[Row]:
    """The target is the goal of the open upgrade, or else the active version, if there is one."""
    states = {version: kube_state(subcloud, version) for version in subcloud.kubernetes_offered}
    goal = subcloud.kube_upgrades[0].get("to_version") if subcloud.kube_upgrades else None
    return [{"version": version, "state": state,
             "target": version == goal if goal else state == "active"}
            for version, state in states.items()]


def labels(subcloud: Subcloud, host: Row) -> list[Row]:
    return [{"host_uuid": host["uuid"], "label_key": OPENSTACK_LABELS[function],
             "label_value": "enabled"}
            for function in host["subfunctions"].split(",")
            if subcloud.openstack and function in OPENSTACK_LABELS]


def list_of_host(subcloud: Subcloud, uuid: str, key: str) -> list[Row]:
    for host in subcloud.hosts:
        if (host["uuid"], key) == (uuid, "labels"):
            return labels(subcloud, host)
        if (host["uuid"], key) == (uuid, "pci_devices"):
            return subcloud.devices if host is subcloud.hosts[0] else []
    raise Refusal(404, "Not found")


def list_at(subcloud: Subcloud, words: list[str]) -> tuple[str, list[Row]]:
    match words:
        case ["servicegroup"]:
            return "sm_servicegroup", [
                {"service_group_name": name, "node_name": host["hostname"],
                 "state": state if host is subcloud.hosts[0] else "standby"}
                for name, state in subcloud.groups.items() for host in reversed(subcloud.hosts)
                if host["personality"] == "controller"]
        case ["isystems"]:
            return "isystems", [{
                "name": subcloud.name, "software_version": subcloud.version,
                "system_type": subcloud.system_type, "system_mode": subcloud.system_mode,
                "region_name": subcloud.region, "distributed_cloud_role": "subcloud"}]
        case ["loads"] if subcloud.era.release < 12:
            return "loads", [{"software_version": subcloud.version, "state": "active"}]
        case ["upgrade"] if subcloud.era.release >= 10:
            raise Refusal(500, "This route has been retired")
        case ["upgrade"]:
            return "upgrades", subcloud.upgrades
        case ["kube_upgrade"]:
            return "kube_upgrades", subcloud.kube_upgrades
        case ["kube_versions"]:
            return "kube_versions", kube_versions(subcloud)
        case ["kube_rootca_update"]:
            return "kube_rootca_updates", subcloud.root_ca_updates
        case ["ihosts"]:
            return "ihosts", subcloud.hosts
        case ["ihosts", uuid, key]:
            return key, list_of_host(subcloud, uuid, key)
        case ["labels"]:
            return "labels", [each for host in subcloud.hosts for each in labels(subcloud, host)]
        case ["device_labels" | "device_images" | "device_image_state" as key]:
            return key, getattr(subcloud, key)
    raise Refusal(404, "Not found")


def root_ca_id(subcloud: Subcloud) -> Reply:
    if subcloud.era.release < 10:  # The route does not exist, so its name is taken for an id.
        raise Refusal(400, "Expected a uuid, and get_cert_id is none")
    return 200, {"cert_id": subcloud.root_ca_id,
                 "error": "" if subcloud.root_ca_id else "The root CA's file cannot be read"}


def serve(subcloud: Subcloud, request: Request) -> Reply:
    words = request.words_after("/v1/")
    if (request.method, words) == ("POST", ["certificate", "certificate_renew"]):
        return renew(subcloud, request)
    if request.method != "GET":
        raise Refusal(404, "Not found")
    if words == ["kube_rootca_update", "get_cert_id"]:
        return root_ca_id(subcloud)
    return page_of(subcloud, request, *list_at(subcloud, words))
