"""examples/kolla, as docs/guides/kolla.md goes through it, with its stand-in for Docker."""
import os
import shutil

from harness import REPOSITORY

CONF = "/etc/kolla/neutron-l3-agent/neutron.conf"


def restarts(agent):
    return [float(line) for line in agent.path("restarts").read_text().split()]


def test_only_the_agents_whose_file_changed_are_restarted(lab, controller):
    example = shutil.copytree(REPOSITORY / "examples/kolla", lab.folder / "kolla")
    controller.cli("host", "import", "-i", example / "multinode", "--subcloud", "cloud")
    nodes = [controller.agent("cloud", f"network0{number}",
                              files={CONF: "old\n", "/owner": str(controller.pid)},
                              env={"PATH": f"{example}/stand-in:{os.environ['PATH']}"})
             for number in (1, 2, 3)]

    def roll_out():
        controller.cli("apply", "-f", example / "fleet.yaml")
        done = controller.cli_json("rollout", "start", "l3-conf", "l3-agent", "--delay", "300ms",
                                   "--soak", "100ms", "--wait")
        for node in nodes:
            assert node.path(CONF).read_text() == (example / f"conf/{node.name}.conf").read_text()
        return done["complete"], done["skipped"]

    assert roll_out() == (3, 0)
    for name in ("network01", "network03"):
        with (example / f"conf/{name}.conf").open("a") as conf:
            conf.write("debug = true\n")
    assert roll_out() == (2, 1)
    assert roll_out() == (0, 3)
    assert [len(restarts(node)) for node in nodes] == [2, 1, 2]
    assert abs(restarts(nodes[2])[1] - restarts(nodes[0])[1]) >= 0.3
