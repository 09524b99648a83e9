"""The records of the object map, which the memory holds beside its classes."""

import math
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning.verdicts import UNKNOWN_ID, Kind

# Two measurements of one object's size agree within this fraction, once this many metres are added.
_SIZE_TOLERANCE, _SIZE_NOISE = 0.12, 0.02


class MapKey(NamedTuple):
    """Identifies a map by the settings `map_frame` and `map_id`."""

    frame: str = ""
    map_id: str = ""


class ObjectChange(IntEnum):
    """What happened to an object in an event. The values are `owl_ros/ObjectEvent.type`'s."""

    APPEARED = 0
    MOVED = 1
    GONE = 2
    MERGED = 3


@dataclass(frozen=True, eq=False)
class MappedObject:
    """One physical object at its place. Lengths are metres in its map's frame.

    Attributes:
        object_id: From 1. It is negative for a candidate, which is not in the memory yet.
        centre, extent: (3,) of its bounding box along the frame's axes.
        seen_from: (3,) the camera's position at its best view.
        surface: (k, 3) points on it, relative to `centre`. A camera that sees through them sees
            that it is gone.
        embedding: (d,) the mean of its views' unit-length embeddings.
        first_seen, placed_at, last_seen: Image stamps, in nanoseconds. `placed_at` is when it was
            first seen at its present place.
        sightings: The key frames that have shown it.
        views: Those that have shown it well. They are averaged in the arrays above.
        confidence: The mean objectness of those views, from 0 to 1.
        known_id, known_votes: The known class that it has been given, and by how many sightings
            that leads over all other verdicts. It may trail.
        discovered_id: The discovered class that it is a member of, or −1.
        picture: A JPEG of its best view, or empty.
        picture_quality: From 0 up. A better view replaces it.
        picture_embedding: The namer's, by which a text finds it. It is empty until computed.
        suggested_name, word_cosine: The vocabulary's nearest name to that, and how near it is.
        described_quality: That of the picture that those three are of, or 0.
    """

    object_id: int
    map_key: MapKey
    centre: Array
    extent: Array
    seen_from: Array
    surface: Array
    embedding: Array
    first_seen: int
    placed_at: int
    last_seen: int
    sightings: int = 0
    views: int = 0
    confidence: float = 0.0
    is_gone: bool = False
    known_id: int = UNKNOWN_ID
    known_votes: int = 0
    discovered_id: int = UNKNOWN_ID
    picture: bytes = b""
    picture_quality: float = 0.0
    picture_embedding: Array = field(default_factory=lambda: np.zeros(0, np.float32))
    suggested_name: str = ""
    word_cosine: float = 0.0
    described_quality: float = 0.0

    @property
    def class_id(self) -> int:
        """Its known class if that leads, or else its discovered one. It may have been merged."""
        return self.known_id if self.known_votes > 0 else self.discovered_id

    @cached_property
    def diagonal(self) -> float:
        return math.hypot(*self.extent.tolist())

    def with_class(self, class_id: int) -> "MappedObject":
        """The object with this known or discovered class, or for −1 with none."""
        if Kind.of(class_id) is Kind.KNOWN:
            return replace(self, known_id=class_id, known_votes=1)
        return replace(self, discovered_id=class_id, known_votes=min(self.known_votes, 0))

    def without_picture(self) -> "MappedObject":
        """The object without its picture, and without what was computed from that."""
        blank = replace(self, picture=b"", picture_quality=0.0, described_quality=0.0)
        return replace(blank, picture_embedding=self.picture_embedding[:0], suggested_name="")

    def size_misfit(self, other: "MappedObject") -> float:
        """The logarithm of the ratio of two objects' sizes, less what noise explains. From 0 up.

        The sizes are the height and the horizontal diagonal, which turning hardly changes.
        """
        own, others = ([math.hypot(*o.extent[:2]), o.extent[2]] for o in (self, other))
        ratios = ((a + _SIZE_NOISE) / (b + _SIZE_NOISE) for a, b in zip(own, others, strict=True))
        return max(0.0, *(abs(math.log(ratio)) - _SIZE_TOLERANCE for ratio in ratios))


@dataclass(frozen=True, eq=False)
class ObjectEvent:
    """One change to the map. `str` gives its log line.

    Attributes:
        sequence: Its number. A memory's object events count from 1.
        entry: The object after the change.
        previous_centre: (3,) where it was before.
        replaced_id: An entry that was the same object and has been removed, or 0.
    """

    sequence: int
    change: ObjectChange
    entry: MappedObject
    previous_centre: Array
    replaced_id: int = 0

    def __str__(self) -> str:
        verb = {
            ObjectChange.APPEARED: "appeared at",
            ObjectChange.MOVED: "moved to",
            ObjectChange.GONE: "is gone from",
            ObjectChange.MERGED: "is at",
        }[self.change]
        place = ", ".join(f"{metres:.2f}" for metres in self.entry.centre)
        replaced = f", and replaces object {self.replaced_id}" * bool(self.replaced_id)
        return f"object {self.entry.object_id} {verb} ({place}){replaced}"
