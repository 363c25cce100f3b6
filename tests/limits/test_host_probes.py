"""The limits on what an agent's probes look at, and on what they report."""
import json
import os
import shutil
import time

import pytest

from harness import is_alive, wait_for
from harness.network import stay_silent
from harness.packages import AptHost
from harness.wire import MESSAGE, greet
from sites import IN_SYNC, RARELY, Site, edge, lay_out, padded, sha256, sparse
from trials import KIB, MIB, row

FILES, USERS = "Files and packages", "Users and kernel settings"
COMMANDS, ANY = "Commands and services", "Any check on an agent"
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMu8q7yxkBMTGIoIVGLLcdMWzhv0QBH4IYEOdvxMbLs2"
SYSCTL = {"kind": "sysctl", "name": "net.x", "value": "1"}
PURGED = {"kind": "directory", "path": "/d", "source": "d", "purge": True}
KEYS_FILE = "/home/ops/.ssh/authorized_keys"
UID = os.getuid() or 501
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="gives files to other users")


@pytest.fixture
def site(controller):
    return Site.with_agent(controller)


def shell(script):
    return {"kind": "command", "run": ["sh", "-c", script]}


def strays(listing):
    def make(site, size):
        lay_out(site.folder / "d", ["kept"])
        lay_out(site.agent.path(f"/d{size}"), ["kept", *listing(size)])
        return {**PURGED, "path": f"/d{size}"}
    return make


flat_strays = strays(lambda count: map(str, range(count - 1)))
deep_strays = strays(lambda levels: ["s/" * levels + "file"])
# Each of these takes 373 bytes in the facts.
long_strays = strays(lambda size: [f"{number:0250}" for number in range(size // 373)])


def owners(site, pairs):
    names = [str(number) for number in range(pairs)]
    lay_out(site.folder / "d", names)
    folder = lay_out(site.agent.path("/d"), names)
    site.agent.write("/etc/passwd", "till:x:501:0::/:\n")
    os.chown(folder, 501, 0)
    for name in names:
        os.chown(folder / name, 501, int(name))
    return {**PURGED, "owner": "till"}


def links(site, count):
    site.agent.write(f"/{count}/0", "x")
    for number in range(count):
        site.agent.path(f"/{count}/{number + 1}").symlink_to(str(number))
    return {"kind": "file", "path": f"/{count}/{count}", "content": "x"}


def aliases(site, count):
    site.agent.write("/etc/passwd", "".join(
        f"u{number}:x:{os.getuid()}:0::/:\n" for number in range(count + 1)))
    site.agent.write("/x", "")
    return {"kind": "file", "path": "/x", "owner": f"u{count}"}


def copies(site, count):
    site.agent.write("/var/lib/dpkg/status", "".join(
        f"Package: app\nStatus: install ok installed\nArchitecture: a{number}\nVersion: 1\n\n"
        for number in range(count)))
    return {"kind": "package", "name": "app"}


def add_user(site):
    site.agent.write("/etc/passwd", f"ops:x:{UID}:0::/home/ops:/bin/sh\n")
    site.agent.write("/etc/group", "g0:x:0:ops\n")
    site.agent.root.chmod(0o755)
    return {"kind": "user", "name": "ops"}


def groups(site, count):
    check = add_user(site)
    site.agent.write("/etc/group", "".join(f"g{gid}:x:{gid}:ops\n" for gid in range(count)))
    return {**check, "groups": [f"g{count - 1}"]}


def authorized_keys(text):
    def make(site, size):
        path = site.agent.write(KEYS_FILE, text(size), 0o600)
        path.parent.chmod(0o700)
        for each in path, path.parent:
            os.chown(each, UID, -1)
        return {**add_user(site), "ssh_keys": [KEY]}
    return make


many_keys = authorized_keys(lambda count: f"{KEY}\n" * count)
large_keys = authorized_keys(lambda size: padded(KEY, size))


def running_value(site, size):
    site.agent.write("/proc/sys/net/x", padded("1", size))
    site.agent.write("/etc/sysctl.d/0.conf", "net.x = 1\n")
    return SYSCTL


def sysctl_files(site, count):
    lay_out(site.agent.path("/etc/sysctl.d"), [f"{number}.conf" for number in range(count)])
    return running_value(site, 2)


def sysctl_file(site, size):
    site.agent.write("/etc/sysctl.d/1.conf", padded("", size))
    return running_value(site, 2)


def certificate_file(key):
    """The subcloud is only observed, since Muster would renew the certificate unasked."""
    def make(site, size):
        site.entry["management"] = "observed"
        site.agent.write("/cert_file", "")
        site.agent.write("/key_file", "")
        site.agent.write(f"/{key}", padded("", size))
        return {"kind": "certificate", "cert_file": "/cert_file", "key_file": "/key_file",
                "names": ["a.test"]}
    return make


@pytest.mark.parametrize("make, sizes, under, over", [
    row(FILES, "What an audit lists", flat_strays, edge(4000),
        r"^out-of-sync.* 3,996 more$", "^out-of-sync.*more than", id="listed_entries"),
    row(FILES, "What an audit lists", deep_strays, edge(64),
        r"^out-of-sync.* 62 more$", "^out-of-sync.*more than", id="listed_levels"),
    row(FILES, "What an audit lists", long_strays, (760 * KIB, 776 * KIB),
        r"^out-of-sync.* \d,\d+ more$", "^out-of-sync.*more than", id="listed_bytes"),
    row(FILES, "Pairs of a user", owners, edge(64), IN_SYNC, "^out-of-sync.*owner",
        marks=[as_root]),
    row(FILES, "Symbolic links", links, edge(40), IN_SYNC, "^out-of-sync.*broken symbolic link"),
    row(FILES, "Extra names", aliases, edge(16), IN_SYNC, "^out-of-sync.*owner"),
    row(FILES, "Installed copies", copies, edge(256), IN_SYNC, "^unknown.*256"),
    row(USERS, "A host's `authorized_keys`", many_keys, edge(512), IN_SYNC,
        "^out-of-sync.*limit of 512 keys", id="many_keys"),
    row(USERS, "A host's `authorized_keys`", large_keys, edge(2 * MIB), IN_SYNC,
        "^out-of-sync.*2,097,152", id="large_keys"),
    row(USERS, "Groups of one user", groups, edge(1024), IN_SYNC, "^out-of-sync.*g1024"),
    row(USERS, "A running value", running_value, edge(8 * KIB), IN_SYNC, "^unknown.*8,192"),
    row(USERS, "A `sysctl.d` folder", sysctl_files, edge(4096), IN_SYNC, "^unknown.*4,096",
        id="sysctl_files"),
    row(USERS, "A `sysctl.d` folder", sysctl_file, edge(MIB), IN_SYNC, "^unknown.*1,048,576",
        id="sysctl_file"),
    row(COMMANDS, "A command's standard output", lambda _, n: shell(f"yes | head -c {n}"),
        edge(64 * KIB), IN_SYNC, "^unknown.*limit of 65,536 bytes"),
    row(COMMANDS, "A command's standard error",
        lambda _, n: shell(f"printf a%0{n - 1}d 0 >&2; exit 3"), edge(240),
        r": a0{239}\b", r": \.\.\.0{240}\b"),
    *[row("Service certificates", "`cert_file`", certificate_file(key), edge(MIB),
          "^out-of-sync", "^unknown.*1,048,576", id=key) for key in ("cert_file", "key_file")],
])
def test_a_probe(site, make, sizes, under, over):
    site.try_both(make, sizes, under, over)


@pytest.mark.parametrize("make, limit", [
    row(USERS, "A host's `authorized_keys`", many_keys, 512, id="many_keys"),
    row(USERS, "A host's `authorized_keys`", large_keys, 2 * MIB, id="large_keys")])
def test_a_fix_replaces_too_many_keys(site, make, limit):
    site.roll_out(make(site, limit + 1))
    assert site.agent.path(KEYS_FILE).read_text().count(KEY) == 1
    assert site.agent.path(KEYS_FILE).stat().st_size < KIB


@pytest.mark.parametrize("make, limit", [
    row(FILES, "What a fix lists", flat_strays, 20_000, id="entries"),
    row(FILES, "What a fix lists", deep_strays, 64, id="levels")])
@pytest.mark.caps(seconds=240)
def test_a_purge(site, make, limit):
    site.roll_out(make(site, limit))
    assert os.listdir(site.agent.path(f"/d{limit}")) == ["kept"]
    _, step = site.roll_out(make(site, limit + 1), "failed")
    assert "more than 20,000 files, folders and links, or more than 64 levels" in step["detail"]
    assert len(list(site.agent.path(f"/d{limit + 1}").rglob("*"))) >= limit + 1


@pytest.mark.limit(FILES, "Time for hashing a directory's")
def test_hashing_a_directory_stops_at_half_its_timeout(site):
    """No machine hashes 2,000 such files in 2 s. All have the content of the source."""
    size = 16 * MIB
    digest = sha256(bytes(size))
    assert site.controller.api("PUT", f"/files/{digest}", bytes(size)).ok

    def make(site, count):
        for number in range(count):
            sparse(site.agent.path(f"/d{count}/{number}"), size)
        return {**PURGED, "path": f"/d{count}", "timeout": "4s",
                "tree": {"d": {str(number): "file" for number in range(count)}},
                "sources": {f"d/{number}": digest for number in range(count)}}
    site.try_both(make, (2, 2000), IN_SYNC, "^unknown.*hash")


@pytest.mark.limit(FILES, "A file that the agent hashes")
def test_the_largest_file_that_is_hashed(site):
    def make(site, size):
        sparse(site.agent.path(f"/{size}"), size).chmod(0o600)
        return {"kind": "file", "path": f"/{size}", "content": "x", "timeout": "90s"}
    site.try_both(make, edge(4 << 30), "^out-of-sync.*content", "^unknown.*too large")
    assert "expected 0644" in site.judge({**make(site, (4 << 30) + 1), "mode": "0644"})


@pytest.mark.limit(FILES, "Files and folders that the agent watches")
def test_the_watches_of_one_check(site):
    """A file takes two watches: one for its name, and one for its content."""
    for count, warns in (254, False), (256, True):
        names = [f"{number:03}" for number in range(count)]
        for folder in site.folder / "d", site.agent.path("/d"):
            lay_out(folder, names)
        assert site.judge({**PURGED, "purge": False}).startswith("in-sync")
        assert ("cannot watch all" in site.agent.log) == warns
        site.agent.path("/d/253").write_text("changed")
        site.controller.wait_check("site", site.check, "out-of-sync")


@pytest.mark.limit(FILES, "Depth of a path")
def test_the_deepest_path_that_is_watched(site):
    paths = {"over": "/o" * 258, "under": "/u" * 257}
    files = [site.agent.write(path, "x") for path in paths.values()]
    site.controller.apply(json.dumps({"checks": {
        name: {"kind": "file", "path": path, "content": "x", **RARELY}
        for name, path in paths.items()}}))
    site.controller.cli("wait", "--for", "in-sync")
    for file in files:
        file.write_text("changed")
    site.controller.wait_check("site", "under", "out-of-sync")
    assert site.controller.check("site", "over")["status"] == "in-sync"
    site.controller.cli("audit", "over")
    site.controller.wait_check("site", "over", "out-of-sync")


@pytest.mark.limit(FILES, "Packages or programs")
def test_the_updates_that_are_named(site):
    host = AptHost(site.controller, site.agent)

    def make(site, count):
        site.agent.write("/var/lib/dpkg/status", "".join(
            f"Package: p{number}\nStatus: install ok installed\nArchitecture: all\nVersion: 1\n"
            "Maintainer: Tests\nDescription: a test\n\n" for number in range(count)))
        return {"kind": "updates"}
    for number in range(6):
        host.publish(f"p{number}", "2")
    site.try_both(make, edge(5), r"5 updates pending: (p\d, ){4}p\d$",
                  r"6 updates pending: (p\d, ){4}p\d and 1 more")


@pytest.mark.limit(FILES, "A refresh of the package lists")
def test_a_refresh_has_two_thirds_of_the_timeout(site, peer):
    host = AptHost(site.controller, site.agent)
    host.publish("app", "1")
    site.agent.write("/etc/apt/apt.conf.d/direct", 'Acquire::http::Proxy "DIRECT";\n')

    def make(site, delay_s):
        def serve(connection, stopping):
            name = connection.recv(4096).split()[1].decode().rpartition("/")[2]
            body = (host.repository / name).read_bytes() if name == "Packages" else b""
            stopping.wait(delay_s if body else 0)
            connection.sendall(b"HTTP/1.1 %d -\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s"
                               % (200 if body else 404, len(body), body))
        shutil.rmtree(site.agent.path("/var/lib/apt/lists"))
        site.agent.write("/etc/apt/sources.list",
                         f"deb [trusted=yes] http://{peer(serve).address}/ ./\n")
        return {"kind": "updates", "timeout": "12s"}
    site.try_both(make, (5, 9), IN_SYNC, "^unknown.*cannot be refreshed")


@pytest.mark.limit(COMMANDS, "Output from processes")
def test_output_after_a_command_has_ended(site):
    def make(_, delay_ms):
        return {**shell(f"(sleep {delay_ms / 1000}; echo late) & echo $! >pid"), "expect": "late"}
    site.try_both(make, (50, 1000), IN_SYNC, "^out-of-sync")
    wait_for(lambda: not is_alive(int(site.agent.path("pid").read_text())), timeout=0.5)


@pytest.mark.limit(COMMANDS, "Wait for another process")
def test_the_wait_for_a_successor(site):
    """The first process dies after a second, without having become ready."""
    for delay_s, state in (2, "complete"), (4, "failed"):
        launch = (f"echo $$ >pid{delay_s}; sleep 1; "
                  f"(sleep {delay_s}; touch ready{delay_s}; sh -c 'echo $$ >pid{delay_s}; "
                  f"exec tail -f /dev/null --pid={site.agent.pid}') &")
        _, step = site.roll_out({
            "kind": "service", "pid": ["cat", f"pid{delay_s}"],
            "ready": ["test", "-e", f"ready{delay_s}"],
            "restart": ["sh", "-c", 'sh -c "$0" >/dev/null 2>&1 &', launch]}, state)
    assert "started and then died" in step["detail"]


@pytest.mark.limit("Service certificates", "An audit's handshake")
def test_a_handshake_has_half_the_timeout(site, peer):
    check = {"kind": "certificate", "cert_file": "/c", "key_file": "/k", "names": ["a.test"]}
    site.apply(check)
    site.controller.wait_check("site", site.check, "in-sync")
    waits_s = []

    def time_the_wait(connection, stopping):
        began = time.monotonic()
        stay_silent(connection, stopping)
        waits_s.append(time.monotonic() - began)
    assert "unreachable" in site.judge(
        {**check, "address": peer(time_the_wait).address, "timeout": "6s"})
    assert 2.5 < wait_for(lambda: waits_s)[0] < 4


@pytest.mark.limit(ANY, "Checks that one agent runs by itself")
@pytest.mark.parametrize("count, make", [
    (64, lambda n: {"kind": "file", "path": "/x", "absent": True, "interval": f"{n + 1}h"}),
    (16, lambda n: {"kind": "command", "run": ["true", "x" * 65_000], **RARELY}),
], ids=["intervals", "bytes"])
def test_the_probes_that_stand(controller, count, make):
    controller.idle_built_ins()
    controller.agent("site")
    for size in edge(count):
        controller.apply(json.dumps({"checks": {f"c{n}": make(n) for n in range(size)}}))
        controller.cli("wait", "--for", "in-sync")
        assert controller.status()["audits"]["standing"] == count


@pytest.mark.limit(ANY, "Probes that share a worker")
def test_more_probes_than_one_worker_takes(site):
    """A fleet has at most 1,000 checks, so only the bound on bytes can be met."""
    deep = "/" + "/".join(["x" * 200] * 15)
    site.controller.apply(json.dumps({"checks": {
        f"c{n}": {"kind": "file", "path": f"{deep}/{n}", "absent": True} for n in range(200)}}))
    site.controller.cli("wait", "--for", "in-sync")


@pytest.mark.limit(ANY, "Workers that run probes")
def test_the_probes_that_run_at_once(site, peer):
    server, started = peer(stay_silent), site.agent.path("started")
    hang = ["sh", "-c", "echo >>started; exec sleep 600"]
    started.touch()

    def add(count, timeout="10m", **check):
        site.controller.apply(json.dumps({"checks": {
            f"{check['kind']}-{timeout}-{number}": {**check, **RARELY, "timeout": timeout}
            for number in range(count)}}))
        return f"{check['kind']}-{timeout}-0"

    add(96, kind="command", run=hang)
    wait_for(lambda: started.stat().st_size == 96)
    site.controller.wait_reason("site", add(1, "2s", kind="command", run=["true"]), "unknown",
                                "too many others are running")
    add(96, kind="service", pid=hang, restart=["true"])
    add(95, kind="http", url=f"http://{server.address}/")
    wait_for(lambda: started.stat().st_size + server.accepted == 287)
    site.controller.wait_check("site", add(1, kind="file", path="/x", absent=True), "in-sync")
    add(1, "11m", kind="http", url=f"http://{server.address}/")
    wait_for(lambda: server.accepted == 96)
    site.controller.wait_reason("site", add(1, "2s", kind="package", name="app"), "unknown",
                                "too many others are running")


@pytest.fixture
def report(controller):
    """Plays an agent. report(ballast) answers the probe of one more check, with that JSON text in
    its facts, and returns the verdict. The rest of the facts has 29 bytes and 3 values."""
    controller.idle_built_ins()
    controller.apply("groups: {default: {heartbeat: {period: 1h}}}")
    site = Site.with_agent(controller)
    site.agent.stop()

    def report(ballast):
        site.count += 1
        assert controller.api("POST", "/apply", {"checks": {site.check: {
            "kind": "file", "path": "/x", "absent": True, **RARELY}}}).ok
        request = wire.expect("probe")["request"]
        wire.send_frame(MESSAGE, (f'{{"type":"result","check":"{site.check}","request":{request},'
                                  f'"facts":{{"type":"missing","ballast":{ballast}}}}}').encode())
        return site.verdict()
    with greet(controller, site.agent) as wire:
        yield report


def zeros(count):
    return json.dumps([0] * count, separators=",:")


@pytest.mark.parametrize("ballast, sizes, words", [
    row(ANY, "Facts of one probe", zeros, (31_980, 32_000), "limit is 32,000", id="values"),
    row(ANY, "Facts of one probe", lambda n: "[" * (n - 2) + "]" * (n - 2), edge(32),
        "limit is 32", id="levels")])
def test_the_facts_of_one_probe(report, ballast, sizes, words):
    """The message around the facts counts too."""
    under, over = (report(ballast(size)) for size in sizes)
    assert under.startswith("in-sync") and over.startswith("unknown") and words in over, over


@pytest.mark.limit(ANY, "Facts of one probe")
@pytest.mark.limit(ANY, "Facts of all checks")
def test_the_bytes_of_a_hosts_facts(report):
    def text(size):
        return json.dumps("x" * (size - 31))
    for size in *[2 * MIB - KIB] * 8, 8 * KIB, 4 * KIB:
        assert report(text(size)).startswith("in-sync")
    assert "limit is 16,777,216" in report(text(4 * KIB + 1))


@pytest.mark.limit(ANY, "Facts of all checks")
def test_the_values_of_a_hosts_facts(report):
    for count in *[25_000] * 4, 64:
        assert report(zeros(count - 3)).startswith("in-sync")
    assert "limit is 100,000" in report(zeros(65 - 3))
