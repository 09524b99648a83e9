"""The base class of the agent's nodes: settings as parameters, lifecycle, diagnostics, warnings."""

import os
import re
import secrets
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar, Generic, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from owl_ros.errors import CRASHED, REFUSED, OwlError, SettingError
from owl_ros.msg import InternalStatus
from owl_ros.nodes import topics
from owl_ros.nodes.launch.process import SUPERVISOR
from owl_ros.nodes.twins import claim_name
from owl_ros.nodes.worker import Job, Worker
from owl_ros.settings import NODES, NodeSettings
from owl_ros.settings_base import misspellings

S = TypeVar("S", bound=NodeSettings)

_LONG_JOB = 10.0  # Seconds of one job after which the supervisor looks whether the node hangs
_WARNING_INTERVAL = 10.0  # Seconds before a warning is repeated


@dataclass
class Health:
    """What a node publishes on /diagnostics, once a second.

    Attributes:
        summary: The status message when there is neither a warning nor an error.
        values: The diagnostic key-value pairs. Each value is published as text.
        warning, error: If not empty, it sets the level and replaces the summary. An error wins.
    """

    summary: str
    values: dict[str, object] = field(default_factory=dict)
    warning: str = ""
    error: str = ""


class AgentNode(LifecycleNode, Generic[S]):
    """A lifecycle node that declares its settings as parameters, and releases its own resources.

    A subclass acquires things in `configure` and `activate`, and never has to release them.
    Whatever it makes through the methods below, or puts on `resources`, is released in reverse
    order when the node leaves that state.

    One thread, the executor's, runs the transitions and every subscription, service and timer
    callback. Slow work belongs on a `worker`.

    Attributes:
        name: The node's name, and its key in `settings.NODES`.
        settings: The current parameters, validated. A change replaces the whole object.
        exit_code: None while the node runs. Any thread may set it to end the process.
        instance: A random 64-bit number, by which other nodes notice that this one has restarted.
    """

    name: ClassVar[str]

    def __init__(self) -> None:
        super().__init__(self.name)
        self._claim = ExitStack()  # Kilted destroys a node whose name has been refused, too.
        self._claim.enter_context(claim_name(self.get_namespace(), self.get_name()))
        self._workers: list[Worker] = []  # Those whose jobs should end
        self.exit_code: int | None = None
        self._scopes: list[ExitStack] = []  # One while configured, and a second while active
        self._warned_at: dict[str, float] = {}
        self._warning_lock = threading.Lock()
        self._steady_clock = Clock(clock_type=ClockType.STEADY_TIME)  # Ignores a paused /clock.
        self._declare_settings()
        self._last_status = None
        self.instance = secrets.randbits(64)
        self._status = self.create_publisher(InternalStatus, topics.STATUS, topics.latched(10))
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_timer(1.0, self._publish_diagnostics, clock=self._steady_clock)

    def configure(self) -> None:
        """Loads what the settings name, and creates the publishers."""
        raise NotImplementedError

    def activate(self) -> None:
        """Starts to process input."""
        raise NotImplementedError

    def check_settings(self, settings: S) -> None:
        """Raises SettingError if the node cannot use new settings. Called only while configured."""

    def apply_settings(self) -> None:
        """Applies a changed live setting from the next frame on. Called only while configured."""

    def health(self) -> Health:
        """The node's current diagnostics. Called only while active."""
        raise NotImplementedError

    @property
    def is_active(self) -> bool:
        return len(self._scopes) == 2

    @property
    def is_responsive(self) -> bool:
        """Whether every worker gets through its jobs."""
        return all(worker.busy_seconds < _LONG_JOB for worker in self._workers)

    @property
    def open_requests(self) -> int:
        """How many requests it has taken and not yet answered."""
        return 0

    def destroy_node(self) -> None:
        super().destroy_node()
        self._claim.close()

    # Resources

    def create_publisher(self, *arguments: Any, **options: Any) -> Any:
        return super().create_publisher(*arguments, **_no_events("Publisher") | options)

    def create_subscription(self, *arguments: Any, **options: Any) -> Any:
        return super().create_subscription(*arguments, **_no_events("Subscription") | options)

    @property
    def resources(self) -> ExitStack:
        """The stack that is closed when the node leaves its current state, active or configured."""
        return self._scopes[-1]

    def publisher(self, message_type: type, topic: str, qos: Any) -> Any:
        publisher = self.create_publisher(message_type, topic, qos)
        self.resources.callback(self.destroy_publisher, publisher)
        return publisher

    def subscribe(self, message_type: type, topic: str, callback: Callable, qos: Any) -> None:
        """Subscribes to a topic. An OwlError from the callback is logged as a warning."""

        def on_message(message: Any) -> None:
            try:
                callback(message)
            except OwlError as error:
                self.warn(f"ignored a message on {self.resolve_topic_name(topic)}: {error}")

        subscription = self.create_subscription(message_type, topic, on_message, qos)
        self.resources.callback(self.destroy_subscription, subscription)

    def serve(self, service_type: type, name: str, callback: Callable) -> None:
        service = self.create_service(service_type, name, callback, qos_profile=topics.requests())
        self.resources.callback(self.destroy_service, service)

    def every(self, seconds: float, callback: Job) -> None:
        """Starts a timer on the steady clock, so that it does not depend on simulated time."""
        timer = self.create_timer(seconds, callback, clock=self._steady_clock)
        self.resources.callback(self.destroy_timer, timer)

    def worker(self, capacity: int, niceness: int = 0, is_endless: bool = False) -> Worker:
        """Starts a thread for up to `capacity` waiting jobs. A job that raises ends the process.

        So does one that hangs, through the supervisor, unless the job `is_endless` by design.
        """
        worker = Worker(self._run_or_exit, capacity, niceness)
        if not is_endless:
            self._workers.append(worker)
            self.resources.callback(self._workers.remove, worker)
        self.resources.callback(worker.close)
        return worker

    # Reporting

    def warn(self, text: str) -> None:
        """Logs a warning, at most once in `_WARNING_INTERVAL`. Any thread may call it.

        Texts that differ only in their numbers count as the same warning.
        """
        now, kind = time.monotonic(), re.sub(r"\d+", "", text)
        with self._warning_lock:
            since = now - _WARNING_INTERVAL
            self._warned_at = {k: then for k, then in self._warned_at.items() if then > since}
            if kind not in self._warned_at:
                self._warned_at[kind] = now
                self.get_logger().warning(text)

    def report(self, **fields: Any) -> None:
        """Publishes these InternalStatus fields, which pace the replay, if they have changed."""
        status = InternalStatus(
            protocol=topics.PROTOCOL, node=self.name, instance=self.instance, **fields
        )
        if status != self._last_status:
            self._last_status = status
            self._status.publish(status)

    def _publish_diagnostics(self) -> None:
        if self.is_active:
            health = self.health()
        else:
            health = Health("", warning="inactive" if self._scopes else "unconfigured")
        level = DiagnosticStatus.WARN if health.warning else DiagnosticStatus.OK
        status = DiagnosticStatus(
            name=f"{self.get_namespace().rstrip('/')}/{self.get_name()}",
            hardware_id=self.get_namespace(),
            level=DiagnosticStatus.ERROR if health.error else level,
            message=health.error or health.warning or health.summary,
            values=[KeyValue(key=key, value=str(value)) for key, value in health.values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)

    # Parameters

    def _declare_settings(self) -> None:
        """Validates the parameter overrides, and declares one parameter for each setting."""
        settings_type: Any = NODES[self.name]
        overrides = {name: parameter.value for name, parameter in self._parameter_overrides.items()}
        for typo in misspellings(overrides):
            if SUPERVISOR not in os.environ:
                raise SettingError(typo)
            self.get_logger().warning(typo)  # An including launch file has set it, for any node.
        own = {
            name: value
            for name, value in overrides.items()
            if name in NODES[self.name].model_fields
        }
        self.settings: S = settings_type.parse(own)
        for name, value in self.settings.model_dump(mode="json").items():
            descriptor = ParameterDescriptor(
                description=settings_type.model_fields[name].description,
                additional_constraints=settings_type.allowed(name),
                dynamic_typing=True,  # The settings check types themselves, and accept 1 for 1.0.
            )
            self.declare_parameter(name, value, descriptor, ignore_override=True)
        self.add_on_set_parameters_callback(self._on_parameters)

    def _on_parameters(self, parameters: list) -> Any:
        """Validates a parameter change, on the thread that sets the parameters.

        It also applies the change, since Humble has no post-set callback.
        """
        old = self.settings
        changes = {p.name: p.value for p in parameters if p.name in type(old).model_fields}
        try:
            new = old.parse({**old.model_dump(exclude_unset=True), **changes})
            for name in (name for name in changes if getattr(new, name) != getattr(old, name)):
                if name == "autostart":
                    raise SettingError("autostart is read only when the process starts")
                if self._scopes and not old.is_live(name):
                    raise SettingError(
                        f"{name} is read when the node is configured. "
                        "Restart it, or deactivate it and clean it up first."
                    )
            if self._scopes:
                self.check_settings(new)
        except SettingError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings = new
        if self._scopes:
            self.apply_settings()
        return SetParametersResult(successful=True)

    # Lifecycle

    def on_configure(self, state: Any) -> Any:
        return self._enter(self.configure)

    def on_activate(self, state: Any) -> Any:
        return self._enter(self.activate)

    def on_deactivate(self, state: Any) -> Any:
        return self.release(keep=1)

    def on_cleanup(self, state: Any) -> Any:
        return self.release()

    def on_shutdown(self, state: Any) -> Any:
        return self.release()

    def release(self, keep: int = 0) -> Any:
        """Releases the resources of all states, or with `keep=1` only those of the active state."""
        while len(self._scopes) > keep:
            self._run(self._scopes.pop().close)
        self.report(ready=False)
        return TransitionCallbackReturn.SUCCESS

    def _enter(self, acquire: Job) -> Any:
        """Runs `configure` or `activate`. If that fails, it releases what was acquired so far."""
        self._scopes.append(ExitStack())
        if self._run(acquire) == 0:
            return TransitionCallbackReturn.SUCCESS
        self.release(keep=len(self._scopes) - 1)
        return TransitionCallbackReturn.FAILURE

    def _run_or_exit(self, job: Job) -> None:
        if code := self._run(job):
            self.exit_code = code

    def _run(self, job: Job) -> int:
        """Runs a job and logs any failure, which rclpy would swallow in a transition.

        Returns the exit code: 0, REFUSED for an OwlError, or CRASHED for any other exception.
        """
        try:
            job()
        except OwlError as error:
            self.get_logger().error(str(error))
            return REFUSED
        except Exception:
            self.get_logger().fatal(traceback.format_exc())
            return CRASHED
        return 0


def _no_events(entity: str) -> dict[str, Any]:
    """The option that leaves out rclpy's default QoS event handlers of a publisher or subscription.

    The events executor can crash when one that has them is destroyed. Humble has no such executor.
    """
    if not find_spec("rclpy.experimental"):
        return {}
    callbacks = getattr(import_module("rclpy.event_handler"), f"{entity}EventCallbacks")
    return {"event_callbacks": callbacks(use_default_callbacks=False)}
