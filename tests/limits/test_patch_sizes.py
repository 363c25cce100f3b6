"""The limits on patches, and on their audit."""
import gzip
import os
import shutil
import tarfile
import time

import pytest

from harness import program, wait_for
from harness.patches import MEMBERS, run, tar_of
from sites import edge
from trials import KIB, MIB, row

PATCHES = "Patches"


@pytest.fixture
def controller(lab, publisher):
    return lab.controller("--patch-key", publisher.public)


def xml(size, inner=""):
    return f"<patch><id>p{size}</id><sw_version>22.12</sw_version>{inner}</patch>"


def members(publisher, count):
    extra = [f"script-{number}" for number in range(count - len(MEMBERS))]
    return publisher.by_hand(xml(count), members=[*MEMBERS, *extra],
                             tamper=lambda folder: [(folder / name).touch() for name in extra])


def unpacked(packed_size):
    """Makes a patch of about this size, which unpacks to about the size that is tried."""
    def make(publisher, size):
        patch = publisher.by_hand(xml(size))
        header = tarfile.TarInfo("ballast")
        header.size = size
        zeros, packed_zeros = size // MIB - packed_size // MIB, gzip.compress(bytes(MIB))
        noise = os.urandom(max(packed_size - zeros * len(packed_zeros), 0))
        patch.write_bytes(gzip.compress(header.tobuf() + noise.ljust(size - zeros * MIB, b"\0"))
                          + packed_zeros * zeros + patch.read_bytes())
        return patch
    return make


def metadata_tar(publisher, size):
    def pad(folder):
        os.truncate(folder / "metadata.tar", size)
        publisher.sign(folder)
    return publisher.by_hand(xml(size), tamper=pad)


def entries(publisher, count):
    """tarfile would take too long. The digits of each name add up alike, as its checksum needs."""
    header = tar_of(("files/" + "0" * 6 + "9" * 6, b""))[:512]
    return publisher.by_hand(xml(count), b"".join(
        b"files/%06d%06d%s" % (number, 999_999 - number, header[18:]) for number in range(count))
        + bytes(1024))


@pytest.mark.parametrize("make, sizes, words", [
    row(PATCHES, "A `.patch` file", members, edge(512), "more than 512 members"),
    row(PATCHES, "Its size when unpacked", unpacked(0), (255 * MIB, 256 * MIB),
        "decompression bomb", id="unpacked"),
    row(PATCHES, "Its size when unpacked", unpacked(2 * MIB), (399 * MIB, 401 * MIB),
        "decompression bomb", id="ratio"),
    row(PATCHES, "`metadata.tar`", metadata_tar, edge(MIB), "1,048,576 bytes", id="metadata"),
    row(PATCHES, "`metadata.tar`",
        lambda by, n: by.by_hand(xml(n, "<a>" * (n - 1) + "</a>" * (n - 1))), edge(16),
        "16 levels", id="levels"),
    row(PATCHES, "`metadata.tar`",
        lambda by, n: by.ostree(f"p{n}", requires=[f"r{number}" for number in range(n)]),
        edge(256), "256 requirements", id="requirements"),
    row(PATCHES, "`metadata.tar`",
        lambda by, n: by.usm(f"stx-24.09.{n}", f"24.09.{n}",
                             debs=[f"p{number}_1_all.deb" for number in range(n)]),
        edge(4096), "4,096 packages", id="packages"),
    row(PATCHES, "Entries in `software.tar`", entries, edge(200_000), "more than 200,000")])
def test_a_patch(controller, publisher, make, sizes, words):
    under, over = sizes
    controller.cli("patch", "upload", make(publisher, under))
    assert words in controller.cli("patch", "upload", make(publisher, over), status=1).stderr
    assert len(controller.items("/patches")) == 1


@pytest.mark.limit(PATCHES, "A text in the metadata")
def test_a_long_text_is_cut_short(controller, publisher):
    for size in edge(8 * KIB):
        controller.cli("patch", "upload",
                       publisher.by_hand(xml(size, f"<description>{'x' * size}</description>")))
        description = controller.cli_json("patch", "show", f"p{size}")["description"]
        assert len(description) <= 8 * KIB and (description == "x" * size) == (size == 8 * KIB)


@pytest.mark.limit(PATCHES, "Patch ids in one request")
def test_the_ids_of_one_request(controller, publisher):
    ids = [f"p{number}" for number in range(257)]
    controller.cli("patch", "upload", *(publisher.build(each) for each in ids))
    assert "256" in controller.cli("patch", "apply", *ids, status=1).stderr
    controller.cli("patch", "apply", "--all")
    controller.cli("patch", "remove", *ids[:256])


@pytest.mark.limit(PATCHES, "`--patch-key` flags")
def test_the_keys_that_may_sign(lab, publisher):
    others = []
    for number in range(16):
        others += ["--patch-key", lab.folder / f"{number}.pub"]
        others[-1].write_bytes(run("openssl", "pkey", "-pubout", input=run("openssl", "genrsa")))
    controller = lab.controller(*others[2:], "--patch-key", publisher.public)
    controller.cli("patch", "upload", publisher.build("a"))
    refused = lab.controller(*others, "--patch-key", publisher.public, start=False)
    assert refused.start(wait=False).wait() != 0 and "at most 16 keys" in refused.log


def install(controller, publisher, count):
    agent = controller.agent("site")
    files = {f"/opt/{number:03}": "patched" for number in range(count)}
    controller.cli("patch", "upload", publisher.build("a", files))
    controller.cli("patch", "apply", "a")
    controller.cli("rollout", "start", "patching", "--wait")
    return agent


@pytest.mark.limit(PATCHES, "Patched files that an agent watches")
def test_the_patched_files_that_are_watched(controller, publisher):
    agent = install(controller, publisher, 250)
    controller.apply("checks: {patching: {kind: patch, interval: 1h, retry_max: 1h},"
                     "         later: {kind: file, path: /later, absent: true}}")
    controller.cli("audit", "--wait")
    agent.path("/opt/249").write_text("changed")
    agent.write("/later", "")
    controller.wait_check("site", "later", "out-of-sync")
    assert controller.check("site", "patching")["status"] == "in-sync"
    agent.path("/opt/225").write_text("changed")
    controller.wait_check("site", "patching", "out-of-sync")


@pytest.mark.limit(PATCHES, "Time for hashing files")
def test_an_audit_of_patches_goes_on_where_the_last_ran_out_of_time(controller, publisher):
    """In its last second an audit begins only one hash. It remembers none of a fresh file."""
    agent = install(controller, publisher, 3)
    agent.stop()
    for path in agent.path("/opt").iterdir():
        path.touch()
    touched = time.time()
    wait_for(lambda: time.time() > touched + 3)
    controller.apply("checks: {patching: {kind: patch, timeout: 1s, retry_max: 2s}}")
    agent.start()
    controller.wait_reason("site", "patching", "unknown", "out of time")
    controller.wait_check("site", "patching", "in-sync")


@pytest.mark.limit(PATCHES, "The agent's tries at putting")
@pytest.mark.parametrize("deaths", [2, 3])
def test_the_tries_at_putting_files_back(lab, controller, publisher, deaths):
    """The agent's worker dies in the install, and in its first tries at mending that."""
    tries, worker = lab.folder / "tries", lab.folder / "muster-worker"
    worker.write_text(f"""#!/bin/sh
        case $1 in
        --fix) exit 1 ;;
        --settle) echo >>{tries}; test $(wc -l <{tries}) -gt {deaths} || exit 1 ;;
        esac
        exec {program("muster-worker")} "$@"
        """)
    worker.chmod(0o755)
    lab.substitutes["muster-agent"] = shutil.copy(program("muster-agent"), lab.folder)
    controller.agent("site")
    controller.cli("patch", "upload", publisher.build("a"))
    controller.cli("patch", "apply", "a")
    controller.cli("rollout", "start", "patching", "--wait", status=1)
    assert len(tries.read_text()) == 3
