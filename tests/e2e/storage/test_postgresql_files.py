"""The files that controllers share through PostgreSQL."""
import hashlib
import os

from harness import wait_for
from harness.servers.postgresql import Postgresql


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def test_only_old_files_that_nothing_names_leave_the_database(lab):
    server = Postgresql(lab)
    database = server.new_database()
    controller = lab.controller("--lease=1m", "--database", server.url(database))
    (lab.folder / "named").write_bytes(b"named")
    controller.apply("checks: {conf: {kind: file, path: /conf, source: named}}")
    for content in b"old", b"uploaded again", b"new":
        assert controller.api("PUT", f"/files/{sha256(content)}", content).ok
    controller.stop()

    server.sql(f"UPDATE muster.files SET stored_wall_ms = 0 WHERE sha256 <> '{sha256(b'new')}'",
               database)
    os.utime(controller.data / "files" / sha256(b"old"), (0, 0))
    for content in b"named", b"new":  # As on a standby that has never led.
        (controller.data / "files" / sha256(content)).unlink()

    def stored(table):
        return set(server.sql(f"SELECT sha256 FROM muster.{table}", database))
    controller.start()
    wait_for(lambda: sha256(b"old") not in stored("files"))
    controller.stop()
    kept = {sha256(content) for content in (b"named", b"uploaded again", b"new")}
    assert stored("files") == stored("file_chunks") == kept
