"""The files that the command line reads: fleet files, templates, inventories and lists."""
import json
import os

import pytest

from edges import names, names_limit
from trials import MIB, row

CLI, INVENTORIES = "Command line and fleet file", "Inventories"
FLEET = "vars: {a: b}\n"
APPLY = "apply", "-f", "input"
IMPORT = "host", "import", "--subcloud", "site", "-i", "input"


def padded(text, size, line="#" * 1023 + "\n"):
    return text + (line * (size // len(line) + 1))[:size - len(text) - 1] + "\n"


def aliased(size):
    """Each of its nodes, as written out, counts as its text plus 16 bytes."""
    text, copies = "x" * (MIB - 16), 255
    rest = size - copies * MIB - 16 * 9 - len("vars" "a" "b" "x-a") + 16
    return f"{FLEET}x-a: [{'y' * rest}, &a {text}{', *a' * (copies - 1)}]\n"


def nested(levels):
    return f"{FLEET}x-a: {'[' * (levels - 1)}{']' * (levels - 1)}\n"


def groups(count, hosts=""):
    return "".join(f"[{name}]\n{hosts}\n" for name in names(count, "g"))


def pairs(count):
    lines = (f"[p{n // 100}:children]\ng{n % 100}\n" for n in range(count))
    return "host\n" + groups(100) + "".join(lines)


def memberships(count):
    """2,000 hosts in 1,000 groups, most of them inherited, and the rest in one more."""
    parents = "".join(f"[{name}:children]\ng0\n" for name in names(999))
    return groups(1, "h[1:2000]") + parents + "[more]\nh1\n" * (count - 2_000_000)


@pytest.mark.parametrize("command, limit, words, text", [
    row(CLI, "Size of a YAML", APPLY, 64 * MIB, None, lambda n: padded(FLEET, n)),
    row(CLI, "Its size with", APPLY, 256 * MIB, "256 MiB", aliased),
    row(CLI, "Its nesting", APPLY, 64, None, nested),
    row(CLI, "A list for", ("subcloud", "import", "input"), 64 * MIB, None,
        lambda n: padded('[{"id": 1, "name": "a", "management_start_ip": "127.0.0.1"}]', n, " ")),
    row(INVENTORIES, "Hosts", IMPORT, 10_000, None, lambda n: f"h[1:{n}]"),
    row(INVENTORIES, "Hosts", IMPORT, 64 * MIB, None, lambda n: padded("host\n", n), id="size"),
    row(INVENTORIES, "Groups", IMPORT, 10_000, None, lambda n: "host\n" + groups(n)),
    row(INVENTORIES, "Pairs", IMPORT, 20_000, None, pairs),
    row(INVENTORIES, "Mentions", IMPORT, 2_000_000, None,
        lambda n: "h[1:1000]\n" * (n // 1000) + "h1\n" * (n % 1000)),
    row(INVENTORIES, "Group memberships", IMPORT, 2_000_000, None, memberships,
        marks=[pytest.mark.caps(memory_mib=2048)]),
    row(INVENTORIES, "A host pattern", IMPORT, 1024, None,
        lambda n: "h" * (n - 1000) + "[1:1]" * 200),
])
def test_one_file(lab, controller, command, limit, words, text):
    (lab.folder / "input").write_text(text(limit))
    controller.cli(*command)
    (lab.folder / "input").write_text(text(limit + 1))
    said = controller.cli(*command, status=1).stderr
    assert names_limit(said, words or limit), said


@pytest.mark.limit(CLI, "Files and folders")
def test_depth_of_a_folder(lab, controller):
    deepest = lab.folder.joinpath("input", *"d" * 63)
    deepest.mkdir(parents=True)
    (deepest / "fleet.yaml").write_text(FLEET)
    controller.cli(*APPLY)
    (deepest / "d").mkdir()
    assert "limit of 64" in controller.cli(*APPLY, status=1).stderr


@pytest.mark.huge
@pytest.mark.caps(seconds=900)
@pytest.mark.limit(CLI, "Files and folders")
def test_entries_of_a_folder(lab, controller):
    top = lab.folder / "input"
    for folder in names(1000):
        (top / folder).mkdir(parents=True)
        (top / folder / "first").touch()
        for name in names(998):
            os.link(top / folder / "first", top / folder / name)
    (top / "n0/first").unlink()
    (top / "fleet.yaml").write_text(FLEET)
    controller.cli(*APPLY)
    (top / "more").touch()
    assert "1,000,000" in controller.cli(*APPLY, status=1).stderr


def template_checks(*paths):
    return json.dumps({"checks": {f"c{number}": {"kind": "file", "path": f"/{number}",
                                                 "template": path}
                                  for number, path in enumerate(paths)}})


@pytest.mark.limit(CLI, "A template")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_one_template(lab, controller, encoding):
    (lab.folder / "t").write_text("é" * (MIB // 2), encoding)
    controller.apply(template_checks("t"))
    (lab.folder / "t").write_text("é" * (MIB // 2) + "x", encoding)
    assert "limit of 1 MiB" in controller.apply(template_checks("t"), status=1).stderr


@pytest.mark.limit(CLI, "A template")
def test_all_templates(lab, controller):
    """They travel in the request's body, so what that can hold runs out a little sooner."""
    (lab.folder / "t").write_text("x" * MIB)
    (lab.folder / "less").write_text("x" * (MIB - 8192))
    (lab.folder / "byte").write_text("x")
    controller.apply(template_checks(*"t" * 63, "less"))
    assert "67,108,864 bytes" in controller.apply(template_checks(*"t" * 64), status=1).stderr
    assert "64 MiB" in controller.apply(template_checks(*"t" * 64, "byte"), status=1).stderr


def checks(count, **keys):
    return json.dumps({"subclouds": {"bare": {"hosts": {"h": {}}}, "full": {"vars": {"v": "x"}}},
                       "checks": {name: {"kind": "file", "path": f"/{name}", **keys}
                                  for name in names(count)}})


def clashes(count):
    return json.dumps({"checks": {f"{name}{side}": {"kind": "file", "path": f"/{name}",
                                                    "content": side}
                                  for name in names(count) for side in "ab"}})


@pytest.mark.parametrize("limit, words, files", [
    row(CLI, "Warnings and further", 20, "empty", lambda n: [FLEET] + [""] * n),
    row(CLI, "Warnings about pasted", 10, "curly quotes",
        lambda n: ["vars:\n" + "".join(f"  {name}: “x”\n" for name in names(n))]),
    row(CLI, "Warnings about checks", 20, "both", lambda n: [clashes(n)]),
    row(CLI, "Warnings about checks", 20, "${var.v}",
        lambda n: [checks(n, template="t", templates={"t": "${var.v}"})], id="templates"),
    row(CLI, "Warnings about checks", 20, "has no value",
        lambda n: [checks(n, template="t", templates={"t": "${vars.v}"})], id="variables"),
])
def test_warnings(lab, controller, limit, words, files):
    (lab.folder / "input").mkdir()
    for count in limit, limit + 1:
        for number, text in enumerate(files(count)):
            (lab.folder / f"input/{number}.yaml").write_text(text)
        said = controller.cli(*APPLY, "--dry-run").stderr
        assert sum(words in line for line in said.splitlines()) == limit, said
