"""Keystone, sysinv and fm, and the way from a request to its service."""
import json
import re
import secrets
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import parse_qs, urlsplit

from . import updates
from .subcloud import USER, Row, Subcloud

NOT_FOUND = 404, {"error_message": json.dumps({"faultstring": "Not found"})}
UNAUTHORIZED = 401, {"error": {"code": 401, "message": "Log in", "title": "Unauthorized"}}, {}


@dataclass
class Request:
    service: str
    method: str
    target: str
    headers: dict[str, str]
    body: bytes

    @property
    def path(self) -> str:
        return urlsplit(self.target).path


def catalog(subcloud: Subcloud) -> list[Row]:
    """Only the admin endpoints of its own region lead to their service."""
    decoy = subcloud.url("identity")
    return [{"type": service, "endpoints": [
        {"interface": interface, "region": region, "region_id": region, "url": url}
        for interface, region, url in (("admin", "SystemController", decoy),
                                       ("admin", subcloud.region, subcloud.url(service)),
                                       ("public", subcloud.region, decoy))]}
            for service in subcloud.services]


def log_in(subcloud: Subcloud, request: Request) -> tuple[int, Any, dict[str, str]]:
    auth = json.loads(request.body)["auth"]
    user = auth["identity"]["password"]["user"]
    if (user["name"], user["password"], auth["scope"]["project"]["name"]) != (
            USER, subcloud.password, "services"):
        subcloud.rejected_logins += 1
        return UNAUTHORIZED
    token = secrets.token_hex()
    subcloud.tokens[token] = time.monotonic() + subcloud.token_life_s
    issued = datetime(2020, 1, 1)  # Its clock is wrong.
    dates = {"issued_at": issued, "expires_at": issued + timedelta(seconds=subcloud.token_life_s)}
    body = {key: date.strftime("%Y-%m-%dT%H:%M:%S.%fZ") for key, date in dates.items()}
    return 201, {"token": {**body, "catalog": catalog(subcloud)}}, {"x-subject-token": token}


def kube_versions(subcloud: Subcloud) -> list[Row]:
    return [{"version": version, "target": version == subcloud.kubernetes,
             "state": "active" if version == subcloud.kubernetes else
             "available" if version > subcloud.kubernetes else "unavailable"}
            for version in subcloud.kubernetes_offered]


def list_at(subcloud: Subcloud, service: str, path: str) -> tuple[str, list[Row]] | None:
    if service == "faultmanagement":
        return ("alarms", subcloud.alarms) if path == "/v1/alarms" else None
    lists = {
        "servicegroup": ("sm_servicegroup", [
            {"service_group_name": name, "node_name": node, "state": node_state}
            for name, state in subcloud.groups.items()
            for node, node_state in (("controller-1", "standby"), ("controller-0", state))]),
        "isystems": ("isystems", [{"software_version": subcloud.version}]),
        "kube_upgrade": ("kube_upgrades", subcloud.kube_upgrades),
        "kube_versions": ("kube_versions", kube_versions(subcloud)),
        "ihosts": ("ihosts", [{"uuid": "0a-1b", "hostname": "controller-0"}]),
        "ihosts/0a-1b/pci_devices": ("pci_devices", subcloud.devices),
        **{key: (key, getattr(subcloud, key))
           for key in ("device_labels", "device_images", "device_image_state")},
    }
    if "patching" in subcloud.services:
        lists["loads/"] = "loads", [{"software_version": subcloud.version, "state": "active"}]
        lists["upgrade"] = "upgrades", subcloud.upgrades
    return lists.get(path.removeprefix("/v1/"))


def read(subcloud: Subcloud, request: Request) -> tuple[int, Any]:
    if (request.service, request.path) == ("faultmanagement", "/v1/alarms/summary"):
        seen = [alarm.get("severity") for alarm in subcloud.alarms]
        return 200, {key: seen.count(key.removesuffix("s"))
                     for key in ("critical", "major", "minor", "warnings")}
    if (request.service, request.path) == ("platform", "/v1/kube_rootca_update/get_cert_id"):
        return 200, {"cert_id": subcloud.root_ca_id, "error": ""}
    if not (found := list_at(subcloud, request.service, request.path)):
        return NOT_FOUND
    key, items = found
    first = int(parse_qs(urlsplit(request.target).query).get("marker", ["0"])[0])
    page: Row = {key: items[first:first + subcloud.page_size]}
    if len(page[key]) == subcloud.page_size:
        origin = subcloud.link_origin or subcloud.url(request.service).removesuffix("/v1")
        page["next"] = f"{origin}{request.path}?marker={first + subcloud.page_size}"
    return 200, page


def file_in(request: Request) -> tuple[str, bytes]:
    """The name and content of the one part of a multipart form."""
    boundary = request.headers["content-type"].split("boundary=")[1].encode()
    head, content = request.body.split(b"--" + boundary)[1].split(b"\r\n\r\n", 1)
    [name] = re.findall(r'name="file"; filename="([^"]+)"', head.decode())
    return name, content.removesuffix(b"\r\n")


def serve(subcloud: Subcloud, request: Request) -> tuple[int, Any]:
    content_type = request.headers.get("content-type", "")
    file = file_in(request) if content_type.startswith("multipart/form-data") else None
    if request.service == "patching":
        return updates.sw_patch(subcloud, request.method, request.path, file)
    if request.service == "usm":
        return updates.usm(subcloud, request.method, request.path, file)
    if request.service == "nfv":
        body = json.loads(request.body) if content_type == "application/json" else None
        return updates.vim(subcloud, request.method, request.path, body)
    return read(subcloud, request) if request.method == "GET" else NOT_FOUND


def answer(subcloud: Subcloud, request: Request) -> tuple[int, Any, dict[str, str]]:
    if request.path in subcloud.replies:
        return *subcloud.replies[request.path], {}
    if request.service == "identity":
        is_login = request.path == "/v3/auth/tokens"
        return log_in(subcloud, request) if is_login else (*NOT_FOUND, {})
    token = request.headers.get("x-auth-token", "")
    if not (subcloud.other_keystone(token) if subcloud.other_keystone
            else subcloud.tokens.get(token, 0) > time.monotonic()):
        return UNAUTHORIZED
    return *serve(subcloud, request), {}
