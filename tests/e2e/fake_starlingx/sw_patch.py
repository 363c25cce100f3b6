"""sw-patch, which patches 22.12. It sends its refusals with the status 200, some only as `info`."""
import hashlib

from .patch_file import Unreadable, read_patch, with_requirements
from .request import Refusal, Reply, Request
from .subcloud import Row, Subcloud

CRASH = 500, b"Internal Server Error"
UNLISTED = ("base", "commit")  # A patch's row keeps its OSTree commits, but a query shows none.


def commit_of(patch: str) -> str:
    """The OSTree commit of a patch that a test has put into `patches`."""
    return hashlib.sha256(patch.encode()).hexdigest()


BASE_COMMIT = commit_of("")  # Of a subcloud without patches.


def refuse_if(patches: list[str], problem: str) -> None:
    if patches:
        raise Refusal(200, "".join(f"The patch {patch} {problem}\n" for patch in patches))


def done(info: str) -> Reply:
    return 200, {"info": info, "warning": "", "error": ""}


def in_repository(subcloud: Subcloud) -> list[str]:
    return [patch for patch, row in subcloud.patches.items() if row["repostate"] != "Available"]


def latest_commit(subcloud: Subcloud) -> str:
    for patch in reversed(in_repository(subcloud)):
        return str(subcloud.patches[patch].get("commit", commit_of(patch)))
    return BASE_COMMIT


def listed(subcloud: Subcloud, query: dict[str, str]) -> Row:
    shown = {patch: {"sw_version": subcloud.version, "status": "REL", "reboot_required": "Y",
                     "requires": [], **{key: row[key] for key in row if key not in UNLISTED}}
             for patch, row in subcloud.patches.items()}
    state = query.get("show", "").title()
    return {patch: row for patch, row in shown.items()
            if query.get("release") in (None, row["sw_version"]) and
            (state not in ("Available", "Applied", "Committed") or state == row["repostate"])}


def hosts(subcloud: Subcloud, is_settling: bool) -> list[Row]:
    is_current = all(row["patchstate"] == row["repostate"] for row in subcloud.patches.values())
    return [{"hostname": host["hostname"], "nodetype": host["personality"], "state": "idle",
             "sw_version": subcloud.version, "patch_current": is_current, "patch_failed": False,
             "requires_reboot": not is_current, "interim_state": is_settling}
            for host in subcloud.hosts]


def upload(subcloud: Subcloud, name: str, content: bytes) -> Reply:
    """The id is taken from the file's name, and the server trips if the metadata has another."""
    subcloud.uploads[name] = content
    patch = name.removesuffix(".patch")
    if patch == name:
        raise Refusal(200, f"The name {name} does not end in .patch\n")
    if patch in subcloud.patches:
        return done(f"{patch} was here already\n")
    try:
        file = read_patch(content)
    except Unreadable as error:
        raise Refusal(200, f"The patch {patch} is not valid: {error}\n") from None
    commits = {"base": file.text("contents/ostree/base/commit"),
               "commit": file.text("contents/ostree/commit1/commit")}
    if file.texts("contents/ostree") and not all(commits.values()):
        return CRASH
    if file.text("sw_version") != subcloud.version:
        raise Refusal(200, f"The patch {patch} is for {file.text('sw_version')}, "
                           "which is not installed\n")
    if file.text("id") != patch:
        return CRASH
    subcloud.patches[patch] = {
        **file.row(), **commits, "repostate": "Available", "patchstate": "Available",
        "unremovable": file.text("unremovable"),
        "reboot_required": "N" if file.text("reboot_required") == "N" else "Y"}
    return done(f"{patch} is available\n")


def in_order(subcloud: Subcloud, patches: list[str]) -> list[str]:
    """Of several patches the server keeps the longest chain of requirements, and all of that."""
    if len(patches) == 1:
        return patches
    chain = max((with_requirements(subcloud.patches, patch) for patch in patches), key=len)
    if len(chain) == 1 or set(chain) - set(subcloud.patches):
        raise Refusal(500, "Internal Server Error")
    return chain


def apply_one(subcloud: Subcloud, patch: str) -> str:
    row, latest = subcloud.patches[patch], latest_commit(subcloud)
    if row["repostate"] != "Available":
        return f"{patch} was in the repository already\n"
    if row.get("base") == "":
        return f"{patch} is not an OSTree patch\n"
    if row.get("base", latest) != latest:
        return f"{patch} was not built on this system's latest commit\n"
    was_installed = row["patchstate"] == "Partial-Remove"
    row.update(repostate="Applied", patchstate="Applied" if was_installed else "Partial-Apply")
    subcloud.patches[patch] = subcloud.patches.pop(patch)
    return f"{patch} is in the repository\n"


def apply(subcloud: Subcloud, patches: list[str]) -> Reply:
    patches = in_order(subcloud, patches)
    present = in_repository(subcloud) + patches
    refuse_if([required for patch in patches
               for required in subcloud.patches[patch].get("requires", [])
               if required not in present], "is required, and is not applied")
    return done("".join(apply_one(subcloud, patch) for patch in patches))


def remove(subcloud: Subcloud, patches: list[str], is_forced: bool = False) -> Reply:
    rows = {patch: subcloud.patches[patch] for patch in in_order(subcloud, patches)}
    refuse_if([patch for patch in rows if rows[patch].get("unremovable") == "Y" and not is_forced],
              "is unremovable")
    refuse_if([patch for patch in rows if rows[patch]["repostate"] == "Committed"], "is committed")
    refuse_if([required for other in in_repository(subcloud) if other not in rows
               for required in subcloud.patches[other].get("requires", []) if required in rows],
              "is required by another")
    for row in rows.values():
        if row["repostate"] == "Applied":
            is_installed = row["patchstate"] == "Applied"
            row.update(repostate="Available",
                       patchstate="Partial-Remove" if is_installed else "Available")
    return done("Removed from the repository\n")


def commit(subcloud: Subcloud, patches: list[str]) -> Reply:
    """What the patches require is committed with them."""
    rows = subcloud.patches
    refuse_if([patch for patch in rows if rows[patch].get("status", "REL") != "REL"],
              "is not a released one, so nothing can be committed")
    patches = [each for patch in patches for each in with_requirements(rows, patch)]
    refuse_if([patch for patch in patches
               if rows.get(patch, {}).get("patchstate") not in ("Applied", "Committed")],
              "is not applied on every host")
    for patch in patches:
        rows[patch].update(repostate="Committed", patchstate="Committed")
    return done("Committed\n")


def delete(subcloud: Subcloud, patches: list[str]) -> Reply:
    rows = subcloud.patches
    refuse_if([patch for patch in patches if rows[patch]["repostate"] != "Available" or
               rows[patch]["patchstate"] not in ("Available", "n/a")], "is in use")
    for patch in patches:
        del rows[patch]
    return done("Deleted\n")


CHANGES = {"apply": apply, "remove": remove, "commit": commit, "delete": delete}


def serve(subcloud: Subcloud, request: Request) -> Reply:
    match request.words_after("/v1/"):
        case ["query"]:
            return 200, {"pd": listed(subcloud, request.query)}
        case ["query_hosts"]:
            return 200, {"data": hosts(subcloud, subcloud.reads(request.path) % 2 == 1)}
        case ["upload"]:
            return upload(subcloud, *file) if (file := request.file()) else CRASH
        case [verb, *patches] if verb in CHANGES and patches:
            refuse_if([patch for patch in patches if patch not in subcloud.patches],
                      "does not exist")
            if verb == "remove" and request.query.get("removeunremovable") == "yes":
                return remove(subcloud, sorted(set(patches)), is_forced=True)
            return CHANGES[verb](subcloud, sorted(set(patches)))
    return 404, b"Not Found"
