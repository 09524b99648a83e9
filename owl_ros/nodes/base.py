"""What the nodes share: settings as parameters, the lifecycle, diagnostics and warnings."""

import re
import secrets
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, TypeVar

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from owl_ros.errors import CRASHED, REFUSED, OwlError, SettingError
from owl_ros.msg import InternalStatus
from owl_ros.nodes import topics
from owl_ros.nodes.worker import Job, Worker
from owl_ros.settings import NODES, NodeSettings

S = TypeVar("S", bound=NodeSettings)

_RCLPY_PARAMETERS = ("use_sim_time", "start_type_description_service")
_QUIET = 10.0  # Seconds before a warning is repeated


@dataclass
class Health:
    summary: str
    values: dict[str, object] = field(default_factory=dict)
    warning: str = ""
    error: str = ""


class AgentNode(LifecycleNode, Generic[S]):
    """A subclass acquires things in `configure` and `activate`, and never has to release them.

    Whatever it makes through the methods below, or puts on `resources`, is released in reverse
    order when the node leaves that state.
    """

    name: ClassVar[str]

    def __init__(self) -> None:
        super().__init__(self.name)
        self.exit_code: int | None = None  # Set when the process should end
        self._scopes: list[ExitStack] = []  # One while configured, and a second while active
        self._warned: dict[str, float] = {}
        self._warning_lock = threading.Lock()
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)  # Runs on while /clock is paused.
        self._declare_settings()
        self._last_status = None
        self.instance = secrets.randbits(64)  # Tells this process from one before a restart
        self._status = self.create_publisher(InternalStatus, topics.STATUS, topics.latched(10))
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_timer(1.0, self._publish_diagnostics, clock=self._steady)

    def configure(self) -> None:
        """Loads what the settings name, and makes the publishers."""
        raise NotImplementedError

    def activate(self) -> None:
        """Starts to take input."""
        raise NotImplementedError

    def check_settings(self, settings: S) -> None:
        """Refuses what this node could not follow. Called only while configured."""

    def apply_settings(self) -> None:
        """Makes a changed live setting govern the next frame. Called only while configured."""

    def health(self) -> Health:
        """Called only while active."""
        raise NotImplementedError

    @property
    def is_active(self) -> bool:
        return len(self._scopes) == 2

    # Resources

    @property
    def resources(self) -> ExitStack:
        return self._scopes[-1]

    def publisher(self, message_type: type, topic: str, qos: Any) -> Any:
        publisher = self.create_publisher(message_type, topic, qos)
        self.resources.callback(self.destroy_publisher, publisher)
        return publisher

    def subscribe(self, message_type: type, topic: str, callback: Callable, qos: Any) -> None:
        def take(message: Any) -> None:
            try:
                callback(message)
            except OwlError as error:
                self.warn(f"ignored a message on {self.resolve_topic_name(topic)}: {error}")

        subscription = self.create_subscription(message_type, topic, take, qos)
        self.resources.callback(self.destroy_subscription, subscription)

    def serve(self, service_type: type, name: str, callback: Callable) -> None:
        """A callback that is a coroutine holds up neither the node nor other requests."""
        group = ReentrantCallbackGroup()
        service = self.create_service(service_type, name, callback, callback_group=group)
        self.resources.callback(self.destroy_service, service)

    def every(self, seconds: float, callback: Job) -> None:
        timer = self.create_timer(seconds, callback, clock=self._steady)
        self.resources.callback(self.destroy_timer, timer)

    def worker(self, capacity: int) -> Worker:
        worker = Worker(self._run_or_exit, capacity)
        self.resources.callback(worker.close)
        return worker

    # Reporting

    def warn(self, text: str) -> None:
        """Logs each kind of warning at most every ten seconds. Its numbers may differ."""
        now, kind = time.monotonic(), re.sub(r"\d+", "", text)
        with self._warning_lock:
            self._warned = {k: then for k, then in self._warned.items() if now - then < _QUIET}
            if kind not in self._warned:
                self._warned[kind] = now
                self.get_logger().warning(text)

    def report(self, **fields: Any) -> None:
        """Tells replay how far this node has got, if that is news."""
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
        status = DiagnosticStatus(
            name=f"{self.get_namespace().rstrip('/')}/{self.get_name()}",
            hardware_id=self.get_namespace(),
            level=DiagnosticStatus.WARN if health.warning else DiagnosticStatus.OK,
            message=health.error or health.warning or health.summary,
            values=[KeyValue(key=key, value=str(value)) for key, value in health.values.items()],
        )
        if health.error:
            status.level = DiagnosticStatus.ERROR
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)

    # Parameters

    def _declare_settings(self) -> None:
        declared: Any = NODES[self.name]
        given = {name: parameter.value for name, parameter in self._parameter_overrides.items()}
        self.settings: S = declared.pick(_ours(given))
        for name, value in self.settings.model_dump(mode="json").items():
            descriptor = ParameterDescriptor(
                description=declared.model_fields[name].description,
                additional_constraints=declared.allowed(name),
                dynamic_typing=True,  # The settings check types, and take 1 for 1.0.
            )
            self.declare_parameter(name, value, descriptor, ignore_override=True)
        self.add_on_set_parameters_callback(self._on_parameters)

    def _on_parameters(self, parameters: list) -> Any:
        """Also applies the change, since Humble has no callback for after it."""
        old, changes = self.settings, _ours({p.name: p.value for p in parameters})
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
        while len(self._scopes) > keep:
            self._run(self._scopes.pop().close)
        self.report(ready=False)
        return TransitionCallbackReturn.SUCCESS

    def _enter(self, acquire: Job) -> Any:
        self._scopes.append(ExitStack())
        if self._run(acquire) == 0:
            return TransitionCallbackReturn.SUCCESS
        self.release(keep=len(self._scopes) - 1)
        return TransitionCallbackReturn.FAILURE

    def _run_or_exit(self, job: Job) -> None:
        if code := self._run(job):
            self.exit_code = code

    def _run(self, job: Job) -> int:
        """Logs a failure, which rclpy would swallow in a transition, and gives its exit code."""
        try:
            job()
        except OwlError as error:
            self.get_logger().error(str(error))
            return REFUSED
        except Exception:
            self.get_logger().fatal(traceback.format_exc())
            return CRASHED
        return 0


def _ours(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in _RCLPY_PARAMETERS}
