"""Certificates with any dates and names, and Debian's nginx to serve them."""
import ipaddress
import os
import shutil
import socket
from datetime import datetime, timedelta, timezone

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from .process import REPOSITORY, Process
from .waiting import wait_for

PEM = serialization.Encoding.PEM


def alternative_name(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


class Certificate:
    """A CA unless it has `names`, and its own issuer unless it has one. Days count from now."""

    def __init__(self, name, issuer=None, names=None, days=365, from_days=-400, key=None,
                 path_length=None, extension=None):
        now = datetime.now(timezone.utc).replace(microsecond=0)
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        self.until = now + timedelta(seconds=int(days * 86400))
        issuer = issuer or self
        draft = (
            x509.CertificateBuilder(issuer.subject, self.subject, self.key.public_key(),
                                    x509.random_serial_number())
            .not_valid_before(now + timedelta(days=from_days)).not_valid_after(self.until)
            .add_extension(x509.BasicConstraints(names is None, path_length), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(self.key.public_key()), False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer.key.public_key()), False))
        if names:
            draft = draft.add_extension(
                x509.SubjectAlternativeName(map(alternative_name, names)), critical=False)
        if extension:
            draft = draft.add_extension(extension, critical=False)
        self.pem = draft.sign(issuer.key, hashes.SHA256()).public_bytes(PEM).decode()
        self.key_pem = self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8,
                                              serialization.NoEncryption()).decode()

    @property
    def expiry(self):
        """As reasons write it."""
        return self.until.strftime("%Y-%m-%dT%H:%M:%SZ")

    def leaf(self, name="web", names=("127.0.0.1", "::1", "localhost"), days=90, **options):
        return Certificate(name, self, names, days, **options)


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def nginx_program():
    folders = [REPOSITORY / "build-test/tools/usr/sbin", "/usr/sbin", os.environ["PATH"]]
    nginx = shutil.which("nginx", path=os.pathsep.join(map(str, folders)))
    if not nginx:
        pytest.fail("nginx is missing; scripts/test fetches it")
    return nginx


# Without these, nginx makes folders in the machine's /var/lib.
NGINX_SCRATCH = "".join(f"{use}_temp_path scratch;"
                        for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))


class Nginx(Process):
    """Not yet started. Call serve() for each port first."""

    def __init__(self, lab):
        super().__init__(lab, "nginx", [])
        self.argv = [nginx_program(), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]
        self.servers = {}

    def serve(self, *chain, port=None, host="127.0.0.1", config="return 200;"):
        """Serve this chain, leaf first, or plain HTTP with none. Returns HOST:PORT."""
        port = port or self.lab.port()
        if chain:
            (self.folder / f"{port}.pem").write_text(
                "".join(each.pem for each in chain) + chain[0].key_pem)
            config = f"ssl_certificate {port}.pem; ssl_certificate_key {port}.pem; {config}"
        self.servers[port] = f"server {{ listen {host}:{port} {'ssl' if chain else ''}; {config} }}"
        return f"{host}:{port}"

    def start(self):
        last = self.lab.port()  # nginx listens in the order written.
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; events {{}}
            http {{ access_log access.log; {NGINX_SCRATCH} ssl_protocols TLSv1.2 TLSv1.3;
                    {' '.join(self.servers.values())} server {{ listen 127.0.0.1:{last}; }} }}""")
        super().start()
        wait_for(lambda: accepts(last) or not self.running, "nginx to listen")
        assert self.running, self.tail()
        return self
