"""Fleets that are spread over files and folders, through `muster apply`, `export` and `check`."""
import hashlib
import os

import pytest

MOTD = "checks:\n  motd: {kind: file, path: /etc/motd, content: hello}\n"
BERLIN = "subclouds:\n  berlin: {}\n"
BROKEN = "{{ not: YAML\n"


def write(lab, files, folder="fleet"):
    for name, content in files.items():
        path = lab.folder / folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return lab.folder / folder


def file_check(name, **keys):
    rest = "".join(f'    {key}: "{value}"\n' for key, value in keys.items())
    return f"checks:\n  {name}:\n    kind: file\n    path: /etc/{name}\n{rest}"


def declared(controller):
    return {name for entries in controller.cli_json("export").values() for name in entries}


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_files_and_folders_make_one_change(lab, controller):
    pem = (controller.data / "ca.pem").read_text()
    edge = "subclouds: {%s: {access: none, address: 127.0.0.1, ca: ca.pem, group: stores}}"
    write(lab, {
        "a/app.yaml": file_check("a", source="app.conf"), "a/app.conf": "one",
        "b/app.YML": file_check("b", source="app.conf"), "b/app.conf": "two",
        "a/edge.yaml": edge % "edge-a", "a/ca.pem": pem,
        "b/edge.yaml": edge % "edge-b", "b/ca.pem": pem + pem,
        "later.yaml": "# checks: none yet\n", "anchors.yaml": "x-a: &a 1\n", "README.md": BROKEN,
        **{name: BROKEN for name in [".git/a.yaml", ".hidden.yaml", "a.yaml~", "#a.yaml#",
                                     "a.yaml.orig", "sites.bak/a.yaml"]},
    })
    write(lab, {"groups.txt": "groups: {stores: {}}"}, "more")
    controller.apply(BERLIN)
    revision = controller.status()["revision"]

    controller.cli("apply", "-f", "fleet", "-f", "more/groups.txt", "-f", "-", "-f", "-", "--prune",
                   stdin=MOTD)
    assert controller.status()["revision"] == revision + 1
    assert declared(controller) == {"a", "b", "motd", "edge-a", "edge-b", "stores"}
    fleet = controller.cli_json("export")
    assert [fleet["checks"][name]["sources"] for name in "ab"] \
        == [{"app.conf": sha256("one")}, {"app.conf": sha256("two")}]
    assert [fleet["subclouds"][f"edge-{name}"]["ca"] for name in "ab"] == [pem, pem + pem]


def test_what_a_check_names_is_not_a_fleet_file(lab, controller):
    write(lab, {
        "z/conf.yaml": file_check("conf", source="../conf/${host}.yaml"),
        "conf/db.yaml": BROKEN, "conf/web.yaml": "network: {version: 2}\n",
        # What content names does not count, though it looks like a fleet file.
        "z/copy.yaml": file_check("copy", source="../a-copy.yaml"),
        "a-copy.yaml": file_check("stowaway", source="berlin.yaml"), "berlin.yaml": BERLIN,
    })
    assert controller.cli("apply", "-f", "fleet", "--prune").stderr == ""
    assert declared(controller) == {"conf", "copy", "berlin"}


def test_a_folder_that_a_check_names_is_not_searched(lab, controller):
    fleet = write(lab, {
        "tree.yaml": "checks: {tree: {kind: nonsense, source: 'trees/${host}', sources: {}}}",
        "trees/db/deep/a.yaml": BROKEN,
    })
    write(lab, {"b.yaml": BROKEN}, "outside")
    (fleet / "trees/db/out").symlink_to(lab.folder / "outside")
    (fleet / "trees/db/gone.yaml").symlink_to("nowhere")
    (fleet / "in").symlink_to("trees/db/deep")
    error = controller.cli("apply", "-f", "fleet", status=1).stderr
    assert error.startswith("muster: fleet/tree.yaml:1:17: check tree: unknown kind"), error


def test_a_file_is_read_once_however_it_is_reached(lab, controller):
    fleet = write(lab, {"real/app.yaml": file_check("app", source="app.conf"), "real/app.conf": ""})
    write(lab, {"berlin.yaml": BERLIN}, "shared")
    write(lab, {"beside.yaml": BROKEN}, ".")
    for link, target in [("app.yaml", "real/app.yaml"), ("alias", "real"), ("real/loop", ".."),
                         ("up", ".."), ("sites", "../shared"), ("../shared/back", "../fleet")]:
        (fleet / link).symlink_to(target)
    controller.cli("apply", "-f", "fleet", "-f", "./fleet/real/", "-f", "shared/berlin.yaml")
    assert declared(controller) == {"app", "berlin"}


def test_the_controllers_errors_name_the_file_and_line(lab, controller):
    write(lab, {"a.yaml": MOTD + BERLIN, "z.yaml": "checks:\nsubclouds:\n"})
    for mistake, expected in [
        (file_check("x", mode="0999"), "fleet/m/m.yaml:5:5: check x: mode"),
        (file_check("x", content="x") + "    needs: [mtod]", "fleet/m/m.yaml:6:5: check x: needs"),
        ("subclouds:\n  a/b: {}", "fleet/m/m.yaml:2:3: "),
        ("subclouds:\n  lyon:\n    group: gone", "fleet/m/m.yaml:3:5: subcloud lyon: "),
        ("\nchekcs: {}", 'fleet/m/m.yaml:2:1: unknown key "chekcs"; did you mean "checks"'),
    ]:
        write(lab, {"m/m.yaml": mistake})
        assert expected in controller.cli("apply", "-f", "fleet", status=1).stderr
    assert declared(controller) == set()

    controller.apply(MOTD + "policies: {careful: {gates: [motd]}}")
    write(lab, {"a.yaml": "checks:", "m/m.yaml": "checks:"})
    error = controller.cli("apply", "-f", "fleet", "--prune", status=1).stderr
    assert error.startswith("muster: policy careful: gates"), "no file declares it"


@pytest.mark.parametrize("files, expected", [
    ({"a.yaml": MOTD, "b/b.yaml": "\n" + MOTD},
     ["fleet/b/b.yaml:3:3: the check motd is declared twice, first in fleet/a.yaml:2:3"]),
    ({"a.yaml": "vars: {ntp: a, dns: a}", "b.yaml": "vars: {dns: a}"},
     ["fleet/b.yaml:1:8: the variable dns is declared twice, first in fleet/a.yaml:1:16"]),
    ({"a.yaml": MOTD, "b.yaml": "checks: [motd]"}, ["fleet/b.yaml:1:1: checks must be a mapping"]),
    ({"a.yaml": MOTD, "b.yaml": "- hosts: all"}, ["fleet/b.yaml:1:1: nothing to apply"]),
    ({"a.yaml": file_check("a", source="z.yaml") + "\tmode: 1", "z.yaml": BROKEN},
     ["fleet/a.yaml:6:1: a tab", "fleet/z.yaml:"]),
    ({"a.yaml": file_check("a", source="b.yaml"), "b.yaml": file_check("b", source="a.yaml")},
     ["fleet/b.yaml:5:5: source: this names fleet/a.yaml"]),
    ({"notes.txt": "", "a.yaml": "# Nothing yet.\n"}, ["fleet: nothing to apply"]),
    ({"a/a.yaml": file_check("a", template="a.in"), "a.in": ""},
     ["fleet/a/a.yaml:5:5: template: no file matches fleet/a/a.in"]),
    ({"a.yaml": file_check("a", template="a.in"), "a.in": b"one\nZ\xfcrich\n"},
     ["fleet/a.yaml:5:5: template: fleet/a.in:2: this is not UTF-8", "use `source`"]),
    ({"a.yaml": file_check("a", template="a.in"), "a.in": "x" * (2**20 + 1)},
     ["fleet/a.in is larger than a template's limit of 1 MiB", "use `source`"]),
], ids=["check twice", "variable twice", "section", "playbook", "hidden cause", "circle", "empty",
        "no template", "latin-1", "large"])
def test_a_bad_folder_is_refused_without_a_controller(lab, files, expected):
    write(lab, files)
    result = lab.run("muster", "apply", "-f", "fleet")
    assert result.status == 1 and all(part in result.stderr for part in expected), result.stderr


def test_what_may_hide_a_fleet_file_is_refused(lab):
    fleet = write(lab, {"a.yaml": MOTD})
    (fleet / "sites").symlink_to("../gone")
    (fleet / "self.yaml").symlink_to("self.yaml")
    (fleet / "logo.png").symlink_to("../gone")
    os.mkfifo(fleet / "pipe.yaml")
    result = lab.run("muster", "apply", "-f", "fleet")
    assert result.status == 1 and result.stderr.splitlines() == [
        "cannot read fleet/pipe.yaml: it is not a regular file",
        "cannot read fleet/self.yaml: it is a link that leads nowhere",
        "muster: cannot read fleet/sites: it is a link that leads nowhere"]


def test_a_file_that_went_missing_by_accident_is_not_pruned(lab, controller):
    write(lab, {"checks.yaml": MOTD, "sites.yaml": BERLIN, "lab.yaml": "subclouds: {lab: {}}"})
    controller.cli("apply", "-f", "fleet")
    for files, expected in [
        ({"sites.yaml": "\ufeff\r\n"}, "fleet/sites.yaml is empty"),
        ({"sites.yaml": BERLIN, "checks.yaml": file_check("motd", source="${host}.yaml")},
         "fleet/checks.yaml:5:5: fleet/lab.yaml looks like a fleet file"),
    ]:
        write(lab, files)
        assert expected in controller.cli("apply", "-f", "fleet", "--prune", status=1).stderr
        assert f"warning: {expected}" in controller.cli("apply", "-f", "fleet").stderr
        assert declared(controller) == {"motd", "berlin", "lab"}

    write(lab, {"checks.yaml": MOTD, "sites.yaml": "# Berlin has closed.\n"})
    controller.cli("apply", "-f", "fleet", "--prune")
    assert declared(controller) == {"motd", "lab"}


TEMPLATE = "# Grüezi ${host}\nserver {\n\tlisten ${vars.port}; \n}\n"


def test_a_template_is_the_same_however_it_was_saved(lab, controller):
    windows = TEMPLATE.replace("\n", "\r\n")
    saved = {"t/unix.yaml": TEMPLATE, "t/bom.yaml": windows.encode("utf-8-sig"),
             "t/wide.yaml": windows.encode("utf-16"), "t/mac.yaml": TEMPLATE.replace("\n", "\r")}
    write(lab, {"a.yaml": "vars: {port: 80}\n" + file_check("app", template="t/${host}"),
                "t/unix.yaml~": b"\xff", "t/bare": "no newline", **saved})
    controller.cli("apply", "-f", "fleet")
    assert controller.cli_json("export")["checks"]["app"]["templates"] \
        == {"t/bare": "no newline", **dict.fromkeys(saved, TEMPLATE)}


def test_export_keeps_variables_hosts_and_templates(lab, controller):
    assert "vars" not in controller.cli_json("export")
    write(lab, {
        "app.yaml": file_check("app", template="app.in"), "app.in": TEMPLATE,
        "vars.yaml": "vars: {port: 080, flag: no}\ngroups: {stores: {vars: {port: 81}}}",
        "berlin.yaml": "subclouds: {berlin: {group: stores, vars: {port: 82}, hosts: "
                       "{till: {labels: {role: till}, vars: {port: 83}, address: 192.0.2.1}}}}",
    })
    shown = controller.cli("apply", "-f", "fleet", "-m", "Open Berlin & 100% more").stdout
    assert "+ variable port" in shown and "+ host berlin/till" in shown
    fleet = controller.cli_json("export")
    assert fleet["vars"] == {"flag": "no", "port": "080"}
    assert fleet["subclouds"]["berlin"]["hosts"]["till"]["vars"] == {"port": "83"}

    text = controller.cli("export").stdout
    for arguments in [["-f", "-"], ["-f", "fleet"]]:
        report = controller.cli_json("apply", *arguments, "--prune", stdin=text)
        assert report["changes"] == [] and report["unchanged"] >= 5
    assert "\nTemplate app.in:\n  # Grüezi ${host}\n  server {\n      listen ${vars.port}; \n" \
        in controller.cli("check", "show", "app").stdout


def test_check_list_and_show(controller):
    controller.agent("berlin", files={"/etc/motd": "top\n\tsecret\n"})
    controller.agent("zurich", files={"/etc/motd": "other"})
    away = "".join(f"  away-{n}: {{}}\n" for n in range(25))
    controller.apply("checks:\n"
                     '  motd: {kind: file, path: /etc/motd, content: "top\\n\\tsecret\\n"}\n'
                     "  web: {kind: tls, select: subcloud=away-*, from: controller,"
                     ' address: "${labels.none}:443"}\n'
                     f"subclouds:\n{away}")
    controller.wait_check("berlin", "motd", "in-sync")
    controller.wait_check("zurich", "motd", "out-of-sync")

    rows = [line.split() for line in controller.cli("check", "list").stdout.splitlines()]
    assert ["motd", "file", "1", "1", "0", "-", "-"] in rows
    assert ["web", "tls", "0", "0", "25", "-", "subcloud=away-*"] in rows
    listed = controller.cli_json("check", "list", "--select", "subcloud=away-1")
    assert [check["name"] for check in listed] == ["web"]

    shown = controller.cli("check", "show", "motd").stdout
    assert "Content:\n  top\n      secret\n" in shown and "host-1: /etc/motd has content" in shown
    assert "Not shown: 5 more subclouds" in controller.cli("check", "show", "web").stdout
    selected = controller.cli_json("check", "show", "motd", "--select", "subcloud=zurich")
    assert selected["subclouds"] == {"in-sync": 0, "out-of-sync": 1, "unknown": 0}
    assert [(row["subcloud"], row["status"]) for row in selected["not_in_sync"]] \
        == [("zurich", "out-of-sync")]

    reader = {"MUSTER_TOKEN": controller.cli("user", "create", "r", "--role", "reader").stdout}
    shown = controller.cli("check", "show", "motd", env=reader).stdout
    assert "path: /etc/motd" in shown and "secret" not in shown
    assert 'did you mean "motd"' in controller.cli("check", "show", "mtod", status=1).stderr
