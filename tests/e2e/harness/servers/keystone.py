"""Debian's Keystone on SQLite, over TLS, locking users as StarlingX's does."""
import getpass
import grp
import json
import os
import sqlite3
import ssl
import subprocess
import sys
from contextlib import closing
from http.client import HTTPSConnection

from fake_starlingx import PASSWORD, USER

from ..certificates import accepts
from ..process import Process
from ..waiting import wait_for

START_S = 600
SERVER = """
import ssl, sys, wsgiref.simple_server
port, chain = int(sys.argv.pop(1)), sys.argv.pop(1)
from keystone.server.wsgi import initialize_public_application
server = wsgiref.simple_server.make_server("127.0.0.1", port, initialize_public_application())
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(chain)
server.socket = tls.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""


class Keystone(Process):
    def __init__(self, dc, token_life_s):
        super().__init__(dc.lab, "keystone", [])
        self.port, self.config = dc.lab.port(), self.folder / "keystone.conf"
        self.tls = ssl.create_default_context(cadata=dc.root.pem)
        self.argv = [sys.executable, "-c", SERVER, self.port, dc.chain]
        self.env = {"OS_KEYSTONE_CONFIG_FILES": self.config}
        self.config.write_text(
            f"[database]\nconnection = sqlite:///{self.folder}/keystone.db\n"
            f"[fernet_tokens]\nkey_repository = {self.folder}/keys\n"
            f"[fernet_receipts]\nkey_repository = {self.folder}/keys\n"
            f"[token]\nexpiration = {token_life_s}\n[identity]\npassword_hash_rounds = 4\n"
            "[security_compliance]\nlockout_failure_attempts = 5\nlockout_duration = 1800\n")

    def manage(self, *args):
        subprocess.run(["keystone-manage", "--config-file", self.config, *args], check=True,
                       capture_output=True, timeout=START_S)

    def start(self):
        # Or a cursor that Keystone leaves open would block its next write.
        with closing(sqlite3.connect(self.folder / "keystone.db")) as database:
            database.execute("PRAGMA journal_mode = WAL")
        self.manage("db_sync")
        self.manage("fernet_setup", "--keystone-user", getpass.getuser(),
                    "--keystone-group", grp.getgrgid(os.getgid()).gr_name)
        self.manage("bootstrap", "--bootstrap-username", USER, "--bootstrap-password", PASSWORD,
                    "--bootstrap-project-name", "services", "--bootstrap-region-id", "RegionOne")
        super().start()
        wait_for(lambda: accepts(self.port) or not self.running, "Keystone", START_S)
        assert self.running, self.tail()
        return self

    def stop(self):
        self.kill()

    def call(self, method, path, body=None, headers=None):
        connection = HTTPSConnection("127.0.0.1", self.port, context=self.tls)
        connection.request(method, f"/v3{path}", body and json.dumps(body),
                           {"Content-Type": "application/json", **(headers or {})})
        reply = connection.getresponse()
        reply.body = reply.read()
        connection.close()
        return reply

    def log_in(self, password=PASSWORD):
        """A token, or None."""
        domain = {"domain": {"name": "Default"}}
        return self.call("POST", "/auth/tokens", {"auth": {
            "identity": {"methods": ["password"],
                         "password": {"user": {"name": USER, "password": password, **domain}}},
            "scope": {"project": {"name": "services", **domain}}}}).getheader("X-Subject-Token")

    def create(self, noun, **keys):
        reply = self.call("POST", f"/{noun}s", {noun: keys}, {"X-Auth-Token": self.log_in()})
        assert reply.status == 201, reply.body
        return json.loads(reply.body)[noun]["id"]

    def accepts_token(self, token):
        return self.call("HEAD", "/auth/tokens?nocatalog",
                         headers={"X-Auth-Token": token, "X-Subject-Token": token}).status == 200

    @property
    def rejections(self):
        return self.log.count('"POST /v3/auth/tokens HTTP/1.1" 401')
