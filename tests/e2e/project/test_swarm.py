"""What muster-swarm offers to benchmarks: sites of many hosts, and files that differ by host."""
import json
import signal

from harness import Swarm, wait_for

FLEET = "checks: {own: {kind: file, path: /etc/own, template: own.in}}"
HOSTS = ["sim-1/host-1", "sim-1/host-2", "sim-1/host-3", "sim-2/host-1", "sim-2/host-2"]


def wait_until_only(controller, in_sync):
    def reached():
        seen = {f"{host['subcloud']}/{host['name']}": host["sync"]
                for host in controller.items("/hosts")}
        assert seen == {name: "in-sync" if name in in_sync else "out-of-sync" for name in HOSTS}
        return True
    wait_for(reached, f"only {in_sync} to be in sync")


def test_hosts_share_sites_and_have_files_of_their_own(lab, controller):
    described = lab.folder / "hosts.json"
    described.write_text(json.dumps({"files": {"/etc/own": "$5 ${subcloud}/${host} ${other}"}}))
    (lab.folder / "own.in").write_text("$5 ${subcloud}/${host} ${other}")
    controller.apply(FLEET)
    swarm = Swarm(lab, controller.join_token(group="default", uses=5), 5,
                  "--site-size", 3, "--hosts", described).start()
    wait_until_only(controller, HOSTS)

    described.write_text(json.dumps({"files": {"/etc/own": "$5 ${subcloud}/host-2 ${other}"}}))
    swarm.send(signal.SIGHUP)
    wait_until_only(controller, ["sim-1/host-2", "sim-2/host-2"])
