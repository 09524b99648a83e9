"""Sends models from the manager to the classifiers.

Two latched topics carry a base and the patch that makes it the newest model. So a new class costs a
few rows, and a robot that joins late, or has missed any number of patches, needs two messages.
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
    """Publishes the manager's models as a base and patches, within a bandwidth limit.

    DDS sends each robot its own copy, so in a fleet a model may have to wait. After the first
    model, only the manager's worker thread calls the methods.

    Attributes:
        bytes_sent: The size of all bases and patches so far, each counted once.
        pending: The newest model, while it waits. A later `flush` sends it.
    """

    def __init__(self, node: Any, profile: Profile) -> None:
        self.bytes_sent = 0
        self.pending: Snapshot | None = None
        self._fingerprint = profile.fingerprint
        self._bases = node.publisher(InternalModel, topics.MODEL_BASE, topics.latched())
        self._patches = node.publisher(InternalModel, topics.MODEL, topics.latched())
        self._base: PatchBase | None = None
        self._patch_budget = 0  # Bytes. A new base is due when its patches would outweigh it.
        self._next_send_at = 0.0

    def publish(self, snapshot: Snapshot) -> None:
        """Sends a model, or keeps it in the place of the pending one until there is bandwidth."""
        self.pending = snapshot
        self.flush()

    def forget_base(self) -> None:
        """Makes the next model go out whole."""
        self._base = None

    def flush(self) -> None:
        """Sends the pending model, if there is one and the bandwidth limit allows it."""
        if not (snapshot := self.pending) or time.monotonic() < self._next_send_at:
            return
        self.pending, self._next_send_at = None, time.monotonic()
        patch = self._base.patch_for(snapshot).to_bytes() if self._base else b""
        if not self._base or len(patch) > self._patch_budget:
            self._base, self._base_id = PatchBase(snapshot), secrets.randbits(64)
            self._patch_budget = self._send(self._bases, snapshot.to_bytes())
            patch = self._base.patch_for(snapshot).to_bytes()
        self._patch_budget -= self._send(self._patches, patch)

    def _send(self, publisher: Any, data: bytes) -> int:
        """Publishes a base or a patch, delays the next model accordingly, and returns the size."""
        message = InternalModel(
            protocol=topics.PROTOCOL,
            fingerprint=self._fingerprint,
            base=self._base_id,
            snapshot=array.array("B", data),
        )
        publisher.publish(message)
        self.bytes_sent += len(data)
        extra_copies = max(publisher.get_subscription_count() - 1, 0)
        self._next_send_at += len(data) * extra_copies / _BANDWIDTH
        return len(data)


class ModelReceiver:
    """Joins each patch to its base, and calls `apply` with the model on the executor's thread.

    The two may arrive in either order. A base alone is not applied, since the classifier's cached
    model may be newer.

    Attributes:
        refusal: Why the manager's newest model is not in use, or "".
    """

    def __init__(self, node: Any, profile: Profile, apply: Callable[[Snapshot], None]) -> None:
        self.refusal = ""
        self._profile, self._apply = profile, apply
        self._received: dict[str, tuple[int, Snapshot]] = {}  # By topic: base id and content
        for topic in (topics.MODEL_BASE, topics.MODEL):
            name = node.settings.at_manager(topic)
            node.subscribe(InternalModel, name, partial(self._on_message, topic), topics.latched())

    def _on_message(self, topic: str, message: InternalModel) -> None:
        try:
            self._received[topic] = message.base, read_model(message, self._profile)
            base, patch = self._received.get(topics.MODEL_BASE), self._received.get(topics.MODEL)
            if base and patch and base[0] == patch[0]:
                self._apply(PatchBase(base[1]).patched(patch[1]))
                self.refusal = ""
        except OwlError as error:
            self.refusal = f"the manager's model is refused: {error}"
            raise


def read_model(message: InternalModel, profile: Profile) -> Snapshot:
    """Parses a base or a patch. Raises DataError for a wrong protocol, fingerprint or size."""
    check_sender(message, profile)
    if len(message.snapshot) > MAX_BYTES:
        raise DataError(f"it is over the limit of {MAX_BYTES // 2**20} MB")
    return Snapshot.from_bytes(message.snapshot.tobytes())
