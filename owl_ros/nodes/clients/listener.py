"""Runs an agent, and subscribes to its output as any other ROS program would."""

import subprocess
import time
from collections.abc import Generator, Mapping
from contextlib import ExitStack, closing
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor

from owl_ros.errors import OwlError
from owl_ros.msg import ClassEvent, LabelArray
from owl_ros.nodes import topics
from owl_ros.nodes.launch.plan import make_plan
from owl_ros.nodes.launch.supervisor import Supervisor

_LINGER = 0.3  # Seconds to go on listening once the nodes have ended


def run_and_listen(arguments: Mapping[str, Any]) -> Generator[LabelArray | ClassEvent, None, None]:
    """Yields the labels and events of `owl run ARGUMENTS`, until it ends or this is closed.

    It starts no thread: messages are received, and crashed nodes restarted, only while the caller
    iterates.
    """
    plan = make_plan(arguments)
    plan.prepare()
    with ExitStack() as stack:
        messages: list[Any] = []
        executor = _listen(stack, plan.namespace, messages)
        agent = stack.enter_context(closing(Supervisor(plan, stdout=subprocess.DEVNULL)))
        deadline = float("inf")
        while time.monotonic() < deadline:
            executor.spin_once(timeout_sec=0.05)
            while messages:
                yield messages.pop(0)
            if code := agent.poll():
                raise OwlError("the agent stopped early. Its reason is above.")
            if code == 0:
                deadline = min(deadline, time.monotonic() + _LINGER)


def _listen(stack: ExitStack, namespace: str, messages: list[Any]) -> SingleThreadedExecutor:
    """Creates a node that appends labels and events to `messages`. `stack` destroys it."""
    context = rclpy.Context()  # Its own, so that Ctrl-C stays a KeyboardInterrupt.
    context.init(args=[])
    stack.callback(context.try_shutdown)
    node = rclpy.create_node("audience", namespace=namespace, context=context)
    stack.callback(node.destroy_node)
    node.create_subscription(LabelArray, topics.LABELS, messages.append, 1000)
    node.create_subscription(ClassEvent, topics.CLASS_EVENTS, messages.append, 1000)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    return executor
