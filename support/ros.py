"""A real agent in processes of its own, and a node that talks to it over DDS."""

import os
import re
import signal
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import GetParameters, SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter, parameter_value_to_python
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from owl_ros.msg import ClassEvent, ClassList, Label, LabelArray
from owl_ros.nodes.conversions import to_image, to_time
from owl_ros.nodes.topics import latched
from support.command import OWL, assignments
from support.things import picture

PATIENCE = 60  # Seconds. Only a test that fails waits this long.


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return result


def is_alive(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def children_of(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        tasks = Path(f"/proc/{pid}/task").glob("*/children")
        return [int(child) for task in tasks for child in task.read_text().split()]
    return []


def image(pixels, stamp, frame_id="cam"):
    return to_image(pixels, Header(stamp=to_time(stamp), frame_id=frame_id))


class Probe:
    def __init__(self):
        self._context = rclpy.Context()
        self._context.init()
        self.node = rclpy.create_node("probe", context=self._context)
        self.health = defaultdict(dict)  # By the node's full name
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 100)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._spinning = True
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()

    def listen(self, message_type, topic, qos=1000):
        """A list that fills by itself."""
        messages = []
        self.node.create_subscription(message_type, topic, messages.append, qos)
        return messages

    def camera(self, topic, message_type=Image, qos=10):
        return self.node.create_publisher(message_type, topic, qos)

    def call(self, service_type, name, /, **fields):
        client = self.node.create_client(service_type, name)
        assert client.wait_for_service(PATIENCE)
        future = client.call_async(service_type.Request(**fields))
        eventually(future.done)
        return future.result()

    def close(self):
        self._spinning = False
        self._thread.join()
        self.node.destroy_node()
        self._context.shutdown()

    def _spin(self):
        while self._spinning:
            self._executor.spin_once(timeout_sec=0.05)

    def _on_diagnostics(self, message):
        for status in message.status:
            values = {pair.key: pair.value for pair in status.values}
            self.health[status.name] = {"level": status.level, "message": status.message, **values}


class RunningAgent:
    """`owl run`, with all that it publishes gathered in lists."""

    def __init__(self, probe, log_file, command=(OWL, "run"), environment=None, **arguments):
        self._probe, self._log_file = probe, log_file
        self.namespace = f"/{arguments['namespace']}"
        self.labels = probe.listen(LabelArray, f"{self.namespace}/labels")
        self.events = probe.listen(ClassEvent, f"{self.namespace}/class_events")
        self.classes = probe.listen(ClassList, f"{self.namespace}/classes", latched())
        self._stamp = 10**9
        with log_file.open("w") as log:
            self.process = subprocess.Popen(
                [*command, *assignments(arguments)],
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,
            )

    @property
    def log(self):
        return self._log_file.read_text()

    def children(self):
        """The nodes' processes. `ros2 launch` has a supervisor in between."""
        pids = children_of(self.process.pid)
        return [node for pid in pids for node in children_of(pid) or [pid]]

    def pid(self, node):
        """Of the process that runs it now, or None between a crash and the restart."""
        for pid in self.children():
            with suppress(FileNotFoundError, ProcessLookupError):
                if f"/lib/owl_ros/{node}\0" in Path(f"/proc/{pid}/cmdline").read_text():
                    return pid
        return None

    def kill(self, node, number=signal.SIGKILL):
        os.kill(pid := eventually(lambda: self.pid(node)), number)
        eventually(lambda: not is_alive(pid))

    def health(self, node):
        return self._probe.health[f"{self.namespace}/{node}"]

    def show(self, camera, pixels, after=33_000_000):
        self._stamp += after
        return self.send(camera, image(pixels, self._stamp))

    def send(self, camera, message):
        """The message's labels. It is repeated while nodes are still finding each other."""
        first, sent = len(self.labels), 0.0

        def answer():
            nonlocal sent
            assert self.process.poll() is None, self.log
            for labels in self.labels[first:]:
                if (labels.header, labels.camera) == (message.header, camera.topic_name):
                    return labels
            if time.monotonic() - sent > 1:
                sent = time.monotonic()
                camera.publish(message)
            return None

        return eventually(answer)

    def await_manager(self):
        eventually(lambda: self.health("classifier").get("level") == b"\x00")
        eventually(lambda: self.health("classifier")["state_uuid"] and self.classes)

    def set(self, node, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        service = f"{self.namespace}/{node}/set_parameters"
        return self._probe.call(SetParameters, service, parameters=parameters).results[0]

    def get(self, node, name):
        service = f"{self.namespace}/{node}/get_parameters"
        return parameter_value_to_python(
            self._probe.call(GetParameters, service, names=[name]).values[0]
        )

    def transition(self, node, *labels):
        service = f"{self.namespace}/{node}/change_state"
        return all(
            self._probe.call(ChangeState, service, transition=Transition(label=label)).success
            for label in labels
        )

    def finish(self):
        code = self.process.wait(2 * PATIENCE)
        assert "Traceback" not in self.log, self.log
        assert not re.search("XMLPARSER|_DEFAULT_PROFILES_FILE", self.log), self.log  # Fast DDS's
        return code

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.finish()


def discover(agent, camera, name="gear"):
    """Shows a new thing until it is recognised, and gives that label."""
    agent.await_manager()
    views = iter(range(10_000))

    def look():
        label = agent.show(camera, picture(name, next(views))).labels[0]
        return label.kind == Label.DISCOVERED and label

    return eventually(look)
