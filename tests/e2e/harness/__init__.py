"""Real Muster processes for tests, on loopback and in a folder of their own.

    def test_drift_is_found(controller):
        agent = controller.agent("berlin", files={"/etc/motd": "hello\\n"})
        controller.apply("checks: {motd: {kind: file, path: /etc/motd, content: other}}")
        controller.wait_check("berlin", "motd", "out-of-sync")

The programs come from the folder in $MUSTER_BIN.
"""
from .agent import Agent, Swarm
from .controller import Controller
from .http import Reply
from .lab import Lab
from .namespace import Namespace, SmallDisk
from .process import REPOSITORY, Process, Result, is_alive, program
from .waiting import DEADLINE_S, wait_for

__all__ = ["Agent", "Controller", "DEADLINE_S", "Lab", "Namespace", "Process", "REPOSITORY",
           "Reply", "Result", "SmallDisk", "Swarm", "is_alive", "program", "wait_for"]
