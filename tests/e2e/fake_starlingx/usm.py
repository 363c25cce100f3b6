"""USM, which has the releases and their deployment from 24.09 on.

It refuses with 406, but for an upload or a commit that fails, which is 200 with `error` set.
"""
from .eras import MASTER
from .patch_file import PatchFile, Unreadable, read_patch, with_requirements
from .request import Refusal, Reply, Request
from .subcloud import Row, Subcloud

INSTALLED = ("deployed", "committed")
DELETABLE = ("available", "unavailable", "upload-failed")
CLOSABLE = ("completed", "start-done", "start-failed", "host-rollback-done")
CRASH = Refusal(500, "An internal error")


def done(info: str, **more: object) -> Reply:
    return 200, {"info": info, "warning": "", "error": "", **more}


def version_of(subcloud: Subcloud, release: str) -> list[int]:
    return [int(part) for part in subcloud.releases[release]["sw_version"].split(".")]


def in_state(subcloud: Subcloud, *states: str) -> list[str]:
    """The releases in these states, oldest first."""
    return sorted((release for release, row in subcloud.releases.items() if row["state"] in states),
                  key=lambda release: version_of(subcloud, release))


def move(subcloud: Subcloud, releases: list[str], state: str) -> None:
    for release in releases:
        subcloud.releases[release]["state"] = state


def listed(subcloud: Subcloud) -> list[Row]:
    """A release that is being uploaded is seen so once."""
    rows = [{"release_id": release, "component": release.rpartition("-")[0], "status": "REL",
             "unremovable": False, "reboot_required": True, "prepatched_iso": False,
             "requires": [], "packages": [], **row} for release, row in subcloud.releases.items()]
    if subcloud.hold_at != "uploading":
        move(subcloud, in_state(subcloud, "uploading"), subcloud.upload_ends_as)
    return rows


def deployments(subcloud: Subcloud) -> list[Row]:
    if not subcloud.deployment:
        return []
    rows = subcloud.releases
    before = in_state(subcloud, *INSTALLED, "removing")
    after = in_state(subcloud, *INSTALLED, "deploying")
    return [{"state": subcloud.deployment, "reboot_required": True,
             "from_release": rows[before[-1]]["sw_version"],
             "to_release": rows[after[-1]]["sw_version"]}]


def is_installable(subcloud: Subcloud, file: PatchFile) -> bool:
    """Everything in software.tar goes into an APT repository, which takes only packages."""
    scripts = {file.text("pre_install"), file.text("post_install")} - {""}
    return (file.text("sw_version").split(".")[:2] == subcloud.version.split(".") and
            all(name.endswith(".deb") for name in file.software) and scripts <= set(file.members))


def upload(subcloud: Subcloud, name: str, content: bytes) -> Reply:
    """Master takes a product release in the background, and only once."""
    subcloud.uploads[name] = content
    if busy := in_state(subcloud, "uploading"):
        raise Refusal(406, f"{busy[0]} is still being uploaded")
    if not name.endswith(".patch"):
        raise Refusal(406, f"The name {name} does not end in .patch")
    try:
        file = read_patch(content)
    except Unreadable:
        raise CRASH from None
    release = file.text("id")
    is_product = subcloud.era.release >= MASTER and bool(file.texts("metapackages"))
    if release in subcloud.releases:
        if is_product:
            raise Refusal(200, f"{release} is here already\n")
        return done(f"{release} was here already\n")
    if not is_installable(subcloud, file):
        raise Refusal(200, f"The upload of {release} failed\n")
    subcloud.releases[release] = {
        **file.row(), "state": "uploading" if is_product else "available",
        "packages": file.texts("packages/deb"), "unremovable": file.text("unremovable") == "Y",
        "reboot_required": file.text("reboot_required") != "N"}
    return done(f"{release} is uploaded\n",
                upload_info=[{name: {"id": release, "sw_release": file.text("sw_version")}}])


def delete(subcloud: Subcloud, releases: list[str]) -> Reply:
    required = [each for other, row in subcloud.releases.items() if other not in releases
                for each in row.get("requires", [])]
    for release in releases:
        if release not in subcloud.releases:
            raise Refusal(406, f"There is no release {release}\n")
        if subcloud.releases[release]["state"] not in DELETABLE:
            raise Refusal(406, f"The release {release} is in use\n")
        if subcloud.era.release >= MASTER and release in required:
            raise Refusal(406, f"Another release requires {release}\n")
    for release in set(releases):
        del subcloud.releases[release]
    return done("Deleted\n")


def commit(subcloud: Subcloud, releases: list[str]) -> Reply:
    """No era can commit: past these checks, each reads an attribute that a release lacks."""
    if any(row.get("status", "REL") != "REL" for row in subcloud.releases.values()):
        raise Refusal(200, "Nothing can be committed while a release is not a released one\n")
    if unknown := set(releases) - set(subcloud.releases):
        raise Refusal(200, f"There is no release {min(unknown)}\n")
    raise CRASH


def is_downgrade(subcloud: Subcloud, release: str) -> bool:
    return release in in_state(subcloud, *INSTALLED)[:-1]


def start_deployment(subcloud: Subcloud, release: str) -> None:
    """A later release comes with what it requires. An earlier one removes those after it."""
    if subcloud.deployment:
        raise Refusal(406, "A deployment is open already")
    if is_downgrade(subcloud, release):
        installed = in_state(subcloud, *INSTALLED)
        later = installed[installed.index(release) + 1:]
        for each in later:
            row = subcloud.releases[each]
            if row.get("unremovable") or row["state"] == "committed":
                raise Refusal(406, f"The release {each} cannot be removed")
        move(subcloud, later, "removing")
    else:
        move(subcloud, [each for each in with_requirements(subcloud.releases, release)
                        if each in in_state(subcloud, "available")], "deploying")
    subcloud.deployment = "start-done"


def close_deployment(subcloud: Subcloud) -> Reply:
    """Only now do the releases reach their last state, even if the deployment was `completed`."""
    is_completed = subcloud.deployment == "completed"
    if subcloud.deployment not in CLOSABLE:
        raise Refusal(406, f"A deployment can be deleted only when it is {', '.join(CLOSABLE)}")
    if str(subcloud.deployment).startswith("start-") and in_state(subcloud, "removing"):
        raise Refusal(406, "A removal that has begun cannot be deleted")
    move(subcloud, in_state(subcloud, "deploying"), "deployed" if is_completed else "available")
    move(subcloud, in_state(subcloud, "removing"), "available" if is_completed else "deployed")
    subcloud.deployment = None
    return done("The deployment is deleted")


def serve(subcloud: Subcloud, request: Request) -> Reply:
    match request.method, request.words_after("/v1/"):
        case "GET", ["release"]:
            return 200, listed(subcloud)
        case "GET", ["release", release] if release in subcloud.releases:
            return 200, next(row for row in listed(subcloud) if row["release_id"] == release)
        case "POST", ["release"]:
            if not (file := request.file()):
                raise Refusal(406, "There is no file")
            return upload(subcloud, *file)
        case "POST", ["release", "commit", *releases] | ["release", *releases, "commit"]:
            return commit(subcloud, releases)
        case "DELETE", ["release", *releases]:
            return delete(subcloud, releases)
        case "GET", ["deploy"]:
            return 200, deployments(subcloud)
        case "DELETE", ["deploy"] | ["deploy", "delete"]:
            return close_deployment(subcloud)
    return 404, b"Not Found"
