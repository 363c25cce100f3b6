"""The types of strategy that each era's VIM has, and what it takes to create one."""
import re
from datetime import date, datetime, timedelta
from typing import Any

from .eras import MASTER
from .request import Refusal
from .subcloud import Row

Keys = dict[str, Any]  # Each key's type, or a tuple of its values.
APPLY_TYPES = ("serial", "parallel", "ignore")
INSTANCES = {"default-instance-action": ("migrate", "stop-start")}
CONTROLLERS = {"controller-apply-type": APPLY_TYPES}
HOSTS_AT_ONCE_MAX = {"sw-patch": 100, "sw-upgrade": 10, "fw-update": 5, "kube-upgrade": 10,
                     "kube-rootca-update": 10, "system-config-update": 100}


def kinds(release: int) -> set[str]:
    return set(HOSTS_AT_ONCE_MAX) - {"system-config-update" if release < 10 else "sw-patch"}


def required_keys(release: int, kind: str) -> Keys:
    keys: Keys = {"storage-apply-type": APPLY_TYPES, "worker-apply-type": APPLY_TYPES}
    if kind == "sw-upgrade" and release < 10:
        return keys
    if kind == "kube-upgrade":
        keys["to-version"] = str
    return keys | INSTANCES | ({} if kind.startswith("kube-") else CONTROLLERS)


def optional_keys(release: int, kind: str) -> Keys:
    # Each key with its type of strategy, and the first and last release that takes it.
    spans: list[tuple[str, str, Any, int, int]] = [
        ("sw-patch", "swift-apply-type", APPLY_TYPES, 8, 8),
        ("sw-upgrade", "complete-upgrade", bool, 8, 8),
        ("sw-upgrade", "release", str, 10, 12),
        ("sw-upgrade", "release", list, MASTER, MASTER),
        ("sw-upgrade", "rollback", bool, 10, MASTER),
        ("sw-upgrade", "delete", bool, 10, MASTER),
        ("sw-upgrade", "snapshot", bool, 12, MASTER),
        ("sw-upgrade", "cleanup", bool, MASTER, MASTER),
        ("sw-upgrade", "kube-upgrade", str, MASTER, MASTER),
        ("sw-upgrade", "pre-upgrade-deploy", bool, MASTER, MASTER),
        ("kube-upgrade", "controller-apply-type", ("serial",), MASTER, MASTER),
        ("kube-rootca-update", "controller-apply-type", ("serial",), MASTER, MASTER),
        ("kube-rootca-update", "subject", str, 8, MASTER),
        ("kube-rootca-update", "expiry-date", str, 8, MASTER),
        ("kube-rootca-update", "cert-file", str, 8, 10),
        ("kube-rootca-update", "algorithm", str, MASTER, MASTER),
        ("kube-rootca-update", "key-size", int, MASTER, MASTER)]
    restrictions = ("strict", "relaxed", *(["permissive"] if release >= 10 else []))
    return {"max-parallel-worker-hosts": int, "alarm-restrictions": restrictions,
            **{key: shape for owner, key, shape, first, last in spans
               if owner == kind and first <= release <= last}}


def check_keys(body: Any, required: Keys, optional: Keys) -> None:
    if not isinstance(body, dict):
        raise Refusal(400, "The body is not an object")
    if missing := set(required) - set(body):
        raise Refusal(400, f"The key {min(missing)} is mandatory")
    for key, value in body.items():
        if not (shape := (required | optional).get(key)):
            raise Refusal(400, f"The key {key} is unknown")
        if not (value in shape if isinstance(shape, tuple) else isinstance(value, shape)):
            raise Refusal(400, f"The key {key} cannot be {value!r}")


def check_subject(subject: str) -> None:
    """Its parts are set apart by spaces, as in `O=Acme Corp CN=edge`."""
    names = {pair.split("=")[0] for pair in re.findall(r"([^=]+=[^=]+)(?:\s|$)", subject)}
    if "CN" not in names or names - {"C", "ST", "L", "O", "OU", "CN"}:
        raise Refusal(400, "A subject needs CN, and may also have C, ST, L, O and OU")


def check_expiry(expiry: str) -> None:
    try:
        day = datetime.strptime(expiry, "%Y-%m-%d").date()
    except ValueError:
        raise Refusal(400, "An expiry date is written YYYY-MM-DD") from None
    if day <= date.today() + timedelta(days=1):
        raise Refusal(400, "The new root CA must last for a day at least")


def settings_in(release: int, kind: str, body: Any) -> Row:
    """The settings of the strategy that the body asks for, with VIM's defaults."""
    check_keys(body, required_keys(release, kind), optional_keys(release, kind))
    if not 2 <= body.get("max-parallel-worker-hosts", 2) <= HOSTS_AT_ONCE_MAX[kind]:
        raise Refusal(400, "The key max-parallel-worker-hosts is out of range")
    if "subject" in body:
        check_subject(body["subject"])
    if "expiry-date" in body:
        check_expiry(body["expiry-date"])
    settings: Row = {"controller-apply-type": "serial", "swift-apply-type": "ignore",
                     "max-parallel-worker-hosts": 2, "default-instance-action": "migrate",
                     "alarm-restrictions": "strict", **body}
    if kind == "sw-upgrade" and release >= 10 and body["storage-apply-type"] == "parallel":
        settings["storage-apply-type"] = "serial"
    if kind == "kube-upgrade" and release >= 10:
        settings["to-version"] = "v" + body["to-version"].lower().removeprefix("v")
    return settings
