"""The limits on a check's keys, which `apply` enforces."""
import json
import shutil

import pytest

from harness.certificates import Certificate
from sites import Site, edge, lay_out, sha256
from trials import KIB, MIB, row

FILES, USERS = "Files and packages", "Users and kernel settings"
COMMANDS = "Commands and services"
FILE = {"kind": "file", "path": "/x"}
USER = {"kind": "user", "name": "ops"}
SYSCTL = {"kind": "sysctl", "name": "net.x", "value": "1"}
COMMAND = {"kind": "command", "run": ["true"]}
PACKAGE = {"kind": "package", "name": "app"}
KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIMu8q7yxkBMTGIoIVGLLcdMWzhv0QBH4IYEOdvxMbLs2"
IMAGE = {"bitstream_type": "functional", "pci_vendor": "8086", "pci_device": "0b30"}


def names(count, form="n{}"):
    return [form.format(number) for number in range(count)]


def pem(size):
    return Certificate("Root").pem.ljust(size)


KEYS = [
    (FILES, "`content`", "content", MIB, lambda n: {**FILE, "content": "x" * n}),
    (FILES, "The name of a user", "user", 256, lambda n: {**FILE, "owner": "u" * n}),
    (FILES, "The name of a user", "group", 256, lambda n: {**FILE, "owner": "u:" + "g" * n}),
    (FILES, "`version`", "terms", 16,
     lambda n: {**PACKAGE, "version": ", ".join(names(n, ">= {}"))}),
    (FILES, "`version`", "term", 128, lambda n: {**PACKAGE, "version": ">= " + "1" * n}),
    (FILES, "`max_age`", "max_age", 366, lambda n: {"kind": "updates", "max_age": f"{n}d"}),
    (USERS, "`groups`", "groups", 256, lambda n: {**USER, "groups": names(n)}),
    (USERS, "`groups`", "group_name", 32, lambda n: {**USER, "groups": ["g" * n]}),
    (USERS, "`groups`", "keys", 256,
     lambda n: {**USER, "ssh_keys": names(n, KEY[:-4] + "{:04}")}),
    (USERS, "`groups`", "key", 4 * KIB,
     lambda n: {**USER, "ssh_keys": [f"{KEY} ".ljust(n, "c")]}),
    (USERS, "`name` and `value`", "setting", 200,
     lambda n: {**SYSCTL, "name": "net.".ljust(n, "x")}),
    (USERS, "`name` and `value`", "value", 4 * KIB, lambda n: {**SYSCTL, "value": "1" * n}),
    (COMMANDS, "A command, such as", "arguments", 256, lambda n: {**COMMAND, "run": names(n)}),
    (COMMANDS, "A command, such as", "argument", 64 * KIB,
     lambda n: {**COMMAND, "fix": ["true", "x" * n]}),
    (COMMANDS, "`phases`", "phases", 16, lambda n: {**COMMAND, "phases": [["true"]] * n}),
    (COMMANDS, "`expect`", "expect", 64 * KIB, lambda n: {**COMMAND, "expect": "x" * n}),
    (COMMANDS, "Files in a service's", "watch", 64,
     lambda n: {"kind": "service", "unit": "web", "watch": names(n, "/{}")}),
    ("Network probes", "`ca`, `root`", "ca", MIB,
     lambda n: {"kind": "tls", "address": "127.0.0.1:1", "ca": pem(n)}),
    ("Network probes", "`ca`, `root`", "root", MIB,
     lambda n: {"kind": "kube-rootca", "root": pem(n)}),
    ("Service certificates", "`names`", "names", 64,
     lambda n: {"kind": "certificate", "cert_file": "/c", "key_file": "/k",
                "names": names(n, "n{}.test")}),
    ("StarlingX subclouds", "Images", "images", 64,
     lambda n: {"kind": "firmware",
                "images": [{**IMAGE, "bitstream_id": each} for each in names(n)]}),
]


@pytest.mark.parametrize("limit, make", [
    row(section, start, limit, make, id=name) for section, start, name, limit, make in KEYS])
def test_a_key(controller, limit, make):
    site = Site(controller)
    site.apply(make(limit))
    revision = controller.status()["revision"]
    refusal = site.apply(make(limit + 1), status=1).stderr
    assert f" {limit:,}" in refusal or f" {limit}" in refusal, refusal
    assert controller.status()["revision"] == revision


@pytest.mark.limit(FILES, "Files that one `source`")
def test_the_files_that_a_source_matches(controller):
    assert controller.api("PUT", f"/files/{sha256(b'x')}", b"x").ok
    under, over = (controller.api("POST", "/apply", {"checks": {"it": {
        **FILE, "source": "${host}", "sources": dict.fromkeys(names(count), sha256(b"x"))}}})
        for count in edge(200_000))
    assert under.ok, under.text
    assert over.status == 400 and "limit of 200,000 files" in over.text


def names_that_take(size):
    """The limit counts the listing as JSON, which has ten more bytes for each file."""
    full, rest = divmod(size - len("{}") + len(","), 200)
    listing = names(full - 1, "{:0190}") + ["a" * 170, "b" * (10 + rest)]
    assert len(json.dumps(dict.fromkeys(listing, "file"), separators=",:")) == size
    return listing


@pytest.mark.parametrize("limit, listing", [
    row(FILES, "One source folder", 2000, names, id="entries"),
    row(FILES, "One source folder", 32, lambda n: ["/".join("d" * n)], id="levels"),
    row(FILES, "One source folder", 256 * KIB, names_that_take, id="bytes")])
def test_a_source_folder(controller, limit, listing):
    site, check = Site.with_agent(controller), {"kind": "directory", "path": "/d", "source": "d"}
    lay_out(site.folder / "d", listing(limit), "x")
    site.roll_out({**check, "purge": True})
    assert all(site.agent.path(f"/d/{name}").read_text() == "x" for name in listing(limit))

    shutil.rmtree(site.folder / "d")
    lay_out(site.folder / "d", listing(limit + 1), "x")
    assert f" {limit:,} " in site.apply(check, status=1).stderr
