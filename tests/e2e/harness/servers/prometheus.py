"""A real Alertmanager, Prometheus's tools, and musterd's metrics."""
import os
import shutil

from ..http import request
from ..namespace import Namespace
from ..process import REPOSITORY, Process
from ..waiting import wait_for

UNPACKED = REPOSITORY / "build-test/tools"


def tool(*names):
    """One on the PATH, or else one that scripts/test has unpacked."""
    path = os.pathsep.join([os.environ["PATH"], str(UNPACKED / "usr/bin")])
    found = [where for name in names if (where := shutil.which(name, path=path))]
    assert found, f"{names[0]} is missing; scripts/test fetches it"
    return found[0]


def metrics(controller):
    """{'name{labels}': value}"""
    reply = controller.api("GET", "/metrics")
    assert reply.ok, reply.text
    samples = [line.rsplit(" ", 1) for line in reply.text.splitlines() if line[0] != "#"]
    return {series: float(value) for series, value in samples}


def set_admin(controller, admin, *hosts):
    """Returns the hosts' entities."""
    assert controller.api("POST", "/subclouds/a/hosts", {"hosts": dict.fromkeys(hosts, {})}).ok
    for host in hosts:
        assert controller.api("PATCH", f"/subclouds/a/hosts/{host}", {"admin": admin}).ok
    return [f"subcloud=a.host={host}" for host in hosts]


def delivery(controller, name, url):
    return metrics(controller)[f'muster_delivery_{name}{{receiver="{url}"}}']


class Alertmanager(Process):
    """Not yet started. It notifies nobody, and forgets its alerts when it stops."""

    def __init__(self, lab):
        program, wrapper = tool("prometheus-alertmanager", "alertmanager"), []
        if program.startswith(str(UNPACKED)):
            # Debian's build reads its templates from a fixed path.
            private = Namespace(lab, "mount")
            private.run("mount", "--bind", UNPACKED / "usr/share", "/usr/share")
            wrapper = private.wrapper
        super().__init__(lab, "alertmanager", [])
        self.port = lab.port()
        self.url = f"http://127.0.0.1:{self.port}"
        config = self.folder / "config.yml"
        config.write_text("{route: {receiver: nobody}, receivers: [{name: nobody}]}")
        self.argv = [*wrapper, program, f"--config.file={config}",
                     f"--storage.path={self.folder}/data", "--cluster.listen-address=",
                     f"--web.listen-address=127.0.0.1:{self.port}",
                     f"--web.external-url={self.url}"]

    def start(self):
        super().start()
        wait_for(lambda: self.is_ready() or not self.running, "Alertmanager to be ready")
        assert self.running, self.run_log
        return self

    def is_ready(self):
        try:
            return request(self.port, "GET", "/-/ready").ok
        except ConnectionError:
            return False

    def alerts(self):
        """Those that are firing."""
        return request(self.port, "GET", "/api/v2/alerts").json

    def wait_entities(self, entities):
        def reached():
            assert sorted(each["labels"]["entity"] for each in self.alerts()) == sorted(entities)
            return True
        wait_for(reached, "Alertmanager to hold just these alerts")
        return self.alerts()
