"""A real musterd, and the ways to talk to it."""
import textwrap
from urllib.parse import urlencode

from .agent import Agent, Swarm
from .http import request
from .process import Process
from .waiting import wait_for

ADMIN = object()


class Controller(Process):
    """`args` are further flags; `wrapper` is a command that executes musterd, such as prlimit."""

    def __init__(self, lab, *args, data=None, wrapper=(), env=None):
        super().__init__(lab, "musterd", [], env)
        self.data = data or self.folder / "data"
        self.api_port = lab.port()
        self.agent_port = lab.port()
        self.url = f"http://127.0.0.1:{self.api_port}"
        self.argv = [*wrapper, lab.program("musterd"), "--data", self.data,
                     "--api-listen", f"127.0.0.1:{self.api_port}",
                     "--agent-listen", f"127.0.0.1:{self.agent_port}", *args]

    def start(self, wait=True):
        super().start()
        if wait:
            wait_for(lambda: "is ready" in self.run_log or not self.running, "musterd to be ready")
            assert self.running, f"musterd ended with {self.wait()}:\n{self.run_log}"
        return self

    @property
    def token(self):
        return (self.data / "admin.token").read_text().strip()

    def api(self, method, path, body=None, token=ADMIN, headers=None):
        """The Reply to a request. A path lies under /api/v1 unless it names another top level."""
        if not path.startswith(("/api/", "/healthz", "/readyz", "/metrics", "/index.html")):
            path = "/api/v1" + path
        token = self.token if token is ADMIN else token
        authorization = {"Authorization": f"Bearer {token}"} if token else {}
        return request(self.api_port, method, path, body, {**authorization, **(headers or {})})

    def get(self, path, **query):
        """The JSON of a GET that must succeed."""
        reply = self.api("GET", f"{path}?{urlencode(query)}" if query else path)
        assert reply.ok, f"GET {path}: {reply.status} {reply.text}"
        return reply.json

    def items(self, path, **query):
        """Every item of a list, from all its pages."""
        page = self.get(path, **query)
        items = page["items"]
        while page["next"]:
            page = self.get(path, **query, cursor=page["next"])
            items += page["items"]
        return items

    def cli(self, *args, status=0, env=None, stdin=""):
        """The Result of `muster ARGS`, which must exit with `status` unless that is None."""
        env = {"MUSTER_URL": self.url, "MUSTER_TOKEN": self.token, **(env or {})}
        result = self.lab.run("muster", *args, env=env, stdin=stdin)
        assert status in (None, result.status), f"muster {args}: {result}"
        return result

    def cli_json(self, *args, **options):
        return self.cli(*args, "-o", "json", **options).json

    def apply(self, text, *args, **options):
        """`muster apply` of this YAML text (dedented) or these bytes, saved in the lab's folder."""
        path = self.lab.folder / "fleet.yaml"
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return self.cli("apply", "-f", path, *args, **options)

    def idle_built_ins(self):
        """Aim the built-in checks at no host, for a test that counts audits. Call it first."""
        checks = {check["name"]: {"kind": check["kind"], "select": "no-such-label"}
                  for check in self.items("/checks")}
        reply = self.api("POST", "/apply", {"checks": checks})
        assert reply.ok, reply.text

    def join_token(self, subcloud=None, **options):
        """`options` are the other keys of the request: group, uses, ttl."""
        if subcloud:
            options["subcloud"] = subcloud
        reply = self.api("POST", "/join-tokens", options)
        assert reply.ok, reply.text
        return reply.json["token"]

    def agent(self, subcloud, name="host-1", *args, files=None, wait=True, **options):
        """Start an agent with these files in its root, and wait until its host is available."""
        agent = Agent(self.lab, self.join_token(subcloud), name, *args, **options)
        for path, content in (files or {}).items():
            agent.write(path, content)
        agent.start()
        if wait:
            self.wait_host(subcloud, name, "available")
        return agent

    def swarm(self, count, *args, prefix="sim", group="default", wait=True):
        """Start a swarm, and wait until all its subclouds are online."""
        token = self.join_token(group=group, uses=count)
        swarm = Swarm(self.lab, token, count, *args, prefix=prefix).start()
        if wait:
            wait_for(lambda: self.get("/subclouds", select=f"subcloud={prefix}-*", limit=1,
                                      availability="online")["total"] == count,
                     f"{count} subclouds of the swarm to be online", timeout=300)
        return swarm

    def status(self):
        return self.get("/status")

    def subcloud(self, name):
        return self.get(f"/subclouds/{name}")

    def check(self, subcloud, check):
        """{status, reason, observed_at}"""
        checks = self.subcloud(subcloud)["checks"]
        assert check in checks
        return checks[check]

    def wait_check(self, subcloud, check, status):
        """Wait until the check has this status, and return it."""
        def reached():
            seen = self.check(subcloud, check)
            assert seen["status"] == status, seen
            return seen
        return wait_for(reached, f"{check} to be {status} on {subcloud}")

    def wait_reason(self, subcloud, check, status, words):
        """Wait for this status with these words in its reason, and return the reason."""
        def reached():
            seen = self.check(subcloud, check)
            assert seen["status"] == status and words in seen["reason"], seen
            return seen
        return wait_for(reached, f"{check} to be {status} with {words!r}")["reason"]

    def wait_host(self, subcloud, name, availability):
        def reached():
            [host] = self.items("/hosts", select=f"subcloud={subcloud},host={name}") or [{}]
            assert host.get("availability") == availability, host
            return host
        return wait_for(reached, f"{subcloud}/{name} to be {availability}")
