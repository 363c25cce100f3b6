"""A controller and the fake StarlingX subclouds that it is told about."""
import json

from fake_starlingx import PASSWORD, USER, Cloud

from .certificates import Certificate
from .dcmanager import Dcmanager
from .patches import Publisher
from .waiting import wait_for

QUICK = {"interval": "300ms", "retry_max": "300ms"}
USM = ("identity", "platform", "faultmanagement", "nfv", "usm")
ROOT_CA_ALARM = {"alarm_id": "500.200", "severity": "major", "mgmt_affecting": "False",
                 "entity_instance_id": "system.certificate.kubernetes-root-ca"}


class DistributedCloud:
    """With `dcmanager`, the controller serves that API too, and the member is its client."""

    def __init__(self, lab, dcmanager=False):
        self.lab = lab
        self.root = Certificate("DC root")
        self.issuer = Certificate("subcloud CA", self.root)
        self.chain = lab.folder / "chain.pem"
        self.write_chain()
        (lab.folder / "dc-root.pem").write_text(self.root.pem)
        self.cloud = Cloud(self.chain)
        self.publisher = Publisher(lab)
        flags = "--patch-key", self.publisher.public
        self.dcmanager = Dcmanager(lab, *flags) if dcmanager else None
        self.controller = self.dcmanager.controller if dcmanager else lab.controller(*flags)
        self.set_password(PASSWORD)

    def write_chain(self, days=180):
        leaf = self.issuer.leaf("admin endpoint", days=days)
        self.chain.write_text(leaf.pem + self.issuer.pem + leaf.key_pem)

    def set_password(self, password):
        self.controller.cli("secret", "set", "stx",
                            stdin=json.dumps({"username": USER, "password": password}))

    def declare(self, *subclouds, checks=None, period="300ms", **keys):
        self.controller.apply(json.dumps({
            "groups": {"default": {"heartbeat": {"period": period}}}, "checks": checks or {},
            "subclouds": {each.name: each.spec(**{"ca": "dc-root.pem", **keys})
                          for each in subclouds}}))

    def add(self, name="edge", checks=None, management="managed", **attributes):
        """Start a subcloud with these attributes, and wait until it is online."""
        subcloud = self.cloud.add(name, **attributes)
        self.declare(subcloud, checks=checks, management=management)
        self.wait_availability(name, "online")
        return subcloud

    def wait_availability(self, name, availability):
        wait_for(lambda: self.controller.subcloud(name)["availability"] == availability,
                 f"{name} to be {availability}")

    def wait_why(self, name, text):
        def said():
            assert text in self.controller.cli("why", name).stdout
            return True
        wait_for(said, f"`why` to say {text!r}")

    def wait_reason(self, name, check, status, text):
        self.controller.wait_reason(name, check, status, text)

    def release_patch(self, patch_id, version="22.12", requires=None):
        """Upload and apply an OSTree patch, and return its bytes."""
        needs = f"<requires><req_patch_id>{requires}</req_patch_id></requires>" if requires else ""
        made = self.publisher.by_hand(
            f"<patch><id>{patch_id}</id><sw_version>{version}</sw_version><status>REL</status>"
            f"{needs}<contents><ostree><number_of_commits>1</number_of_commits></ostree></contents>"
            "</patch>")
        path = made.rename(made.with_name(f"{patch_id}.patch"))
        self.controller.cli("patch", "upload", path)
        self.controller.cli("patch", "apply", patch_id)
        return path.read_bytes()
