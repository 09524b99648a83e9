"""The classifier's end of the evidence protocol: evidence is kept until it is acknowledged.

A sender numbers its frames from 1, and publishes the oldest ones together in a parcel. The
manager's receipt gives the number of the last frame that it has learned from. A parcel without a
receipt is sent again. DDS's own reliability would not do: it forgets a reader that restarts or is
cut off for long.
"""

import array
import secrets
import time
from collections import deque
from itertools import accumulate, islice, takewhile
from typing import Any

from rclpy.serialization import serialize_message

from owl_ros.msg import InternalEvidence, InternalParcel, InternalReceipts
from owl_ros.nodes import topics

CAPACITY = 32 * 2**20  # Bytes of evidence that may wait
MAX_FRAMES = 10_000  # A second limit, since frames of known things take next to no bytes
_PARCEL_BYTES = 2**18  # The largest parcel, unless one frame is larger
_RESEND_AFTER = 2.0  # Seconds before a parcel is sent again, or an empty one as a heartbeat


class EvidenceSender:
    """A bounded queue of evidence that delivers itself to the manager, on the executor's thread.

    One parcel is in flight at a time, so a busy manager gets fewer and larger ones.

    Attributes:
        dropped: How many frames were discarded, oldest first, because the queue was full, or by a
            manager whose disk had failed.
    """

    def __init__(self, node: Any, fingerprint: str, capacity: int = CAPACITY) -> None:
        self._robot = node.settings.robot or node.get_namespace().strip("/")
        self.dropped = self._dropped_by_manager = 0
        self._fingerprint, self._capacity = fingerprint, capacity
        self._sender_id = secrets.randbits(64)
        self._frames: deque[bytes] = deque()
        self._first, self._size = 1, 0  # The oldest frame's number, and the bytes of all frames
        self._last_in_flight = 0  # The last frame's number in the unacknowledged parcel, or 0
        self._sent_at = self._waiting_since = time.monotonic()
        at_manager = node.settings.at_manager
        self._parcels = node.publisher(InternalParcel, at_manager(topics.EVIDENCE), 1)
        node.subscribe(InternalReceipts, at_manager(topics.RECEIPTS), self._on_receipts, 1)
        node.every(0.2, lambda: self.send(force=time.monotonic() > self._sent_at + _RESEND_AFTER))

    def __len__(self) -> int:
        return len(self._frames)

    @property
    def has_manager(self) -> bool:
        """Whether a manager is subscribed, and its receipts are not overdue.

        A subscription alone proves nothing: DDS still counts a manager that was killed or cut off.
        """
        overdue = self._frames and time.monotonic() - self._waiting_since > 2 * _RESEND_AFTER
        return self._parcels.get_subscription_count() > 0 and not overdue

    def put(self, evidence: InternalEvidence) -> None:
        """Queues one frame's evidence, and sends it at once unless a parcel is in flight."""
        if not self._frames:
            self._waiting_since = time.monotonic()
        self._robot = evidence.robot
        self._frames.append(serialize_message(evidence))
        self._size += len(self._frames[-1])
        while self._size > self._capacity or len(self._frames) > MAX_FRAMES:
            self._pop_oldest()
            self.dropped += 1
        self.send()

    def _on_receipts(self, message: InternalReceipts) -> None:
        receipts = zip(message.senders, message.numbers, message.dropped, strict=False)
        ours = (receipt[1:] for receipt in receipts if receipt[0] == self._sender_id)
        number, dropped = next(ours, (0, self._dropped_by_manager))
        self.dropped += max(0, dropped - self._dropped_by_manager)  # A new manager counts from 0.
        self._dropped_by_manager = dropped
        while self._frames and self._first <= number:
            self._pop_oldest()
            self._waiting_since = time.monotonic()
        if number >= self._last_in_flight:
            self._last_in_flight = 0
        self.send()

    def _pop_oldest(self) -> None:
        self._size -= len(self._frames.popleft())
        self._first += 1

    def send(self, force: bool = False) -> None:
        """Publishes the oldest frames as a parcel, if there are any and no parcel is in flight.

        With `force`, it publishes in any case, even an empty parcel. Nothing is sent without a
        subscriber.
        """
        is_due = force or (self._frames and not self._last_in_flight)
        if not (is_due and self._parcels.get_subscription_count()):
            return
        fitting = takewhile(
            lambda total: total <= _PARCEL_BYTES, accumulate(map(len, self._frames))
        )
        frames = list(islice(self._frames, max(len(list(fitting)), 1)))
        self._last_in_flight = self._first + len(frames) - 1 if frames else 0
        self._sent_at = time.monotonic()
        parcel = InternalParcel(
            protocol=topics.PROTOCOL,
            fingerprint=self._fingerprint,
            robot=self._robot,
            sender=self._sender_id,
            first=self._first,
            sizes=array.array("I", map(len, frames)),
            frames=array.array("B", b"".join(frames)),
        )
        self._parcels.publish(parcel)
