"""The sealed records of a controller on SQLite, read and written with its key file."""
import base64
import hashlib
import json
import os
import sqlite3
from contextlib import closing

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

ROOTS = "authority/roots"


def cipher_of(controller):
    return AESGCM(hashlib.sha256((controller.data / "muster.key").read_bytes().strip()).digest())


def execute(controller, sql, *values):
    with closing(sqlite3.connect(controller.data / "muster.db")) as database, database:
        return database.execute(sql, values).fetchall()


def read_sealed(controller, key):
    [[text]] = execute(controller, "SELECT body FROM records WHERE key = ?", key)
    sealed = base64.b64decode(text)
    nonce, tag, ciphertext = sealed[:12], sealed[12:28], sealed[28:]
    return json.loads(cipher_of(controller).decrypt(nonce, ciphertext + tag, key.encode()))


def write_sealed(controller, key, body):
    nonce = os.urandom(12)
    sealed = cipher_of(controller).encrypt(nonce, json.dumps(body).encode(), key.encode())
    text = base64.b64encode(nonce + sealed[-16:] + sealed[:-16]).decode()
    execute(controller, "UPDATE records SET body = ? WHERE key = ?", text, key)
