"""Evidence waits on the robot until the manager says that it has learned from it."""

import array
import secrets
import time
from collections import deque
from itertools import accumulate, islice, takewhile
from typing import Any

from rclpy.serialization import serialize_message

from owl_ros.msg import InternalEvidence, InternalParcel, InternalReceipts
from owl_ros.nodes import topics

CAPACITY = 32 * 2**20  # Bytes
MOST_FRAMES = 10_000  # Frames of known things take next to no bytes.
_PARCEL = 2**18  # Bytes, unless one frame is larger
_PATIENCE = 2.0  # Seconds before a parcel is sent again, or an empty one


class EvidenceSender:
    """One parcel is under way at a time, so a busy manager gets fewer and larger ones.

    DDS's own reliability would not do: it forgets a reader that restarts or is cut off for long.
    """

    def __init__(self, node: Any, fingerprint: str, capacity: int = CAPACITY) -> None:
        self._robot = node.settings.robot or node.get_namespace().strip("/")
        self.dropped = 0  # The oldest frames, to make room
        self._fingerprint, self._capacity = fingerprint, capacity
        self._sender = secrets.randbits(64)
        self._frames: deque[bytes] = deque()
        self._first, self._size = 1, 0
        self._awaited = 0  # The number of the last frame that was sent
        self._sent_at = self._waiting_since = time.monotonic()
        at_manager = node.settings.at_manager
        self._parcels = node.publisher(InternalParcel, at_manager(topics.EVIDENCE), 1)
        node.subscribe(InternalReceipts, at_manager(topics.RECEIPTS), self._on_receipts, 1)
        node.every(0.2, lambda: self.send(again=time.monotonic() > self._sent_at + _PATIENCE))

    def __len__(self) -> int:
        return len(self._frames)

    @property
    def is_heard(self) -> bool:
        """DDS goes on counting a manager that was killed or cut off, so it must answer too."""
        overdue = self._frames and time.monotonic() - self._waiting_since > 2 * _PATIENCE
        return self._parcels.get_subscription_count() > 0 and not overdue

    def put(self, evidence: InternalEvidence) -> None:
        if not self._frames:
            self._waiting_since = time.monotonic()
        self._robot = evidence.robot
        self._frames.append(serialize_message(evidence))
        self._size += len(self._frames[-1])
        while self._size > self._capacity or len(self._frames) > MOST_FRAMES:
            self._pop()
            self.dropped += 1
        self.send()

    def _on_receipts(self, message: InternalReceipts) -> None:
        number = dict(zip(message.senders, message.numbers, strict=False)).get(self._sender, 0)
        while self._frames and self._first <= number:
            self._pop()
            self._waiting_since = time.monotonic()
        if number >= self._awaited:
            self._awaited = 0
        self.send()

    def _pop(self) -> None:
        self._size -= len(self._frames.popleft())
        self._first += 1

    def send(self, again: bool = False) -> None:
        """What waits, unless a parcel is under way and is not to be sent `again`."""
        is_due = again or (self._frames and not self._awaited)
        if not (is_due and self._parcels.get_subscription_count()):
            return
        fitting = takewhile(_PARCEL.__ge__, accumulate(map(len, self._frames)))
        frames = list(islice(self._frames, max(len(list(fitting)), 1)))
        self._awaited = self._first + len(frames) - 1 if frames else 0
        self._sent_at = time.monotonic()
        self._parcels.publish(
            InternalParcel(
                protocol=topics.PROTOCOL,
                fingerprint=self._fingerprint,
                robot=self._robot,
                sender=self._sender,
                first=self._first,
                sizes=array.array("I", map(len, frames)),
                frames=array.array("B", b"".join(frames)),
            )
        )
