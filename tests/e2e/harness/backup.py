"""Taking backups and restoring them."""
import hashlib
import io
import tarfile


def back_up(controller, name="backup.tar"):
    controller.cli("backup", name)
    return controller.lab.folder / name


def restore(controller, backup, status=0):
    """Run a stopped controller's own command with --restore, and return what it said."""
    result = controller.lab.run("musterd", *controller.argv[1:], "--restore", backup)
    assert result.status == status, result
    return result.stderr


def successor(old, *args):
    """A controller with a new folder, not yet started, at the address of one that is gone."""
    new = old.lab.controller(*args, start=False)
    new.argv[new.argv.index("--agent-listen") + 1] = f"127.0.0.1:{old.agent_port}"
    new.agent_port = old.agent_port
    return new


def members_of(backup):
    with tarfile.open(backup) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def repacked(members, resum=True):
    """The bytes of an archive of these members, with new checksums unless told otherwise."""
    if resum:
        members = {name: body for name, body in members.items() if name != "SHA256SUMS"}
        members["SHA256SUMS"] = "".join(f"{hashlib.sha256(body).hexdigest()}  {name}\n"
                                        for name, body in members.items()).encode()
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as tar:
        for name, body in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(body)
            tar.addfile(header, io.BytesIO(body))
    return out.getvalue()


def declared(controller):
    """What operators have put into a controller, but for the admins that restores have added."""
    def column(path, *keys):
        return [[item[key] for key in keys] for item in controller.items(path)]
    return {"fleet": controller.cli_json("export"),
            "hosts": column("/hosts", "subcloud", "name"),
            "users": [user for user in column("/users", "name", "role")
                      if not user[0].startswith("admin-restored")],
            "secrets": column("/secrets", "name"),
            "patches": column("/patches", "id"),
            "roots": [root["sha256"] for root in controller.get("/ca")["roots"]],
            "service_ca": (controller.data / "service-ca.pem").read_text()}
