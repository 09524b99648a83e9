"""The extractor's subscriptions to /tf and /tf_static."""

import math
import threading
import time
from functools import partial
from typing import Any, NamedTuple

from rclpy.qos import QoSProfile, ReliabilityPolicy
from tf2_msgs.msg import TFMessage

from owl_ros.arrays import Array
from owl_ros.errors import TransformError
from owl_ros.mapping.transforms import MissingTransform, TransformBuffer
from owl_ros.nodes import topics
from owl_ros.sources.frame import TF, TF_QUEUE, TF_STATIC

# All in seconds
_MAX_WAIT = 0.1  # For which a frame waits for a late transform
_WAIT_INTERVAL = 1.0  # After a wait in vain, before another frame waits
_LOCK_STEP_QUIET = 0.25  # Without a message, after which the replay has no more for this frame
_LOCK_STEP_MAX_WAIT = 5.0  # Since another publisher may never fall quiet
_SILENCE = 2.0  # Without a message, after which TF no longer counts as arriving
_GRACE = 1.0  # For which a transform may be missing before a warning
_FAULT_LIFETIME = 10.0  # For which a frame's fault is kept, while only other frames are asked for


class _Fault(NamedTuple):
    """Why a frame has no pose. The times are monotonic seconds."""

    text: str
    warn_from: float
    last_seen: float


class TfFeed:
    """Gives the pose of a camera at an image's stamp, from the TF topics.

    A missing or broken TF tree never stops the labels. `pose` runs on one worker, and everything
    else on the executor's thread.
    """

    def __init__(self, node: Any) -> None:
        self._node = node
        self._buffer = TransformBuffer()
        self._arrived = threading.Condition()
        self._last_arrival = self._wait_from = -math.inf
        self._first_request = 0.0
        self._faults: dict[str, _Fault] = {}  # By source frame. It is replaced, never changed.
        self._last_warning = ""
        self._has_best_effort_subscription = False
        node.subscribe(TFMessage, TF, partial(self._on_message, False), TF_QUEUE)
        node.subscribe(TFMessage, TF_STATIC, partial(self._on_message, True), topics.latched(100))
        node.every(0.2, self._watch)

    @property
    def warning(self) -> str:
        """A warning that says why the map is not updated, or "".

        A transform that is merely missing is reported only after `_GRACE`.
        """
        now = time.monotonic()
        return next((fault.text for fault in self._faults.values() if now >= fault.warn_from), "")

    def pose(self, target: str, source: str, stamp: int, waits: bool = True) -> Array | None:
        """The (4, 4) matrix that takes points of `source` to `target`, or None if TF has none.

        `stamp` is in nanoseconds. With `waits`, a late transform is awaited briefly, as long as TF
        is arriving, and a missing one is reported.
        """
        if self._node.settings.lock_step:
            self._await_replay(target, source, stamp)
        elif waits:
            self._await_late(target, source, stamp)
        try:
            pose = self._buffer.lookup(target, source, stamp)
        except TransformError as error:
            if waits:
                self._note(source, error)
            return None
        self._note(source, None)
        return pose

    def _await_late(self, target: str, source: str, stamp: int) -> None:
        """Waits up to `_MAX_WAIT` for a missing transform, unless that has just been in vain."""

        def has_come() -> bool:
            return not isinstance(self._error(target, source, stamp, hold=True), MissingTransform)

        with self._arrived:
            may_wait = self._wait_from <= time.monotonic() < self._last_arrival + _SILENCE
            if may_wait and not self._arrived.wait_for(has_come, _MAX_WAIT):
                self._wait_from = time.monotonic() + _WAIT_INTERVAL

    def _await_replay(self, target: str, source: str, stamp: int) -> None:
        """Waits until more messages cannot change the pose, or the replay has sent all it has."""
        started = time.monotonic()
        self._first_request = self._first_request or started  # The first image may overtake TF.
        with self._arrived:
            if started - max(self._last_arrival, self._first_request) > _SILENCE:
                return
            while self._error(target, source, stamp, hold=False):
                is_overdue = time.monotonic() - started > _LOCK_STEP_MAX_WAIT
                if is_overdue or not self._arrived.wait(_LOCK_STEP_QUIET):
                    return

    def _error(self, target: str, source: str, stamp: int, hold: bool) -> TransformError | None:
        try:
            self._buffer.lookup(target, source, stamp, hold)
        except TransformError as error:
            return error
        return None

    def _note(self, source: str, error: TransformError | None) -> None:
        """Records how a lookup ended. One camera's success does not hide another's fault."""
        now = time.monotonic()
        faults = {s: f for s, f in self._faults.items() if now - f.last_seen < _FAULT_LIFETIME}
        previous = faults.pop(source, None)
        if error:
            warn_from = now + _GRACE * isinstance(error, MissingTransform)
            warn_from = min(warn_from, previous.warn_from) if previous else warn_from
            faults[source] = _Fault(f"the map is not updated: {error}", warn_from, now)
        self._faults = dict(sorted(faults.items()))
        self._log_warning()

    def _on_message(self, is_static: bool, message: TFMessage) -> None:
        with self._arrived:
            self._buffer.add_message(message, is_static)
            self._last_arrival = time.monotonic()
            self._arrived.notify()

    def _log_warning(self) -> None:
        if (warning := self.warning) and warning != self._last_warning:
            self._node.warn(warning)
        self._last_warning = warning

    def _watch(self) -> None:
        """Logs a new warning, and subscribes to best-effort TF once that is offered."""
        self._log_warning()
        if self._has_best_effort_subscription:
            return
        # The reliable subscription stays. A sample that comes twice is stored once.
        qos = QoSProfile(depth=TF_QUEUE, reliability=ReliabilityPolicy.BEST_EFFORT)
        publishers = self._node.get_publishers_info_by_topic(self._node.resolve_topic_name(TF))
        if any(publisher.qos_profile.reliability == qos.reliability for publisher in publishers):
            self._has_best_effort_subscription = True
            self._node.subscribe(TFMessage, TF, partial(self._on_message, False), qos)
