"""The patch catalogue: what it takes and refuses, and the states that it shows."""
import gzip
import hashlib
import os
import re
import signal
import socket
import tarfile

import pytest

from harness import wait_for
from harness.patches import MEMBERS, PADDINGS, Publisher, checksum_of, run, tar_of

XML = "<patch><id>made</id><sw_version>22.12</sw_version><status>REL</status></patch>"
SWARM_SIZE = 200


@pytest.fixture
def controller(lab, publisher):
    return lab.controller("--patch-key", publisher.public)


def stored(controller):
    return sorted(path.name for path in (controller.data / "files").iterdir())


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def states(controller, *args, key="patchstate"):
    return {each["id"]: each[key] for each in controller.cli_json("patch", "query", *args)}


def wait_states(controller, **expected):
    def reached():
        assert states(controller) == expected
        return True
    wait_for(reached)


def refusal(controller, *args):
    """What `muster patch ARGS` says, which must fail and leave everything as it was."""
    def everything():
        return stored(controller), states(controller, key="repostate")
    before = everything()
    said = controller.cli("patch", *args, status=1).stderr
    assert everything() == before
    return said


def begin_upload(controller, length):
    """A connection on which the head of an upload has been sent."""
    connection = socket.create_connection(("127.0.0.1", controller.api_port), timeout=90)
    connection.sendall(f"POST /api/v1/patches HTTP/1.1\r\nHost: localhost\r\n"
                       f"Authorization: Bearer {controller.token}\r\n"
                       f"Content-Length: {length}\r\n\r\n".encode())
    return connection


def rollout(controller, *args):
    controller.cli("rollout", "start", "patching", "--max-parallel", "50", "--wait", *args)


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("members", [MEMBERS, MEMBERS[::-1], [f"./{name}" for name in MEMBERS]],
                         ids=["usual", "reversed", "dotted"])
def test_a_patch_made_with_tar_and_openssl_is_accepted(controller, publisher, padding, members):
    patch = publisher.by_hand(XML, padding=padding, members=members)
    assert controller.cli("patch", "upload", patch).stdout == "made is now available\n"
    assert controller.cli_json("patch", "show", "made").items() >= {
        "repostate": "Available", "sw_version": "22.12", "reboot_required": True,
        "payload": "muster", "sha256": sha256(patch), "size": patch.stat().st_size}.items()
    assert stored(controller) == [sha256(patch)]


def test_openssl_verifies_a_patch_that_muster_built(lab, publisher):
    run("tar", "-xzf", publisher.build("built"), cwd=lab.folder)
    signed = [(lab.folder / name).read_bytes() for name in MEMBERS[:2]]
    assert run("openssl", "dgst", "-sha256", "-verify", publisher.public, *PADDINGS["pss"],
               "-signature", lab.folder / "signature.v2",
               input=b"".join(signed)) == b"Verified OK\n"
    assert (lab.folder / "signature").read_text() == checksum_of(signed)


def test_keys_and_certificates_come_from_the_configuration_file(lab, publisher):
    second = Publisher(lab)
    run("openssl", "req", "-x509", "-key", second.key, "-subj", "/CN=patches",
        "-out", lab.folder / "second.crt")
    (lab.folder / "musterd.yaml").write_text(f"patch-key: [{publisher.public}, second.crt]")
    controller = lab.controller("--config", lab.folder / "musterd.yaml")
    controller.cli("patch", "upload", publisher.build("a"), second.build("b"))
    assert list(states(controller)) == ["a", "b"]


def test_a_private_key_is_not_taken_for_a_public_one(lab, publisher):
    controller = lab.controller("--patch-key", publisher.key, start=False).start(wait=False)
    assert controller.wait() == 1
    assert "holds no public key or certificate" in controller.log


def test_with_no_key_an_upload_is_refused_before_its_body(lab, publisher):
    controller = lab.controller()
    said = refusal(controller, "upload", publisher.build("a"))
    assert "openssl genrsa" in said and "--patch-key" in said
    with begin_upload(controller, 1 << 30) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 409")


def swap_payload(folder):
    (folder / "software.tar").write_bytes(tar_of(("files/other", b"x")))


def swap_payload_and_checksum(folder):
    swap_payload(folder)
    (folder / "signature").write_text(
        checksum_of((folder / name).read_bytes() for name in MEMBERS[:2]))


def rewritten(patch, change):
    patch.write_bytes(change(patch.read_bytes()))
    return patch


def bomb(_):
    header = tarfile.TarInfo("software.tar")
    header.size = 1 << 30
    return gzip.compress(header.tobuf()) + gzip.compress(bytes(1 << 20)) * 1025


def with_payload(*entries):
    return lambda by: by.by_hand(XML, tar_of(*entries))


BAD_FILES = {
    "data after the payload": (lambda by: by.by_hand(XML, tar_of(("files/a", b"x")) + b"#!/bin/sh"),
                               "software.tar has data after its end"),
    "untrusted key": (lambda by: Publisher(by.lab).build("a"), "bad signature: no trusted key"),
    "altered": (lambda by: by.by_hand(XML, tamper=swap_payload), "bad signature: the checksum"),
    "altered with care": (lambda by: by.by_hand(XML, tamper=swap_payload_and_checksum),
                          "bad signature: no trusted key"),
    "no signature": (lambda by: by.by_hand(XML, members=MEMBERS[:3]), "signature.v2 is missing"),
    "no checksum": (lambda by: by.by_hand(XML, members=[*MEMBERS[:2], MEMBERS[3]]),
                    "signature is missing"),
    "no payload": (lambda by: by.by_hand(XML, members=[MEMBERS[0], *MEMBERS[2:]]),
                   "has no software.tar"),
    "truncated": (lambda by: rewritten(by.build("a"), lambda data: data[:len(data) // 2]),
                  "truncated"),
    "no trailer": (lambda by: rewritten(by.build("a"), lambda data: data[:-12]), "truncated"),
    "empty": (lambda by: rewritten(by.build("a"), lambda data: b""), "not a patch"),
    "not gzipped": (lambda by: rewritten(by.build("a"), gzip.decompress), "not a patch"),
    "bomb": (lambda by: rewritten(by.build("a"), bomb), "decompression bomb"),
    "huge metadata": (lambda by: by.by_hand(XML + " " * (2 << 20)), "metadata.tar is too large"),
    "parent path": (with_payload(("files/../../x", b"")), "files/../../x leaves the root"),
    "absolute path": (with_payload(("/etc/x", b"")), "/etc/x leaves the root"),
    "absolute link": (with_payload(("files/x", "/etc")), "link files/x leaves the root"),
    "parent link": (with_payload(("files/x", "../..")), "link files/x leaves the root"),
    "through a link": (with_payload(("files/x", "y"), ("files/x/z", b"")), "goes through a link"),
    "entity": (lambda by: by.by_hand('<!DOCTYPE p [<!ENTITY e "a">]><p><id>&e;</id></p>'),
               "XML entity"),
    "bad id": (lambda by: by.by_hand("<patch><id>../a</id></patch>"), "../a"),
    "requires itself": (lambda by: by.by_hand(
        "<p><id>a</id><requires><req_patch_id>a</req_patch_id></requires></p>"), "circular"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_by_name_and_leaves_nothing(controller, publisher, name):
    make, cause = BAD_FILES[name]
    assert cause in refusal(controller, "upload", make(publisher))


def test_an_oversized_file_is_refused(controller, lab):
    with (lab.folder / "huge.patch").open("wb") as sparse:
        sparse.truncate(5 << 30)
    assert "longer than" in refusal(controller, "upload", "huge.patch")


def test_a_known_id_takes_only_the_same_content(controller, publisher):
    first = publisher.build("a")
    controller.cli("patch", "upload", first)
    assert "already known, with other content" in refusal(
        controller, "upload", publisher.build("a", {"/etc/a": "other"}))
    assert "already uploaded" in controller.cli("patch", "upload", publisher.build("a")).stdout
    assert stored(controller) == [sha256(first)]

    (controller.data / "files" / sha256(first)).unlink()
    controller.cli("patch", "upload", first)
    assert stored(controller) == [sha256(first)]


def test_requirements_must_be_there_and_make_no_circle(controller, publisher):
    controller.cli("patch", "upload", publisher.build("a", requires=["b"]), publisher.build("c"))
    assert "a requires b, which is missing" in refusal(controller, "apply", "c", "a")
    assert "a requires b, which is missing" in refusal(controller, "apply", "--all")
    assert "circular" in refusal(controller, "upload", publisher.build("b", requires=["a"]))

    controller.cli("patch", "upload", publisher.build("b"))
    assert "apply that first" in refusal(controller, "apply", "a")
    assert controller.cli_json("patch", "apply", "--all")["patches"] == ["a", "c", "b"]
    assert "b is required by a" in refusal(controller, "remove", "b")


def test_one_refused_file_does_not_hide_the_others(controller, publisher, lab):
    result = controller.cli("patch", "upload", "absent.patch", lab.folder, publisher.build("a"),
                            "-o", "json", status=1)
    assert result.json["patches"] == ["a"]
    assert result.json["refused"] == ["absent.patch", str(lab.folder)]
    assert "absent.patch was not uploaded" in result.stderr
    shown = controller.cli("patch", "show", "b", "a", status=1)
    assert shown.stdout.startswith("a:\n") and 'no patch "b"' in shown.stderr


def test_abandoned_uploads_are_bounded_and_leave_nothing(controller, publisher):
    patch = publisher.build("a")
    connections = [begin_upload(controller, 8 << 20) for _ in range(4)]
    for connection in connections:
        connection.sendall(bytes(1 << 20))
    wait_for(lambda: len(stored(controller)) == 4)
    assert "being uploaded already" in refusal(controller, "upload", patch)
    for connection in connections:
        connection.close()
    wait_for(lambda: not stored(controller))
    controller.cli("patch", "upload", patch)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_a_restart_during_an_upload_leaves_nothing(controller, ending):
    with begin_upload(controller, 8 << 20) as connection:
        connection.sendall(bytes(1 << 20))
        wait_for(lambda: stored(controller))
        getattr(controller, ending)()
    assert not stored(controller.start())


def test_the_catalogue_keeps_its_files_through_a_crash_until_delete(controller, publisher):
    patches = [publisher.build(name) for name in "ab"]
    controller.cli("subcloud", "add", "berlin")
    controller.cli("patch", "upload", *patches)
    controller.cli("patch", "apply", "a", "--select", "subcloud=berlin")
    before = controller.cli_json("patch", "query")
    controller.kill()

    (controller.data / "files" / ("0" * 64)).touch()
    for name in stored(controller):
        os.utime(controller.data / "files" / name, (0, 0))
    controller.start()
    wait_for(lambda: stored(controller) == sorted(map(sha256, patches)))
    assert controller.cli_json("patch", "query") == before

    controller.cli("patch", "delete", "b")
    wait_for(lambda: stored(controller) == [sha256(patches[0])])


def test_the_region_of_sw_patch_is_accepted_anywhere(controller, publisher):
    region = ["--os-region-name", "SystemController"]
    controller.cli("patch", *region, "upload", publisher.build("a", sw_version="22.12"))
    controller.cli(*region, "patch", "apply", "a")
    assert controller.cli("patch", "query", *region).stdout == (
        "Patch ID  RR  Release  Repo State  Patch State\n"
        "========  ==  =======  ==========  ===========\n"
        "a         N    22.12    Applied        n/a\n")
    assert "RegionOne" in refusal(controller, "--os-region-name", "RegionOne", "remove", "a")
    controller.cli(*region, "status", status=2)


def test_query_filters_and_pages(controller, publisher):
    controller.cli("patch", "upload", publisher.build("c", sw_version="1"),
                   publisher.build("a", sw_version="2"), publisher.build("b", sw_version="2"))
    controller.cli("patch", "apply", "--all", "--release", "2")
    assert [each["id"] for each in controller.items("/patches", limit=1)] == ["a", "b", "c"]
    assert list(states(controller, "applied")) == ["a", "b"]
    assert list(states(controller, "--release", "1")) == ["c"]
    assert "applied" in controller.cli("patch", "query", "aplied", status=2).stderr
    assert "matches no subcloud" in refusal(controller, "apply", "a", "--select", "nobody")


def test_each_change_is_an_event_with_its_user(controller, publisher):
    alice = {"MUSTER_TOKEN": controller.cli("user", "create", "alice", "--role",
                                            "admin").stdout.strip()}
    for command in (["upload", publisher.build("a"), publisher.build("b")], ["apply", "a", "b"],
                    ["apply", "a"], ["remove", "b"], ["delete", "b"],
                    ["commit", "a", "--dry-run"], ["commit", "--all"]):
        controller.cli("patch", *command, env=alice)
    assert [(event["type"], event["message"])
            for event in controller.items("/events", user="alice")] == [
        ("patch-uploaded", "uploaded the patch a"), ("patch-uploaded", "uploaded the patch b"),
        ("patch-applied", "applied the patches a, b"), ("patch-removed", "removed the patch b"),
        ("patch-deleted", "deleted the patch b"), ("patch-committed", "committed the patch a")]


def test_states_follow_the_hosts(controller, publisher):
    controller.swarm(2)
    controller.cli("patch", "upload", publisher.build("a"))
    controller.cli("wait", "--for", "in-sync")
    assert states(controller) == {"a": "Available"}

    said = controller.cli("patch", "apply", "a").stdout
    assert "2 subclouds are now out of sync" in said and "muster rollout start patching" in said
    rollout(controller, "--select", "subcloud=sim-1")
    assert states(controller) == {"a": "Partial-Apply"}
    assert [(host["subcloud"], host["patch_current"])
            for host in controller.items("/patches/-/hosts", limit=1)] == [
        ("sim-1", True), ("sim-2", False)]
    assert re.search(r"^sim-2/\S+ +\S+ +No +No +- +idle$",
                     controller.cli("patch", "query-hosts").stdout, re.MULTILINE)
    assert "not yet on every host" in refusal(controller, "commit", "a")
    assert "is applied" in refusal(controller, "delete", "a")

    controller.cli("patch", "remove", "a")
    assert states(controller) == {"a": "Partial-Remove"}
    assert "roll out its removal" in refusal(controller, "delete", "a")
    rollout(controller)
    wait_states(controller, a="Available")

    controller.cli("patch", "apply", "a")
    rollout(controller)
    assert "Dry run" in controller.cli("patch", "commit", "a", "--dry-run").stdout
    assert states(controller) == {"a": "Applied"}
    controller.cli("patch", "commit", "a")
    assert states(controller) == {"a": "Committed"}
    assert "is committed" in refusal(controller, "remove", "a")


def test_a_silent_host_lags_only_if_it_has_joined_and_is_audited(controller, publisher):
    controller.swarm(1)
    away = controller.swarm(1, prefix="away")
    assert controller.api("POST", "/subclouds/planned/hosts", {"hosts": {"h": {}}}).ok
    controller.cli("patch", "upload", publisher.build("a"), publisher.build("b"))
    controller.cli("patch", "apply", "a")
    rollout(controller, "--select", "subcloud!=planned")
    away.stop()
    wait_for(lambda: controller.subcloud("away-1")["availability"] == "offline")

    controller.cli("patch", "apply", "b", "--select", "subcloud=sim-1")
    rollout(controller, "--select", "subcloud=sim-1")
    assert states(controller) == {"a": "Applied", "b": "Partial-Apply"}
    controller.cli("subcloud", "unmanage", "away-1")
    assert states(controller) == {"a": "Applied", "b": "Applied"}


def test_a_patch_is_not_deleted_while_it_may_be_on_its_way(controller, publisher):
    controller.apply("checks: {patching: {kind: patch, fix: [sleep, '300']}}")
    controller.swarm(1)
    controller.cli("patch", "upload", publisher.build("a"), publisher.build("unused"))
    controller.cli("patch", "apply", "a")
    started = controller.cli_json("rollout", "start", "patching")
    wait_for(lambda: controller.items(f"/rollouts/{started['id']}/steps", state="running"))
    assert controller.cli_json("patch", "query-hosts")[0]["state"] == "installing"
    controller.cli("patch", "remove", "a")
    wait_states(controller, a="Available", unused="Available")
    assert "patching hosts just now" in refusal(controller, "delete", "a")
    controller.cli("patch", "delete", "unused")


@pytest.mark.heavy
def test_every_subcloud_is_out_of_sync_when_apply_returns(controller, publisher):
    def patching():
        return controller.status()["checks"]["patching"]

    def audits_pending():
        return int(re.search(r"^muster_audits_pending (\d+)",
                             controller.api("GET", "/metrics").text, re.MULTILINE)[1])

    controller.apply("""
        groups: {default: {heartbeat: {period: 1m}}}
        checks: {patching: {kind: patch, interval: 1h, timeout: 10m}}""")
    swarm = controller.swarm(SWARM_SIZE)
    controller.cli("patch", "upload", publisher.build("a"))
    wait_for(lambda: patching()["in-sync"] == SWARM_SIZE)
    behind = {"in-sync": 0, "unknown": 0, "out-of-sync": SWARM_SIZE}

    swarm.send(signal.SIGSTOP)  # Audits from before the change are answered after it.
    try:
        controller.cli("audit", "patching")
        wait_for(lambda: audits_pending() >= SWARM_SIZE)
        assert controller.cli_json("patch", "apply", "a")["subclouds"] == behind
        assert patching() == behind
    finally:
        swarm.send(signal.SIGCONT)
    seen = []
    wait_for(lambda: seen.append(patching()) or audits_pending() == 0)
    assert all(counts == behind for counts in [*seen, patching()])

    rollout(controller)
    assert patching()["in-sync"] == SWARM_SIZE
    assert states(controller) == {"a": "Applied"}
