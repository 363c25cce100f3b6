"""What a host already has when Muster comes to it: ACLs, foreign certificates, damaged records."""
import errno
import os
import stat
import struct

import pytest

from harness.certificates import Certificate
from harness.patches import Publisher

ACL = "system.posix_acl_access"
# From <linux/posix_acl.h>.
OWNER, USER, GROUP, MASK, OTHER, NO_ID = 0x01, 0x02, 0x04, 0x10, 0x20, 0xffffffff


def acl(mask, other):
    """One that lets a named user read and write, as far as the mask allows."""
    entries = [(OWNER, 6, NO_ID), (USER, 6, os.getuid()), (GROUP, 4, NO_ID), (MASK, mask, NO_ID),
               (OTHER, other, NO_ID)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)


@pytest.mark.parametrize("mode, bits, expected", [("", 0o664, acl(6, 4)),
                                                  ("mode: '0640'", 0o640, acl(4, 0))],
                         ids=["its mode", "a new mode"])
def test_a_fixed_file_keeps_its_acl(controller, mode, bits, expected):
    path = controller.agent("berlin", files={"/conf": "old"}).path("/conf")
    try:
        os.setxattr(path, ACL, acl(6, 4))
    except OSError as error:
        assert error.errno == errno.ENOTSUP
        pytest.skip("this file system has no ACLs")
    controller.apply(f"checks: {{conf: {{kind: file, path: /conf, content: new, {mode}}}}}")
    controller.cli("rollout", "start", "conf", "--wait")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", bits)
    assert os.getxattr(path, ACL) == expected


def test_a_certificate_from_another_ca_is_not_in_sync(controller):
    foreign = Certificate("Stranger").leaf(names=["app.test"])
    controller.agent("berlin", "host-1", "--read-only",
                     files={"/cert.pem": foreign.pem, "/key.pem": foreign.key_pem})
    controller.apply("checks: {cert: {kind: certificate, cert_file: /cert.pem, key_file: /key.pem, "
                     "names: [app.test]}}")
    controller.wait_reason("berlin", "cert", "out-of-sync", "is not from Muster's service CA")


def test_a_damaged_record_of_patches_is_named_and_not_taken_for_none(lab):
    publisher = Publisher(lab)
    controller = lab.controller("--patch-key", publisher.public)
    agent = controller.agent("berlin")
    controller.cli("patch", "upload", publisher.build("FIRST"))
    controller.cli("patch", "apply", "FIRST")
    controller.cli("rollout", "start", "patching", "--wait")

    [record] = [path for path in agent.root.rglob("*.json") if "FIRST" in path.read_text()]
    whole = record.read_text()
    record.write_text(whole[:len(whole) // 2])
    controller.cli("audit", "patching", "--wait")
    controller.wait_reason("berlin", "patching", "unknown", f"{record.name} is damaged")
    record.write_text(whole)
    controller.cli("audit", "patching", "--wait")
    controller.wait_check("berlin", "patching", "in-sync")
