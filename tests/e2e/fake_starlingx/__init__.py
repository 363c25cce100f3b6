"""Fake StarlingX subclouds on loopback, written from StarlingX's source and not from a live one.

One thread serves any number, each service on a port of its own. Tests read and set a subcloud's
attributes directly. It needs only the standard library, so that benchmarks can use it too.
"""
from .server import Cloud
from .subcloud import PASSWORD, USER, Subcloud

__all__ = ["Cloud", "PASSWORD", "Subcloud", "USER"]
