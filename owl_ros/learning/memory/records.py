"""The records that a memory is made of: sightings, classes, events and kept frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from hashlib import blake2b

import numpy as np

from owl_ros.arrays import Array, evenly, unit
from owl_ros.learning.memory.names import default_name
from owl_ros.learning.verdicts import UNKNOWN_ID, Kind

MAX_EXEMPLARS = 100  # The learned ones of each class
MAX_TAUGHT = 500  # The examples of each class that people have given, counter-examples included
SHOWN_THUMBNAILS = 8  # For each class, in messages and exports


class Status(IntEnum):
    """Whether a class is active, or how it ended. The values are `owl_ros/ClassInfo.status`'s."""

    ACTIVE = 0
    MERGED = 1
    RETIRED = 2
    FORGOTTEN = 3


class Change(IntEnum):
    """What happened to a class in an event.

    The values up to IMPORTED are `owl_ros/ClassEvent.type`'s. That message has none for the others,
    which are only logged, and take no sequence number.
    """

    DISCOVERED = 0
    TAUGHT = 1
    RENAMED = 2
    MERGED = 3
    SPLIT = 4
    RETIRED = 5
    FORGOTTEN = 6
    IMPORTED = 7
    IGNORED = 8
    RESTORED = 9
    REJECTED = 10
    EXAMPLE_REMOVED = 11

    @property
    def is_published(self) -> bool:
        return self <= Change.IMPORTED


_VERBS = {
    Change.FORGOTTEN: "forgot",
    Change.RESTORED: "stopped ignoring",
    Change.REJECTED: "gave a counter-example to",
    Change.EXAMPLE_REMOVED: "removed an example from",
}


class Role(IntEnum):
    """Who put a sighting in its class. It is true if a person did, and then it is never evicted."""

    LEARNED = 0
    TAUGHT = 1
    REJECTED = 2  # A person said that it is not of the class.


@dataclass(frozen=True, eq=False)
class Sighting:
    """One region, as it is kept for learning. Sightings compare and hash by identity.

    It may be of a new class, or an operator taught it.

    Attributes:
        embedding: (d,), of any length.
        stamp: The image's, in nanoseconds.
        track_id: 0 for an independent sighting, which belongs to no track.
        thumbnail: A JPEG, or empty. Learning never decodes it.
    """

    embedding: Array
    stamp: int = 0
    track_id: int = 0
    robot: str = ""
    camera: str = ""
    thumbnail: bytes = b""
    role: Role = Role.LEARNED

    @property
    def example_id(self) -> int:
        """Identifies it to an operator, across restarts: a 48-bit hash of its embedding."""
        digest = blake2b(self.embedding.astype("<f4").tobytes(), digest_size=6).digest()
        return int.from_bytes(digest, "big")


@dataclass(frozen=True, eq=False)
class KeptFrame:
    """A whole picture, with its n ≥ 1 objects that are of no known class.

    Attributes:
        jpeg: The picture. Learning never decodes it.
        boxes: (n, 4) x, y, width and height, in fractions of the frame.
        embeddings: (n, d), of any length.
    """

    jpeg: bytes
    boxes: Array
    embeddings: Array


@dataclass(frozen=True)
class Evidence:
    """What the classifier sends to the manager for one frame or batch.

    Attributes:
        labelled: How many regions were labelled, including those that are known or withheld.
        frame: The whole picture, with a box for each sighting, if it may be kept.
    """

    labelled: int
    sightings: Sequence[Sighting]
    frame: KeptFrame | None = None


@dataclass(frozen=True)
class ClassRecord:
    """One class in the memory: known or discovered, active or ended.

    Every field but the last two is a column of the state file.

    Attributes:
        merged_into: The class that it was merged into, or −1.
        suggested_name: A name that the agent proposes, or empty.
        named: Whether an operator gave it its name.
        taught: Whether an operator taught it, or merged a class into it.
        born: The first model version that had it.
        sightings: How many sightings have been counted for it.
        first_seen, last_seen: Image stamps, in nanoseconds.
        robot: The robot that saw it first.
        ignored: Whether what looks like it is neither reported, learned nor mapped.
        exemplars: The sightings that define a discovered class, or that an operator has added to
            a known one: all that were taught, and up to `MAX_EXEMPLARS` learned ones.
        counter_examples: The sightings that an operator has said are not of this class.
    """

    class_id: int
    name: str
    status: Status = Status.ACTIVE
    merged_into: int = UNKNOWN_ID
    suggested_name: str = ""
    named: bool = False
    taught: bool = False
    born: int = 0
    sightings: int = 0
    first_seen: int = 0
    last_seen: int = 0
    robot: str = ""
    ignored: bool = False
    exemplars: tuple[Sighting, ...] = ()
    counter_examples: tuple[Sighting, ...] = ()

    @property
    def examples(self) -> tuple[Sighting, ...]:
        return self.exemplars + self.counter_examples

    @property
    def kind(self) -> Kind:
        return Kind.of(self.class_id)

    @property
    def protected(self) -> bool:
        """Whether it is an operator's, so that the learner must not end, split or merge it."""
        return self.named or self.taught or self.ignored

    @cached_property
    def is_multi_view(self) -> bool:
        """Whether a track or an operator says that its exemplars are one object, however unlike."""
        return self.protected or any(exemplar.track_id for exemplar in self.exemplars)

    @property
    def thumbnails(self) -> list[bytes]:
        return thumbnails(self.exemplars)


@dataclass(frozen=True)
class Event:
    """One change to a class. `str` gives its log line.

    Attributes:
        sequence: Its number. A memory's events count from 1.
        record: The class after the change.
        others: The class that it was merged into, or the one that was split from it.
        previous_name: Its name before a rename.
    """

    sequence: int
    change: Change
    record: ClassRecord
    others: tuple[int, ...] = ()
    previous_name: str = ""

    def __str__(self) -> str:
        verb, record = _VERBS.get(self.change, self.change.name.lower()), self.record
        if self.change is Change.RENAMED:
            return f'renamed class {record.class_id} to "{record.name}"'
        name = f' "{record.name}"' if record.name != default_name(record.class_id) else ""
        other = {Change.MERGED: " into {}", Change.SPLIT: ", giving {}"}.get(self.change, "")
        count = f" ({record.sightings} sighting{'s' * (record.sightings != 1)})"
        count *= self.change.is_published
        return f"{verb} class {record.class_id}{name}{count}{other.format(*self.others)}"


def with_examples(classes: Mapping[int, ClassRecord]) -> dict[int, ClassRecord]:
    """By id, the classes in use that have examples: every discovered one, and some known ones.

    A known one gets those of the named class that is merged into it.
    """
    holders = [record for record in classes.values() if record.exemplars or record.counter_examples]
    found = {record.class_id: record for record in holders if record.status is Status.ACTIVE}
    for named in (record for record in holders if record.status is Status.MERGED):
        known = found.get(named.merged_into, classes[named.merged_into])
        found[known.class_id] = replace(
            known,
            taught=True,
            exemplars=known.exemplars + named.exemplars,
            counter_examples=known.counter_examples + named.counter_examples,
        )
    return found


def unit_embeddings(sightings: Sequence[Sighting]) -> Array:
    """The sightings' embeddings, (n, d), at unit length."""
    return unit(np.stack([sighting.embedding for sighting in sightings]))


def thumbnails(sightings: Sequence[Sighting]) -> list[bytes]:
    """Up to `SHOWN_THUMBNAILS` JPEGs, spread evenly over the sightings."""
    jpegs = [sighting.thumbnail for sighting in sightings if sighting.thumbnail]
    return [jpegs[row] for row in evenly(len(jpegs), SHOWN_THUMBNAILS)]


def without_thumbnail(sighting: Sighting) -> Sighting:
    return replace(sighting, thumbnail=b"") if sighting.thumbnail else sighting
