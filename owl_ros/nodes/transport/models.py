"""Models on their way from the manager to the classifiers.

Two latched topics carry a base and the patch that makes it the newest model. So a new class costs
a few rows, and a robot that joins late, or has missed any number of patches, needs two messages.
"""

import array
import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from owl_ros.errors import DataError, OwlError
from owl_ros.learning.discovery.manager import MAX_MODEL_BYTES
from owl_ros.learning.model import Snapshot
from owl_ros.learning.model_patches import PatchBase
from owl_ros.msg import InternalModel
from owl_ros.nodes import topics
from owl_ros.nodes.conversions import check_sender
from owl_ros.storage.profile import Profile

MAX_BYTES = 4 * MAX_MODEL_BYTES  # Named classes never retire, so they may pass the manager's cap.
_BANDWIDTH = 20e6 / 8  # Bytes a second, for all the robots beyond the first


class ModelSender:
    """DDS sends each robot its own copy, so in a fleet a model may have to wait its turn."""

    def __init__(self, node: Any, profile: Profile) -> None:
        self.bytes_sent = 0
        self.waiting: Snapshot | None = None
        self._fingerprint = profile.fingerprint
        self._bases = node.publisher(InternalModel, topics.MODEL_BASE, topics.latched())
        self._patches = node.publisher(InternalModel, topics.MODEL, topics.latched())
        self._base: PatchBase | None = None
        self._credit = 0  # A new base is due when patches would cost more than the last one.
        self._free_at = 0.0

    def publish(self, snapshot: Snapshot) -> None:
        """It takes the place of one that waits."""
        self.waiting = snapshot
        self.flush()

    def flush(self) -> None:
        if not (snapshot := self.waiting) or time.monotonic() < self._free_at:
            return
        self.waiting, self._free_at = None, time.monotonic()
        if not self._base or len(patch := self._base.patch_for(snapshot).to_bytes()) > self._credit:
            self._base, self._number = PatchBase(snapshot), secrets.randbits(64)
            self._credit = self._send(self._bases, snapshot.to_bytes())
            patch = self._base.patch_for(snapshot).to_bytes()
        self._credit -= self._send(self._patches, patch)

    def _send(self, publisher: Any, data: bytes) -> int:
        publisher.publish(
            InternalModel(
                protocol=topics.PROTOCOL,
                fingerprint=self._fingerprint,
                base=self._number,
                snapshot=array.array("B", data),
            )
        )
        self.bytes_sent += len(data)
        self._free_at += len(data) * max(publisher.get_subscription_count() - 1, 0) / _BANDWIDTH
        return len(data)


class ModelReceiver:
    """The two may come in either order. A base alone is not used: the cache may be newer."""

    def __init__(self, node: Any, profile: Profile, apply: Callable[[Snapshot], None]) -> None:
        self.refusal = ""  # Why the manager's newest model is not in use
        self._profile, self._apply = profile, apply
        self._heard: dict[str, tuple[int, Snapshot]] = {}
        for topic in (topics.MODEL_BASE, topics.MODEL):
            name = node.settings.at_manager(topic)
            node.subscribe(InternalModel, name, partial(self._hear, topic), topics.latched())

    def _hear(self, topic: str, message: InternalModel) -> None:
        try:
            self._heard[topic] = message.base, read_model(message, self._profile)
            if len(self._heard) == 2 and len({number for number, _ in self._heard.values()}) == 1:
                base, patch = self._heard[topics.MODEL_BASE][1], self._heard[topics.MODEL][1]
                self._apply(PatchBase(base).patched(patch))
                self.refusal = ""
        except OwlError as error:
            self.refusal = f"the manager's model is refused: {error}"
            raise


def read_model(message: InternalModel, profile: Profile) -> Snapshot:
    check_sender(message, profile)
    if len(message.snapshot) > MAX_BYTES:
        raise DataError(f"it is over the limit of {MAX_BYTES // 2**20} MB")
    return Snapshot.from_bytes(message.snapshot.tobytes())
