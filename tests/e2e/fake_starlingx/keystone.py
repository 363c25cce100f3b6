"""Keystone: logins, the catalog, and whether a token is good."""
import secrets
import time
from datetime import datetime, timedelta
from typing import Any

from .request import Request
from .subcloud import USER, Row, Subcloud

UNAUTHORIZED = 401, {"error": {"code": 401, "message": "Log in", "title": "Unauthorized"}}
ROLES = {(USER, "services"), ("admin", "admin")}  # Who has one in which project.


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
    """A user without a role in the project gets the same answer as a wrong password."""
    auth = request.json()["auth"]
    user = auth["identity"]["password"]["user"]
    scope = user["name"], auth["scope"]["project"]["name"]
    subcloud.login_scopes.append(scope)
    if scope not in ROLES or user["password"] != subcloud.password:
        subcloud.rejected_logins += 1
        return *UNAUTHORIZED, {}
    token = secrets.token_hex()
    subcloud.tokens[token] = time.monotonic() + subcloud.token_life_s
    issued = datetime(2020, 1, 1)  # Its clock is wrong.
    dates = {"issued_at": issued, "expires_at": issued + timedelta(seconds=subcloud.token_life_s)}
    body = {key: date.strftime("%Y-%m-%dT%H:%M:%S.%fZ") for key, date in dates.items()}
    return 201, {"token": {**body, "project": {"name": scope[1]}, "roles": [{"name": "admin"}],
                           "catalog": catalog(subcloud)}}, {"x-subject-token": token}


def accepts(subcloud: Subcloud, request: Request) -> bool:
    token = request.headers.get("x-auth-token", "")
    if subcloud.other_keystone:
        return bool(subcloud.other_keystone(token))
    return subcloud.tokens.get(token, 0) > time.monotonic()
