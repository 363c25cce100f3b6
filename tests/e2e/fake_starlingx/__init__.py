"""Fake StarlingX subclouds on loopback, written from StarlingX's source and not from a live one.

Each answers as the source of its era does, with messages in our own words. One thread serves any
number, each service on a port of its own. Tests read and set a subcloud's attributes directly. It
needs only the standard library, so that benchmarks can use it too.
"""
from .eras import ERAS, Era
from .server import Cloud
from .subcloud import PASSWORD, USER, Subcloud
from .sw_patch import BASE_COMMIT, commit_of

__all__ = ["BASE_COMMIT", "Cloud", "ERAS", "Era", "PASSWORD", "Subcloud", "USER", "commit_of"]
