"""The manager's end of the evidence protocol: each frame is learned from once, and acknowledged.

`evidence_sender` describes the protocol.
"""

import threading
import time
from collections.abc import Iterator, Mapping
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
        dropped: How many of its frames were acknowledged although they could not be learned from.
        refusal: Why a parcel of its was refused, or "".
    """

    robot: str
    first_seen: float
    last_seen: float = 0.0
    last_frame: int = 0
    dropped: int = 0
    refusal: str = ""


class EvidenceReceiver:
    """Checks and de-duplicates the parcels of all classifiers, and sends them receipts.

    `unpack` runs on the manager's worker thread, and the rest on the executor's. In lock step, the
    worker calls `acknowledge` too. The lock guards the table of senders.

    `saved` has each sender's last frame that is in the state file, which an earlier manager may
    not have lived to acknowledge.
    """

    def __init__(self, node: Any, profile: Profile, saved: Mapping[int, int]) -> None:
        self.bytes_received = self.dropped = 0
        self._saved = dict(saved)
        self._profile = profile
        self._senders: dict[int, _Sender] = {}  # By sender id, least recently seen first
        self._lock = threading.Lock()
        self._receipt_due = False
        self._receipts = node.publisher(InternalReceipts, topics.RECEIPTS, 1)

    def admit(self, parcel: InternalParcel) -> None:
        """Records a parcel's sender. Raises DataError for a wrong protocol, fingerprint or size."""
        now = time.monotonic()
        with self._lock:
            new = _Sender(parcel.robot, now, last_frame=self._saved.get(parcel.sender, 0))
            sender = self._senders.pop(parcel.sender, new)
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

    def unpack(self, parcel: InternalParcel) -> Iterator[tuple[int, bytes]]:
        """Yields the parcel's serialised frames that have not been yielded before, with numbers.

        A frame counts as learned from once the caller asks for the next, even if it was damaged.
        """
        if not (sender := self._senders.get(parcel.sender)):
            return
        data, spans = parcel.frames.tobytes(), pairwise(accumulate(parcel.sizes, initial=0))
        for number, (start, end) in enumerate(spans, parcel.first):
            if sender.last_frame < number < 2**64:
                yield number, data[start:end]
                sender.last_frame = number
        self._receipt_due = True

    def count_dropped(self, sender_id: int) -> None:
        self.dropped += 1
        if sender := self._senders.get(sender_id):
            sender.dropped += 1

    def acknowledge(self) -> None:
        """Publishes one receipt for the whole fleet, if a parcel was unpacked since the last."""
        if self._receipt_due:
            self._receipt_due, present = False, self._present()
            numbers = [sender.last_frame for sender in present.values()]
            dropped = [sender.dropped for sender in present.values()]
            receipts = InternalReceipts(senders=list(present), numbers=numbers, dropped=dropped)
            self._receipts.publish(receipts)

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


def note_receipt(receipts: dict[int, int], sender_id: int, number: int) -> None:
    """Notes a frame in a memory's receipts, so that both are saved together."""
    receipts.pop(sender_id, None)
    receipts[sender_id] = number
    if len(receipts) > MAX_SENDERS:
        del receipts[next(iter(receipts))]


def read_frame(data: bytes) -> InternalEvidence:
    """Deserialises one frame of a parcel, or raises DataError."""
    try:
        return deserialize_message(data, InternalEvidence)
    except Exception:  # The middleware's own error, or a string that is not UTF-8
        raise DataError("a frame of evidence is damaged") from None
