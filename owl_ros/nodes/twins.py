"""Keeps a second agent out of a namespace, where it would take over the first one's labels."""

import hashlib
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from owl_ros.errors import REFUSED, OwlError
from owl_ros.msg import InternalStatus
from owl_ros.nodes import topics

_CLAIM_TIMEOUT = 2.0  # Seconds for a predecessor that is just ending
DISCOVERY_TIMEOUT = 5.0  # Seconds in which DDS finds a manager that runs already
_ADVICE = "Stop one of the two, or give each agent its own namespace:= or ROS_DOMAIN_ID."


def claim_name(namespace: str, name: str) -> socket.socket:
    """Reserves a node's name on this machine, until the socket is closed or the process ends.

    An abstract socket needs no disk, and is shared by exactly those that share a network interface.
    """
    claim, deadline = socket.socket(socket.AF_UNIX), time.monotonic() + _CLAIM_TIMEOUT
    while time.monotonic() < deadline:
        try:
            claim.bind(_address(namespace, name))
            return claim
        except OSError:
            time.sleep(0.1)
    claim.close()
    raise OwlError(f"another agent's {name} runs in the namespace {namespace}. {_ADVICE}")


def is_claimed(namespace: str, name: str) -> bool:
    """Whether that node runs on this machine."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as trial:
        trial.bind(_address(namespace, name))
        return False
    return True


def _address(namespace: str, name: str) -> str:
    key = f"{os.environ.get('ROS_DOMAIN_ID') or 0} {namespace} {name}"
    return f"\0owl_ros/{hashlib.sha256(key.encode()).hexdigest()}"


class TwinWatch:
    """Notices a manager in the same namespace on another machine.

    A manager that has just started then ends. One that has run for longer only warns, and calls
    `on_gone` when the other has left, so that it can publish its model again.
    """

    def __init__(self, node: Any, on_gone: Callable[[], None]) -> None:
        self._node, self._on_gone = node, on_gone
        self._started = time.monotonic()
        self._has_heard = self._has_twin = False
        node.subscribe(InternalStatus, topics.STATUS, self._on_status, topics.latched(10))
        node.every(0.5, self._check)

    @property
    def warning(self) -> str:
        text = f"another agent's manager runs in the namespace {self._node.get_namespace()}."
        return f"{text} {_ADVICE}" if self._has_twin else ""

    def _on_status(self, status: InternalStatus) -> None:
        if status.node == self._node.name and status.instance != self._node.instance:
            self._has_heard = True
            self._check()

    def _check(self) -> None:
        """A message shows that the other is alive, and the graph that it is not a bag's replay."""
        node, had_twin = self._node, self._has_twin
        if not self._has_heard:
            return
        publishers = node.get_publishers_info_by_topic(node.resolve_topic_name(topics.CLASSES))
        self._has_twin = sum(each.node_name == node.get_name() for each in publishers) > 1
        if self._has_twin and not had_twin:
            node.get_logger().error(self.warning)
            if time.monotonic() - self._started < DISCOVERY_TIMEOUT:
                node.exit_code = REFUSED
        elif had_twin and not self._has_twin:
            self._has_heard = False
            self._on_gone()
