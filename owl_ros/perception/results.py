"""What `Perception` returns. Each class has the keys of a command's `--json` as its attributes."""

from dataclasses import dataclass, field
from typing import Any

from owl_ros.learning.memory.records import ClassRecord


@dataclass(frozen=True)
class Label:
    """One object in a picture, or in frames mode the whole picture, as `owl label` prints it.

    Attributes:
        kind: `known`, `discovered` or `unknown`. A taught class is `discovered`.
        class_id: From 0 for a known class, from 30,000 for a discovered one, −1 for unknown.
        suggested_name: A name that the agent proposes for what is not known, or "".
        score, objectness: From 0 to 1: the confidence in the label, and that it shows an object.
        track_id: The same for as long as the camera keeps seeing this object.
        box: x, y, width and height, in pixels.
        position, extent: x, y and z in metres, in the camera's optical frame. None without depth.
        object_id: The mapped object that it shows, or None.
        mask: With `masks`, its pixels in COCO's compressed run-length encoding. Otherwise None.
    """

    kind: str
    class_id: int
    name: str
    suggested_name: str
    score: float
    objectness: float
    track_id: int
    box: list[int]
    position: list[float] | None = None
    extent: list[float] | None = None
    object_id: int | None = None
    mask: dict[str, Any] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class ClassInfo:
    """One class, as `owl classes list` prints it.

    Attributes:
        kind: `known` or `discovered`.
        status: `active`, or how it ended: `merged`, `retired` or `forgotten`.
        merged_into: The class that it was merged into, or −1.
        named, taught, ignored: Whether a person has named, taught or ignored it.
        first_seen, last_seen: Stamps, in seconds.
        robot: The robot that saw it first.
    """

    class_id: int
    kind: str
    name: str
    suggested_name: str
    status: str
    merged_into: int
    named: bool
    taught: bool
    ignored: bool
    sightings: int
    first_seen: float
    last_seen: float
    robot: str

    @classmethod
    def of(cls, record: ClassRecord) -> "ClassInfo":
        values = {name: getattr(record, name) for name in cls.__dataclass_fields__}
        values |= {name: values[name].name.lower() for name in ("kind", "status")}
        values |= {name: values[name] / 1e9 for name in ("first_seen", "last_seen")}
        return cls(**values)


@dataclass(frozen=True)
class MappedObject:
    """One object of the map, as `owl objects list` and `owl objects find` print it.

    Attributes:
        status: `present` or `gone`.
        confidence: From 0 to 1, that it is a real object.
        position, extent: Its centre and its size along the map's x, y and z, in metres.
        seen_from: A place in the map from which the camera saw it well, in metres.
        first_seen, last_seen: Stamps, in seconds.
        score: From 0 to 1, how well it matches the text of a search. Without one, it is 1.
    """

    object_id: int
    status: str
    kind: str
    class_id: int
    name: str
    suggested_name: str
    confidence: float
    position: list[float]
    extent: list[float]
    seen_from: list[float]
    first_seen: float
    last_seen: float
    sightings: int
    score: float
