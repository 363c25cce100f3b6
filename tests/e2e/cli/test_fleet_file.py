"""Fleet files as people write and save them, through `muster apply` and `muster export`."""
import hashlib
import json

import pytest

from harness import REPOSITORY

FLEET = """\
# Comments, anchors, an empty section, unquoted numbers and accents.
x-store: &store {timezone: Europe/Zurich, labels: {city: Zürich, country: no}}
groups:
subclouds:
  zurich:
    <<: *store
  bare:
checks:
  tool: {kind: package, name: tool, version: 1.10}  # Not 1.1.
  motd:
    kind: file
    path: /etc/motd
    mode: 0644
    content: |
      Grüezi
"""


def exported(controller):
    return controller.cli_json("export")


def changes(report):
    return report["created"] + report["changed"] + report["deleted"]


def test_a_file_means_what_was_meant_however_it_was_saved(controller):
    controller.apply(FLEET)
    fleet = exported(controller)
    assert fleet["subclouds"]["zurich"]["labels"] == {"city": "Zürich", "country": "no"}
    assert "bare" in fleet["subclouds"]
    assert fleet["checks"]["motd"]["mode"] == "0644"
    assert fleet["checks"]["motd"]["content"] == "Grüezi\n"
    assert fleet["checks"]["tool"]["version"].endswith("1.10")

    windows = FLEET.replace("\n", "\r\n")
    for saved in [windows.encode("utf-8-sig"), windows.encode("utf-16"), FLEET.encode("utf-16-be"),
                  FLEET.replace("\n", "\r").encode(), FLEET.rstrip().encode(),
                  f"---\n{FLEET}---\n".encode(), json.dumps(fleet, indent="\t").encode()]:
        report = controller.apply(saved, "-o", "json").json
        assert changes(report) == 0 and report["unchanged"] >= 4, saved


def test_mistakes_are_refused_with_their_line_and_change_nothing(controller):
    controller.apply(FLEET)
    before = exported(controller), controller.status()["revision"]
    start = b"subclouds:\n  new: {}\nchecks:\n  motd:\n    kind: file\n    path: /etc/motd\n" \
            b"    content: x\n"
    for mistake, expected in [
        (b"    intervall: 5s", 'did you mean "interval"'),
        (b"chekcs: {}", 'did you mean "checks"'),
        (b"  other: {kind: pakage}", 'did you mean "package"'),
        (b"    path: /etc/issue", '"path" is repeated, first on line 6'),
        (b"\tmode: 0644", "indent with spaces"),
        (b"    interval: 5 parsecs", "interval"),
        (b"    select: region=eu,,", "select"),
        (b"    select: !canary", "put quotes"),
        (b"    mode: 0999", "mode"),
        (b"    owner: Z\xfcrich", "save the file as UTF-8"),
        (b"---\nchecks: {}", "second document"),
        (b"  conf: {kind: file, path: /etc/a, source: absent.conf}", "no file matches"),
        (b"  " + b"n" * 254 + b": {kind: command, run: [id]}", "253"),
        (b"    run: " + b"[" * 100_000, "limit of 64 levels"),
    ]:
        error = controller.apply(start + mistake + b"\n", status=1).stderr
        assert "fleet.yaml:8:" in error and expected in error, (mistake[:80], error)
    assert (exported(controller), controller.status()["revision"]) == before


def test_a_mistake_in_an_anchor_is_shown_where_it_was_written(controller):
    error = controller.apply("""\
        .base: &base
          timezon: UTC
        subclouds:
          berlin: {<<: *base}
        """, status=1).stderr
    assert "fleet.yaml:2:3:" in error and 'did you mean "timezone"' in error


@pytest.mark.parametrize("content, expected", [
    ("", "nothing to apply"),
    ("- a list\n", "nothing to apply"),
    ("x-0: &n0 x\n" + "".join(f"x-{n + 1}: &n{n + 1} [*n{n}, *n{n}]\n" for n in range(40)),
     "limit of 256 MiB"),
], ids=["empty", "list", "expansion"])
def test_a_hopeless_file_is_refused_without_a_controller(lab, content, expected):
    result = lab.run("muster", "apply", "-f", "-", stdin=content)
    assert result.status == 1
    assert "standard input:" in result.stderr and expected in result.stderr


def test_a_file_beyond_the_size_limit_is_refused(lab):
    with (lab.folder / "huge.yaml").open("wb") as file:
        file.truncate((64 << 20) + 1)
    result = lab.run("muster", "apply", "-f", "huge.yaml")
    assert result.status == 1 and "limit of 67,108,864 bytes" in result.stderr


def test_export_then_apply_changes_nothing(controller):
    controller.cli("apply", "-f", REPOSITORY / "examples/fleet.yaml")
    (controller.lab.folder / "a.conf").write_text("a\n")
    controller.apply(json.dumps({"checks": {
        "odd": {"kind": "file", "path": "/odd", "content": " x\r\n\t\x1b[2J\u2028 null \n\n"},
        "sourced": {"kind": "file", "path": "/a", "source": "a.conf"},
        "null": {"kind": "command", "run": ["sh", "-c", "echo $${HOME}: ~", ""], "expect": "~"},
    }}))
    (controller.lab.folder / "a.conf").unlink()

    text = controller.cli("export").stdout
    report = controller.cli_json("apply", "-f", "-", "--prune", stdin=text)
    assert changes(report) == 0 and report["unchanged"] >= 11
    assert controller.cli("export").stdout == text


def test_sources_are_found_beside_the_file(controller):
    folder = controller.lab.folder / "fleet [1]"
    (folder / "conf").mkdir(parents=True)
    (folder / "conf/folder.conf").mkdir()
    for name in ["db.conf", "web.conf", "notes.txt"]:
        (folder / "conf" / name).write_text(name)
    (folder / "fleet.yaml").write_text(
        'checks: {conf: {kind: file, path: /etc/app.conf, source: "conf/${host}.conf"}}')
    controller.agent("berlin", "db", files={"/etc/app.conf": "db.conf"})

    controller.cli("apply", "-f", folder / "fleet.yaml")
    assert exported(controller)["checks"]["conf"]["sources"] == {
        f"conf/{name}": hashlib.sha256(name.encode()).hexdigest()
        for name in ["db.conf", "web.conf"]}
    controller.wait_check("berlin", "conf", "in-sync")

    (folder / "conf/db.conf").write_text("edited")
    controller.cli("apply", "-f", folder / "fleet.yaml")
    assert controller.check("berlin", "conf")["status"] == "out-of-sync"


def test_a_ca_file_is_replaced_by_its_content(controller):
    pem = (controller.data / "ca.pem").read_text()
    (controller.lab.folder / "root.pem").write_text(pem, encoding="utf-8-sig")
    controller.apply("subclouds: {edge: {access: none, address: 127.0.0.1, ca: root.pem}}")
    assert exported(controller)["subclouds"]["edge"]["ca"] == pem


def test_a_private_key_is_not_taken_for_a_ca(lab):
    (lab.folder / "ca.pem").write_text("-----BEGIN PRIVATE KEY-----\n-----END PRIVATE KEY-----\n")
    result = lab.run("muster", "apply", "-f", "-", stdin="checks:\n  api:\n    ca: ca.pem\n")
    assert result.status == 1 and ":3:5: ca: ca.pem holds a private key" in result.stderr


def test_dry_run_shows_the_reach_and_changes_nothing(controller):
    fleet = "checks: {motd: {kind: file, path: /etc/motd, content: %s}}"
    controller.agent("berlin", files={"/etc/motd": "old"})
    controller.apply(fleet % "old")
    controller.wait_check("berlin", "motd", "in-sync")

    shown = controller.apply(fleet % "new", "--dry-run").stdout
    assert "~ check motd: content" in shown
    assert "motd: 1 subcloud would go out of sync" in shown
    assert exported(controller)["checks"]["motd"]["content"] == "old"


def test_prune_keeps_to_the_sections_given_and_spares_joined_subclouds(controller):
    controller.apply(FLEET)
    controller.agent("zurich")
    controller.apply("subclouds:")
    assert set(exported(controller)["subclouds"]) == {"zurich", "bare"}

    shown = controller.apply("subclouds:", "--prune").stdout
    assert "- subcloud bare" in shown and "zurich is kept" in shown
    fleet = exported(controller)
    assert set(fleet["subclouds"]) == {"zurich"} and set(fleet["checks"]) == {"motd", "tool"}


@pytest.mark.heavy
def test_a_fleet_of_100_000_subclouds(controller):
    text = "groups: {stores: {}}\nsubclouds:\n" + "".join(
        f"  store-{n}: {{group: stores, labels: {{region: r{n % 40}, tier: gold}}}}\n"
        for n in range(100_000))
    assert "100,001 created" in controller.apply(text).stdout
    assert controller.status()["subclouds"]["total"] == 100_000
    assert len(controller.cli_json("subcloud", "list", "--select", "region=r7")) == 2500

    error = controller.apply(text + "  last: {group: store}\n", status=1).stderr
    assert "fleet.yaml:100003:" in error and "stores" in error
