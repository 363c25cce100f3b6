"""A controller and the fake StarlingX subclouds that it is told about."""
import json

import pytest
from fake_starlingx import BASE_COMMIT, ERAS, PASSWORD, USER, Cloud, commit_of

from .certificates import Certificate
from .dcmanager import Dcmanager
from .patches import Publisher
from .waiting import wait_for

QUICK = {"interval": "300ms", "retry_max": "300ms"}
USM = ("identity", "platform", "faultmanagement", "nfv", "usm")
USM_ERAS = [name for name, era in ERAS.items() if era.usm]
ROOT_CA_ALARM = {"alarm_id": "500.200", "severity": "major", "mgmt_affecting": "False",
                 "entity_instance_id": "system.certificate.kubernetes-root-ca"}
with_sw_patch = pytest.mark.eras(*(name for name, era in ERAS.items() if not era.usm))
with_usm = pytest.mark.eras(*USM_ERAS)


class DistributedCloud:
    """With `dcmanager`, the controller serves that API too, and the member is its client."""

    def __init__(self, lab, dcmanager=False, era=ERAS["22.12"], controller=None):
        self.lab, self.era = lab, era
        self.root = Certificate("DC root")
        self.issuer = Certificate("subcloud CA", self.root)
        self.chain = lab.folder / "chain.pem"
        self.write_chain()
        (lab.folder / "dc-root.pem").write_text(self.root.pem)
        self.cloud = Cloud(self.chain, era)
        self.publisher = Publisher(lab)
        flags = "--patch-key", self.publisher.public
        self.dcmanager = Dcmanager(lab, *flags) if dcmanager else None
        self.controller = (self.dcmanager.controller if dcmanager
                           else controller or lab.controller(*flags))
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

    def patch_id(self, number):
        """As the era names its patches."""
        return f"stx-{self.era.version}.{number}" if self.era.usm else f"P{number}"

    def make_patch(self, patch_id, version=None, requires=None, **elements):
        """A file in the shape that the era takes, or that an era with this `version` does.

        USM's has its version in its id, and requires the base release unless it requires a patch.
        sw-patch's is built on the commit of the patch that it requires, or on the first one.
        """
        version = version or (patch_id.rpartition("-")[2] if self.era.usm else self.era.version)
        if version.count(".") == 2:
            is_product = version.startswith(ERAS["master"].version)
            make = self.publisher.product if is_product else self.publisher.usm
            base = f"stx-{version.rpartition('.')[0]}.0"
            return make(patch_id, version, [requires or base], **elements)
        commits = {"base": commit_of(requires) if requires else BASE_COMMIT,
                   "commit1": commit_of(patch_id)}
        ostree = {"number_of_commits": "1",
                  **{key: {"commit": each, "checksum": each} for key, each in commits.items()}}
        return self.publisher.ostree(patch_id, version, [requires] if requires else [],
                                     contents={"ostree": ostree}, **elements)

    def release_patch(self, patch_id, version=None, requires=None, **elements):
        """Make a patch, upload and apply it, and return its bytes."""
        path = self.make_patch(patch_id, version, requires, **elements)
        self.controller.cli("patch", "upload", path)
        self.controller.cli("patch", "apply", patch_id)
        return path.read_bytes()
