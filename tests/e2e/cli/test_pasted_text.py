"""Inventories, fleet files and lists as editors and web pages leave them."""
import json

import pytest

INI = """[web]
web01 ansible_user=ops ansible_host=192.0.2.1
web02 note="a b" ansible_ssh_host="192.0.2.2"  # The older name.

[site:children]
web
"""
YAML = """site:
  children:
    web:
      hosts:
        web01: {ansible_user: ops, ansible_host: 192.0.2.1}
        web02:
          ansible_ssh_host: "192.0.2.2"  # The older name.
"""
PASTED = {
    "clean": lambda text: text,
    "no-break": lambda text: text.replace(" ", "\u00a0"),
    "trailing": lambda text: text.replace("\n", "\u00a0\t \n"),
    "zero-width": lambda text: text.replace("ansible", "\u200bansible").replace("\n", "\ufeff\n"),
    "curly": lambda text: text.replace('="', "=“").replace(' "1', " “1").replace('"', "”"),
}


@pytest.mark.parametrize("text", [INI, YAML], ids=["ini", "yaml"])
def test_a_pasted_inventory_gives_the_same_hosts(controller, text):
    for name, paste in PASTED.items():
        controller.cli("host", "import", "-i", "-", "--subcloud", name, stdin=paste(text))
        assert [(host["name"], host["address"], sorted(host["labels"]))
                for host in controller.items("/hosts", subcloud=name)] == [
            ("web01", "192.0.2.1", ["site", "web"]), ("web02", "192.0.2.2", ["site", "web"])], name


def test_a_variable_that_is_nearly_an_address_gets_a_note(controller):
    def notes(variable):
        return controller.cli("host", "import", "-i", "-", "--subcloud", "site",
                              stdin=f"web01 {variable}=192.0.2.1").stderr
    for variable in "ANSIBLE_HOST", "ansible_hosts", "ansible-host":
        assert f"The variable {variable} gives no address" in notes(variable)
    assert notes("ansible_port") == ""


def test_what_cannot_be_seen_in_a_fleet_file_means_nothing(controller):
    fleet = """
        subclouds:
          berlin:
            description: "\u00a0kept\u200b"
            labels:
              region: eu%s
              crew: 👩\u200d🔬 1\u00a0000
        checks:
          motd: {kind: file, path: /etc/%smotd, select: %sregion=eu}"""
    controller.apply(fleet % ("", "", ""))
    for unseen in "\u00a0", "\u200b", "\u2003\ufeff":
        pasted = fleet % (unseen, unseen.strip(), unseen)
        assert "0 changed" in controller.apply(pasted).stdout
    seen = controller.subcloud("berlin")
    assert seen["description"] == "\u00a0kept\u200b"
    assert seen["labels"]["crew"] == "👩\u200d🔬 1\u00a0000"
    assert "0 changed" in controller.apply(controller.cli("export").stdout.encode()).stdout


def test_look_alikes_that_change_a_fleet_files_meaning_are_pointed_out(controller):
    def apply(line, **options):
        text = f"checks:\n  motd:\n    kind: file\n    path: /motd\n    {line}\n"
        return controller.apply(text.encode(), **options).stderr
    assert "fleet.yaml:5:14: curly quotes" in apply("content: “hello”")
    assert "fleet.yaml:5:13: curly quotes" in apply("select: region=‘eu’")
    assert "fleet.yaml:5:13: a no-break space" in apply("select: region=eu\u00a0# Europe")
    assert "fleet.yaml:5:13: an invisible character" in apply('select: "region=eu\u200b"')
    assert "fleet.yaml:5:5: a no-break space" in apply("\u00a0\u00a0mode: 0644", status=1)
    assert "fleet.yaml:5:5: an invisible character" in apply("\u200b mode: 0644", status=1)
    assert apply("content: it’s “fine” at 8\u00a0am") == ""


def test_dcmanagers_list_may_be_saved_by_powershell(lab, controller):
    for encoding in "utf-8-sig", "utf-16":
        row = {"name": encoding, "location": " Zürich ", "management_start_ip": "127.0.0.1"}
        text = json.dumps([row], ensure_ascii=False, indent=2).replace("\n", "\r\n")
        (lab.folder / "list.json").write_bytes(text.encode(encoding))
        controller.cli("subcloud", "import", "list.json")
        assert controller.subcloud(encoding)["labels"] == {"location": "Zürich"}
