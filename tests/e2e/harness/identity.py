"""What an agent's state folder holds, and what the controller says of its roots."""
import hashlib
import json
import re
import ssl
import subprocess


def saved(state):
    """The identity.json of this state folder."""
    return json.loads((state / "identity.json").read_text())


def fingerprints(pem):
    blocks = re.findall(r"-----BEGIN CERT.*?-----END CERTIFICATE-----", pem, re.DOTALL)
    return [hashlib.sha256(ssl.PEM_cert_to_DER_cert(block)).hexdigest() for block in blocks]


def x509_field(pem, name):
    """`name` is a flag of `openssl x509`: issuer, startdate, enddate."""
    done = subprocess.run(["openssl", "x509", "-noout", f"-{name}"], input=pem, text=True,
                          capture_output=True, check=True)
    return done.stdout.strip().split("=", 1)[1]


def expiry(pem):
    return ssl.cert_time_to_seconds(x509_field(pem, "enddate"))


def events_of(controller, prefix):
    return [event for event in controller.items("/events") if event["type"].startswith(prefix)]
