"""The way from a request to its service, and the shape of each service's refusals."""
import json
from typing import Any

from . import fm, sw_patch, sysinv, usm, vim
from .keystone import UNAUTHORIZED, accepts, log_in
from .request import Refusal, Reply, Request
from .subcloud import LOGIN, Subcloud

SERVICES = {"platform": sysinv.serve, "faultmanagement": fm.serve, "patching": sw_patch.serve,
            "usm": usm.serve, "nfv": vim.serve}


def worded(service: str, refusal: Refusal) -> Any:
    if service in ("patching", "usm"):
        return {"info": "", "warning": "", "error": refusal.reason}
    fault = {"faultcode": "Client" if refusal.status < 500 else "Server",
             "faultstring": refusal.reason, "debuginfo": None}
    return fault if service == "nfv" else {"error_message": json.dumps(fault)}


def serve(subcloud: Subcloud, request: Request) -> Reply:
    if request.service == "identity":
        return 404, {"error": {"code": 404, "message": "No such route", "title": "Not Found"}}
    if not accepts(subcloud, request):
        return (403, b"") if request.service == "nfv" else UNAUTHORIZED
    try:
        return SERVICES[request.service](subcloud, request)
    except Refusal as refusal:
        return refusal.status, worded(request.service, refusal)


def answer(subcloud: Subcloud, request: Request) -> tuple[int, Any, dict[str, str]]:
    if request.path in subcloud.replies:
        return *subcloud.replies[request.path], {}
    if request.service == "identity" and (request.method, request.path) == LOGIN:
        return log_in(subcloud, request)
    return *serve(subcloud, request), {}
