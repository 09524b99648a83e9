"""The manager's end of the evidence protocol: each frame is learned from once, and acknowledged.

`evidence_sender` describes the protocol.
"""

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
MAX_BYTES = 8 * 2**20  # The largest parcel that is accepted
_PRESENCE_TIMEOUT = 10.0  # Seconds for which a robot counts after its last parcel


@dataclass
class _Sender:
    """One run of one classifier.

    Attributes:
        first_seen, last_seen: When its first and latest parcels arrived, in monotonic seconds.
        last_frame: The number of its last frame that was learned from.
        refusal: Why a parcel of its was refused, or "".
    """

    robot: str
    first_seen: float
    last_seen: float = 0.0
    last_frame: int = 0
    refusal: str = ""


class EvidenceReceiver:
    """Checks and de-duplicates the parcels of all classifiers, and sends them receipts.

    `unpack` runs on the manager's worker thread, and the rest on the executor's. In lock step, the
    worker calls `acknowledge` too. The lock guards the table of senders.
    """

    def __init__(self, node: Any, profile: Profile) -> None:
        self.bytes_received = 0
        self._profile = profile
        self._senders: dict[int, _Sender] = {}  # By sender id, least recently seen first
        self._lock = threading.Lock()
        self._receipt_due = False
        self._receipts = node.publisher(InternalReceipts, topics.RECEIPTS, 1)

    def admit(self, parcel: InternalParcel) -> None:
        """Records a parcel's sender. Raises DataError for a wrong protocol, fingerprint or size."""
        now = time.monotonic()
        with self._lock:
            sender = self._senders.pop(parcel.sender, None) or _Sender(parcel.robot, now)
            self._senders[parcel.sender], sender.last_seen = sender, now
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
        """Yields the parcel's serialised frames that have not been yielded before.

        A frame counts as learned from once the caller asks for the next, even if it was damaged.
        """
        if not (sender := self._senders.get(parcel.sender)):
            return
        data, spans = parcel.frames.tobytes(), pairwise(accumulate(parcel.sizes, initial=0))
        for number, (start, end) in enumerate(spans, parcel.first):
            if sender.last_frame < number < 2**64:
                yield data[start:end]
                sender.last_frame = number
        self._receipt_due = True

    def acknowledge(self) -> None:
        """Publishes one receipt for the whole fleet, if a parcel was unpacked since the last."""
        if self._receipt_due:
            self._receipt_due, present = False, self._present()
            numbers = [sender.last_frame for sender in present.values()]
            self._receipts.publish(InternalReceipts(senders=list(present), numbers=numbers))

    def robots(self) -> list[str]:
        """The names of the robots that are present and not refused."""
        return sorted({s.robot for s in self._present().values() if not s.refusal})

    def warnings(self) -> list[str]:
        """Diagnostic texts for refused senders, and for two robots that share a name.

        A classifier that restarts is a second sender with the same name too, but the old one then
        falls silent. So two count as a clash only if they overlap by more than a second.
        """
        texts, latest = [], dict[str, _Sender]()
        for sender in sorted(self._present().values(), key=lambda sender: sender.first_seen):
            if sender.refusal:
                texts.append(f"refused: {sender.refusal}")
            elif (other := latest.get(sender.robot)) and other.last_seen > sender.first_seen + 1:
                texts.append(f"two robots are called {sender.robot}. Give each its own namespace.")
            latest[sender.robot] = sender
        return list(dict.fromkeys(texts))

    def _present(self) -> dict[int, _Sender]:
        """The senders whose last parcel came within `_PRESENCE_TIMEOUT`, by id."""
        with self._lock:
            since = time.monotonic() - _PRESENCE_TIMEOUT
            return {key: s for key, s in self._senders.items() if s.last_seen > since}


def read_frame(data: bytes) -> InternalEvidence:
    """Deserialises one frame of a parcel, or raises DataError."""
    try:
        return deserialize_message(data, InternalEvidence)
    except Exception:  # The middleware's own error, or a string that is not UTF-8
        raise DataError("a frame of evidence is damaged") from None
