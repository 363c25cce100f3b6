"""sysinv's route for a new intermediate CA, and what cert-manager and cert-mon then make of it."""
import subprocess
import tempfile
from pathlib import Path

from .request import Refusal, Reply, Request
from .subcloud import Row, Subcloud

PEM_KEYS = ("root_ca_crt", "sc_ca_cert", "sc_ca_key")


def openssl(folder: str, command: str, *more: str) -> bool:
    return subprocess.run(["openssl", *command.split(), *more], cwd=folder,
                          capture_output=True).returncode == 0


def save(folder: str, delivery: Row) -> None:
    for key in PEM_KEYS:
        Path(folder, key).write_text(delivery[key])


def install_endpoints(subcloud: Subcloud) -> None:
    """Serve a new certificate from the last intermediate. Any thread may call this."""
    with tempfile.TemporaryDirectory() as folder:
        save(folder, subcloud.intermediates[-1])
        if not openssl(folder, "req -x509 -CA sc_ca_cert -CAkey sc_ca_key -out leaf -keyout key "
                       "-noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256",
                       "-days", str(subcloud.endpoint_days), "-subj", f"/CN={subcloud.address}",
                       "-addext", "basicConstraints=critical,CA:FALSE",
                       "-addext", f"subjectAltName=IP:{subcloud.address}"):
            return  # As with a key that does not fit: sysinv has said OK, and nothing comes of it.
        chain = Path(folder, "chain")
        chain.write_text("".join(Path(folder, name).read_text()
                                 for name in ("key", "leaf", "sc_ca_cert")))
        subcloud.serve_chain(chain)


def verify(delivery: Row) -> None:
    with tempfile.TemporaryDirectory() as folder:
        save(folder, delivery)
        if not openssl(folder, "verify -CAfile root_ca_crt root_ca_crt"):
            raise Refusal(400, "The root does not verify")
        if not openssl(folder, "verify -CAfile root_ca_crt sc_ca_cert"):
            raise Refusal(400, "The intermediate does not verify")


def renew(subcloud: Subcloud, request: Request) -> Reply:
    delivery = request.json()
    if delivery.get("certtype") != "intermediate-ca-cert":
        raise Refusal(400, "No such type of certificate")
    if subcloud.quotes_intermediates:
        raise Refusal(500, f"Cannot store {delivery['sc_ca_key'][100:]}")
    verify(delivery)
    subcloud.intermediates.append(delivery)
    if subcloud.installs_endpoints:
        install_endpoints(subcloud)
    return 200, {"result": "OK"}
