"""`muster apply` warns of checks that no host can be in sync with at once."""
import json


def file(path="/etc/motd", **keys):
    return {"kind": "file", "path": path, **keys}


def package(**keys):
    return {"kind": "package", "name": "app", **keys}


def certificate(**keys):
    return {"kind": "certificate", "cert_file": "/etc/motd", "key_file": "/key",
            "names": ["a.test"], **keys}


CLASHING = [
    (file(content="a"), file(content="b")),
    (file(content="a"), file("/etc//./motd", content="b")),
    (file(content="a"), file("/etc/${labels.name}", content="b")),
    (file(), file(absent=True)),
    (file(mode="0600"), file(mode="o+r")),
    (file(owner="root"), file(owner="www-data:www-data")),
    (file(content="a"), certificate()),
    (certificate(), certificate(names=["b.test"])),
    (package(), package(absent=True)),
    (package(version="1.2"), package(version="1.3")),
    (package(version=">= 2"), package(version="> 1, < 2")),
]
AGREEING = [
    (file(content="a"), file(content="a", mode="0600")),
    (file(content="a"), file("/etc/${host}", content="b")),
    (file(content="a", select="region=eu"), file(content="b", select="region=us")),
    (file(mode="0600"), file(mode="go-w")),
    (file(owner="root"), file(owner="0:adm")),
    (file(mode="0600"), certificate()),
    (package(version="1.2"), package(version="1.2-3")),
    (package(version="> 1"), package(version="< 2")),
]


def warnings(controller, one, other, **sections):
    reply = controller.api("POST", "/apply?dry_run=true",
                           {"checks": {"one": one, "other": other}, **sections})
    assert reply.ok, reply.text
    return reply.json.get("warnings", [])


def test_pairs_that_clash_are_named_and_others_are_not(controller):
    controller.apply("subclouds: {berlin: {labels: {region: eu, name: motd}}}")
    controller.cli("host", "import", "-i", "-", "--subcloud", "berlin", stdin="till\n")
    for pair in CLASHING:
        [warning] = warnings(controller, *pair)
        assert "one and other clash: both apply to berlin/till" in warning
    for pair in AGREEING:
        assert warnings(controller, *pair) == [], pair


def test_a_clash_is_found_before_any_host_has_joined(controller):
    everywhere, in_eu = file(content="a"), file(content="b", select="region=eu")
    assert "any host that is selected" in warnings(controller, everywhere, in_eu)[0]
    [warning] = warnings(controller, file(content="a", select="subcloud=b*"), in_eu,
                         subclouds={"berlin": {"labels": {"region": "eu"}}})
    assert "any host that joins berlin" in warning


def test_the_command_warns_of_a_clash_with_a_stored_check_and_applies(controller):
    assert not controller.apply(json.dumps({"checks": {"motd": file(content="a")}})).stderr
    done = controller.apply(json.dumps({"checks": {"motd-eu": file(content="b")}}))
    assert "warning: the checks motd and motd-eu clash" in done.stderr
    assert "/etc/motd" in done.stderr and "1 created" in done.stdout
