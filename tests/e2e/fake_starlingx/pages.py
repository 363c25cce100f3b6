"""Lists as sysinv and fm send them."""
from .request import Reply, Request
from .subcloud import Row, Subcloud


def page_of(subcloud: Subcloud, request: Request, key: str, items: list[Row]) -> Reply:
    """A full page has a `next` link, even if nothing follows."""
    first = int(request.query.get("marker", 0))
    page: Row = {key: items[first:first + subcloud.page_size]}
    if len(page[key]) == subcloud.page_size:
        origin = subcloud.link_origin or subcloud.url(request.service).removesuffix("/v1")
        page["next"] = f"{origin}{request.path}?marker={first + subcloud.page_size}"
    return 200, page
