"""The manager's end of the robots' outboxes: each frame is learned from once, and acknowledged."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from rclpy.serialization import deserialize_message

from owl_ros.errors import DataError
from owl_ros.msg import InternalEvidence, InternalParcel, InternalReceipts
from owl_ros.nodes import topics
from owl_ros.nodes.conversions import check_sender
from owl_ros.storage.profile import Profile

MAX_SENDERS = 1000
MAX_BYTES = 8 * 2**20  # Of a parcel
_PRESENT = 10.0  # Seconds for which a robot counts after its last parcel


@dataclass
class _Sender:
    robot: str
    first_heard: float
    heard: float = 0.0
    taken: int = 0  # The number of its last frame that was learned from
    refusal: str = ""


class EvidenceReceiver:
    """`admit` runs on the executor's thread, and `unpack` on the one that learns."""

    def __init__(self, node: Any, profile: Profile) -> None:
        self.bytes_received = 0
        self._profile = profile
        self._senders: dict[int, _Sender] = {}  # The longest silent first
        self._lock = threading.Lock()
        self._has_news = False
        self._receipts = node.publisher(InternalReceipts, topics.RECEIPTS, 1)

    def admit(self, parcel: InternalParcel) -> None:
        now = time.monotonic()
        with self._lock:
            sender = self._senders.pop(parcel.sender, None) or _Sender(parcel.robot, now)
            self._senders[parcel.sender], sender.heard = sender, now
            if len(self._senders) > MAX_SENDERS:
                del self._senders[next(iter(self._senders))]
        self.bytes_received += len(parcel.frames)
        try:
            check_sender(parcel, self._profile)
            if len(parcel.frames) > MAX_BYTES:
                raise DataError(f"{parcel.robot} sent over {MAX_BYTES // 2**20} MB at once")
        except DataError as error:
            sender.refusal = str(error)
            raise

    def unpack(self, parcel: InternalParcel) -> Iterator[bytes]:
        """The frames that have not come before. Each counts as taken, even if it is damaged."""
        if not (sender := self._senders.get(parcel.sender)):
            return
        data, spans = parcel.frames.tobytes(), pairwise(accumulate(parcel.sizes, initial=0))
        for number, (start, end) in enumerate(spans, parcel.first):
            if sender.taken < number < 2**64:
                yield data[start:end]
                sender.taken = number
        self._has_news = True

    def acknowledge(self) -> None:
        """In one message for the whole fleet."""
        if self._has_news:
            self._has_news, present = False, self._present()
            numbers = [sender.taken for sender in present.values()]
            self._receipts.publish(InternalReceipts(senders=list(present), numbers=numbers))

    def robots(self) -> list[str]:
        return sorted({s.robot for s in self._present().values() if not s.refusal})

    def complaints(self) -> list[str]:
        """A classifier that restarts is a new sender too, but the old one then falls silent."""
        found, latest = [], dict[str, _Sender]()
        for sender in sorted(self._present().values(), key=lambda sender: sender.first_heard):
            if sender.refusal:
                found.append(f"refused: {sender.refusal}")
            elif (twin := latest.get(sender.robot)) and twin.heard > sender.first_heard + 1:
                found.append(f"two robots are called {sender.robot}. Give each its own namespace.")
            latest[sender.robot] = sender
        return list(dict.fromkeys(found))

    def _present(self) -> dict[int, _Sender]:
        with self._lock:
            since = time.monotonic() - _PRESENT
            return {key: sender for key, sender in self._senders.items() if sender.heard > since}


def read_frame(data: bytes) -> InternalEvidence:
    try:
        return deserialize_message(data, InternalEvidence)
    except Exception:  # The middleware's, or a text that is not UTF-8
        raise DataError("a frame of evidence is damaged") from None
