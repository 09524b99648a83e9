"""Mapped objects as users get them: from the command line, the console and the topics."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.objects import MapKey, MappedObject
from owl_ros.learning.verdicts import UNKNOWN_NAME, Kind

Vector = tuple[float, float, float]


class TrackName(NamedTuple):
    """Identifies the labels of one track."""

    robot: str
    camera: str
    track_id: int


@dataclass(frozen=True)
class ObjectInfo:
    """One object with its class's current id and name. `owl_ros/MappedObject` has the details.

    Attributes:
        first_seen, last_seen: In nanoseconds.
    """

    object_id: int
    is_gone: bool
    class_id: int
    name: str
    suggested_name: str
    confidence: float
    position: Vector
    extent: Vector
    seen_from: Vector
    first_seen: int
    last_seen: int
    sightings: int
    tracks: tuple[TrackName, ...] = ()

    @classmethod
    def of(
        cls, entry: MappedObject, memory: Memory, tracks: Sequence[TrackName] = ()
    ) -> "ObjectInfo":
        """The suggested name is the object's own, or else its class's. A known object has none."""
        record = memory.classes.get(class_id := memory.resolve_id(entry.class_id))
        suggested = entry.suggested_name or (record.suggested_name if record else "")
        return cls(
            object_id=entry.object_id,
            is_gone=entry.is_gone,
            class_id=class_id,
            name=record.name if record else UNKNOWN_NAME,
            suggested_name="" if Kind.of(class_id) is Kind.KNOWN else suggested,
            confidence=float(entry.confidence),
            position=tuple(entry.centre.tolist()),
            extent=tuple(entry.extent.tolist()),
            seen_from=tuple(entry.seen_from.tolist()),
            first_seen=entry.first_seen,
            last_seen=entry.last_seen,
            sightings=entry.sightings,
            tracks=tuple(tracks),
        )

    def to_json(self) -> dict[str, Any]:
        """The object as `--json` prints it. Times are in seconds."""
        return {
            "object_id": self.object_id,
            "status": "gone" if self.is_gone else "present",
            "kind": Kind.of(self.class_id).name.lower(),
            "class_id": self.class_id,
            "name": self.name,
            "suggested_name": self.suggested_name,
            "confidence": round(self.confidence, 4),
            **{
                name: [round(metres, 4) for metres in getattr(self, name)]
                for name in ("position", "extent", "seen_from")
            },
            "first_seen": self.first_seen / 1e9,
            "last_seen": self.last_seen / 1e9,
            "sightings": self.sightings,
        }


@dataclass(frozen=True)
class Query:
    """A search of the map. The fields are those of a request to `find_objects`."""

    text: str = ""
    class_ids: Sequence[int] = ()
    object_ids: Sequence[int] = ()
    min_score: float = 0.0
    max_results: int = 0
    include_gone: bool = False
    with_pictures: bool = False


@dataclass(frozen=True)
class Found:
    """The result of a search, best match first.

    Attributes:
        scores: For each object, from 0 to 1.
        pictures: For each object a JPEG or an empty one, if the query asked for them.
    """

    state_uuid: str
    map_key: MapKey
    objects: Sequence[ObjectInfo]
    scores: Sequence[float]
    pictures: Sequence[bytes] = ()
