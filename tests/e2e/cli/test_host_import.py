"""muster host import. Each NAME.expected.json is what `ansible-inventory --list` 2.14 printed."""
import json

import pytest

from harness import REPOSITORY

FOLDER = REPOSITORY / "tests/inventories"
INVENTORIES = sorted([*FOLDER.glob("*.ini"), *FOLDER.glob("*.yml")])


def as_ansible_has_it(listing):
    """{host: (labels, address)}"""
    hosts = {}

    def descend(name, above):
        above = above | {name}
        for host in listing.get(name, {}).get("hosts", []):
            hosts.setdefault(host, set()).update(above - {"all", "ungrouped"})
        for child in listing.get(name, {}).get("children", []):
            descend(child, above)

    descend("all", set())
    variables = listing["_meta"]["hostvars"]
    return {host: (dict.fromkeys(groups, "true"), variables.get(host, {}).get("ansible_host"))
            for host, groups in hosts.items()}


def hosts_of(controller, subcloud="site"):
    return {host["name"]: (host["labels"], host["address"])
            for host in controller.items("/hosts", select=f"subcloud={subcloud}")}


def import_text(controller, text, *args, **options):
    return controller.cli("host", "import", "-i", "-", "--subcloud", "site", *args, stdin=text,
                          **options)


@pytest.mark.parametrize("inventory", INVENTORIES, ids=lambda path: path.name)
def test_hosts_groups_and_addresses_equal_ansibles(controller, inventory):
    listing = inventory.with_suffix(".expected.json")
    expected = as_ansible_has_it(json.loads(listing.read_text()))
    assert expected

    forms = {"plain": inventory, "listing": listing}
    for encoding in "utf-8-sig", "utf-16":
        forms[encoding] = controller.lab.folder / encoding
        forms[encoding].write_bytes(inventory.read_text().replace("\n", "\r\n").encode(encoding))
    for subcloud, path in forms.items():
        controller.cli("host", "import", "-i", path, "--subcloud", subcloud)
        assert hosts_of(controller, subcloud) == expected, subcloud


def test_a_dry_run_and_a_broken_file_change_nothing(controller):
    revision = controller.status()["revision"]
    assert "2 to create" in import_text(controller, "[web]\nw[1:2]\n", "--dry-run").stdout
    refusal = import_text(controller, "[web]\nw1\nw[3:2]\n", status=1)
    assert "standard input:3: the range [3:2] runs backwards" in refusal.stderr
    assert controller.status()["revision"] == revision and not controller.items("/subclouds")


def test_a_second_import_follows_the_groups_and_keeps_the_rest(controller):
    controller.agent("site", "w1")
    import_text(controller, "[web]\nw1\nw2\n[db]\n")
    controller.cli("host", "label", "site/w1", "canary=true")
    import_text(controller, "[web]\n[db]\nw1\n")
    assert {name: labels for name, (labels, _) in hosts_of(controller).items()} == {
        "w1": {"db": "true", "canary": "true"}, "w2": {"web": "true"}}
    controller.wait_host("site", "w1", "available")
    assert "1 unchanged" in import_text(controller, "[web]\n[db]\nw1\n").stdout


def test_what_is_left_out_is_named_but_no_variable_is(controller):
    (controller.lab.folder / "host_vars").mkdir()
    path = controller.lab.folder / "hosts"
    path.write_text("[host]\nh ansible_password=hunter2 ansible_host={{x}}\n"
                    "[_private:children]\nhost\n[site:children]\n_private\n")
    result = controller.cli("host", "import", "-i", path, "--subcloud", "site")
    assert hosts_of(controller) == {"h": ({"site": "true"}, None)}
    for words in "group host is left out", "group _private is left out", "1 host (h)", "host_vars":
        assert words in result.stderr
    stored = b"".join(file.read_bytes() for file in controller.data.iterdir() if file.is_file())
    assert "hunter2" not in result.stdout + result.stderr + stored.decode("latin-1")


def test_a_host_may_be_in_as_many_groups_as_kolla_has(controller):
    def kolla(services):
        return "[control]\nctl[1:3]\n" + "".join(
            f"[service-{number}:children]\ncontrol\n" for number in range(services))

    import_text(controller, kolla(1023))
    assert len(controller.items("/hosts", select="service-1022")) == 3
    assert "more than 1024" in import_text(controller, kolla(1024), status=1).stderr
