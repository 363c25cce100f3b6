"""A client of --dcmanager-listen that sends what the real dcmanager CLI was recorded sending."""
import html
import json
import re

from .http import request
from .process import REPOSITORY
from .waiting import wait_for

RECORDING = json.loads((REPOSITORY / "tests/e2e/data/dcmanager-exchanges.json").read_text())
STRATEGY = "/v1.0/sw-update-strategy"
BOUNDARY = "30f9a8bf140d40958a907a1e0d73fd86"
FORM_TYPE = f"multipart/form-data; boundary={BOUNDARY}"


def multipart(*parts):
    """Each part is a name, and text or a file: {filename, content}."""
    body = b""
    for name, value in parts:
        is_file = isinstance(value, dict)
        filename = f'; filename="{value["filename"]}"' if is_file else ""
        content = value["content"] if is_file else value
        head = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="{name}"{filename}\r\n\r\n'
        content = content if isinstance(content, bytes) else content.encode()
        body += head.encode() + content + b"\r\n"
    return body + f"--{BOUNDARY}--\r\n".encode()


def printed(reply):
    """What the CLI shows of an error page: its text, but for the first line."""
    assert reply.headers["Content-Type"].startswith("text/html"), reply.text
    text = re.sub("<[^>]*>", "", reply.text.partition("<body>")[2])
    return html.unescape(" ".join(line.strip() for line in text.strip().splitlines()[1:]))


def assert_has_keys(seen, wanted):
    if isinstance(wanted, dict):
        for key in wanted:
            assert key in seen, f"{key} is missing from {seen}"
            if isinstance(wanted[key], (dict, list)):
                assert_has_keys(seen[key], wanted[key])
    elif isinstance(wanted, list) and wanted:
        assert seen, "an empty list shows no keys"
        for item in seen:
            assert_has_keys(item, wanted[0])


class Dcmanager:
    """Starts a controller with these further flags, and logs in as its admin."""

    def __init__(self, lab, *args):
        self.port = lab.port()
        self.controller = lab.controller("--dcmanager-listen", f"127.0.0.1:{self.port}", *args)
        self.replayed = []
        self.log_in()

    def ask_token(self, **identity):
        return request(self.port, "POST", "/v3/auth/tokens", {"auth": {"identity": identity}})

    def log_in(self, user="admin", password=None):
        password = password or self.controller.token
        reply = self.ask_token(password={"user": {"name": user, "password": password}})
        assert reply.status == 201, reply.text
        self.token = reply.headers["X-Subject-Token"]

    def send(self, method, path, body=None, form=None, content_type=None):
        headers = {"x-auth-token": self.token}
        if form is not None:
            body, content_type = multipart(*form.items()), FORM_TYPE
        if content_type:
            headers["Content-Type"] = content_type
        return request(self.port, method, path, body, headers)

    def ok(self, *args, **options):
        reply = self.send(*args, **options)
        assert reply.status == 200, reply.text
        return reply.json

    def refuses(self, status, words, *args, **options):
        reply = self.send(*args, **options)
        assert reply.status == status and words in printed(reply), (args, options, reply.text)

    def steer(self, action):
        return self.ok("POST", STRATEGY + "/actions", {"action": action})

    def steps(self):
        return self.ok("GET", STRATEGY + "/steps")["strategy-steps"]

    def step_states(self):
        return {step["cloud"]: step["state"] for step in self.steps()}

    def wait_state(self, state):
        def reached():
            assert self.ok("GET", STRATEGY)["state"] == state, self.steps()
            return True
        wait_for(reached, f"the strategy to be {state}")

    def carry_out(self, body):
        """Create a strategy, see it through and delete it. Returns the names of its subclouds."""
        self.ok("POST", STRATEGY, body)
        self.steer("apply")
        self.wait_state("complete")
        states = self.step_states()
        assert set(states.values()) == {"complete"}
        self.ok("DELETE", STRATEGY)
        return sorted(states)

    def recorded(self, command):
        """Send the requests of this command line, once for each client that words it its own way.

        A command that ends in "..." stands for the one line that begins so.
        """
        for exchange in RECORDING["exchanges"]:
            line = " ".join(exchange["argv"])
            if line == command or command.endswith("...") and line.startswith(command[:-3]):
                self.replayed.append(exchange)
                yield exchange, self.send(exchange["method"], exchange["path"],
                                          exchange.get("body"), exchange.get("form"))

    def run(self, command, after=None):
        """Replay a command that must succeed. `after` runs after each of its requests."""
        answers = []
        for exchange, reply in self.recorded(command):
            assert reply.status == 200, f"{command}: {reply.text}"
            assert_has_keys(reply.json, exchange["response"]["json"])
            answers.append(reply.json)
            if after:
                after()
        assert answers, f"{command} was not recorded"
        return answers[-1]

    def refused(self, command, status, words):
        replies = [reply for _, reply in self.recorded(command)]
        assert replies, f"{command} was not recorded"
        for reply in replies:
            assert reply.status == status and words in printed(reply), reply.text
