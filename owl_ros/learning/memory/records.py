"""The memory and its records: the classes, residuals and kept frames that an agent has learned.

They do not depend on the learner. The state file holds exactly a `Memory`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any
from uuid import uuid4

import numpy as np

from owl_ros.arrays import Array, evenly, unit
from owl_ros.errors import RequestError
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID, Kind

MAX_EXEMPLARS = 100  # For each class
SHOWN_THUMBNAILS = 8  # For each class, in messages and exports
MAX_ENDED = 1000  # Ids of retired and forgotten classes that stay listed


class Status(IntEnum):
    """Whether a class is active, or how it ended. The values are `owl_ros/ClassInfo.status`'s."""

    ACTIVE = 0
    MERGED = 1
    RETIRED = 2
    FORGOTTEN = 3


class Change(IntEnum):
    """What happened to a class in an event. The values are `owl_ros/ClassEvent.type`'s."""

    DISCOVERED = 0
    TAUGHT = 1
    RENAMED = 2
    MERGED = 3
    SPLIT = 4
    RETIRED = 5
    FORGOTTEN = 6
    IMPORTED = 7


@dataclass(frozen=True, eq=False)
class Sighting:
    """One region, as it is kept for learning. Sightings compare and hash by identity.

    It is of no known class, or only weakly of one, or an operator taught it.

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

    Every field but `exemplars` is a column of the state file.

    Attributes:
        merged_into: The class that it was merged into, or −1.
        suggested_name: A name that the agent proposes, or empty.
        named: Whether an operator gave it its name.
        taught: Whether an operator taught it, or merged a class into it.
        born: The first model version that had it.
        sightings: How many sightings have been counted for it.
        first_seen, last_seen: Image stamps, in nanoseconds.
        robot: The robot that saw it first.
        exemplars: The sightings that define a discovered class, up to `MAX_EXEMPLARS`.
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
    exemplars: tuple[Sighting, ...] = ()

    @property
    def kind(self) -> Kind:
        return Kind.of(self.class_id)

    @property
    def protected(self) -> bool:
        """Whether an operator named or taught it, so that the learner must not end or split it."""
        return self.named or self.taught

    @cached_property
    def is_multi_view(self) -> bool:
        """Whether a track or an operator says that its exemplars are one object, however unlike."""
        return self.protected or any(exemplar.track_id for exemplar in self.exemplars)

    @property
    def thumbnails(self) -> list[bytes]:
        """Up to `SHOWN_THUMBNAILS` JPEGs, spread evenly over the exemplars."""
        jpegs = [exemplar.thumbnail for exemplar in self.exemplars if exemplar.thumbnail]
        return [jpegs[row] for row in evenly(len(jpegs), SHOWN_THUMBNAILS)]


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
        verb, record = self.change.name.lower(), self.record
        verb = "forgot" if self.change is Change.FORGOTTEN else verb
        if self.change is Change.RENAMED:
            return f'renamed class {record.class_id} to "{record.name}"'
        name = f' "{record.name}"' if record.name != default_name(record.class_id) else ""
        other = {Change.MERGED: " into {}", Change.SPLIT: ", giving {}"}.get(self.change, "")
        count = f"{record.sightings} sighting{'s' * (record.sightings != 1)}"
        return f"{verb} class {record.class_id}{name} ({count}){other.format(*self.others)}"


@dataclass
class Memory:
    """Everything that an agent has learned, and the basic operations on its classes.

    Attributes:
        version: That of the newest model.
        sequence: That of the newest event.
        classes: By id, the known and the discovered classes, including those that have ended.
        residuals: The sightings that have no class yet, oldest first.
        paused: Whether an operator has stopped the learning.
        frames: The kept frames, oldest first.
    """

    uuid: str = field(default_factory=lambda: str(uuid4()))
    version: int = 0
    sequence: int = 0
    classes: dict[int, ClassRecord] = field(default_factory=dict)
    residuals: list[Sighting] = field(default_factory=list)
    paused: bool = False
    frames: list[KeptFrame] = field(default_factory=list)

    def copy(self) -> "Memory":
        """A shallow copy, which is enough: records and sightings are immutable."""
        residuals, frames = list(self.residuals), list(self.frames)
        return replace(self, classes=dict(self.classes), residuals=residuals, frames=frames)

    def discovered(self) -> list[ClassRecord]:
        """The active discovered classes."""
        in_use = (record for record in self.classes.values() if record.status is Status.ACTIVE)
        return [record for record in in_use if record.class_id >= FIRST_DISCOVERED_ID]

    def next_discovered_id(self) -> int:
        return max([FIRST_DISCOVERED_ID - 1, *self.classes]) + 1

    def free_slots(self, max_classes: int) -> int:
        """How many classes one round may create, if every unprotected class retires for them."""
        return max(0, max_classes - sum(record.protected for record in self.discovered()))

    def resolve_id(self, class_id: int) -> int:
        """Follows an id through its merges to an active class. Gives −1 if there is none."""
        record = self.classes.get(class_id)
        while record and record.status is Status.MERGED:
            record = self.classes.get(record.merged_into)
        return record.class_id if record and record.status is Status.ACTIVE else UNKNOWN_ID

    def update(self, class_id: int, **fields: Any) -> None:
        """Replaces a class's record with a copy that has these fields changed."""
        self.classes[class_id] = replace(self.classes[class_id], **fields)

    def create_class(
        self, sightings: Sequence[Sighting], change: Change = Change.DISCOVERED, /, **fields: Any
    ) -> Event:
        """Creates a discovered class from at least one sighting, oldest first.

        `fields` override those of the new record.
        """
        class_id = self.next_discovered_id()
        record = ClassRecord(
            class_id,
            default_name(class_id),
            born=self.version + 1,
            sightings=len(sightings),
            first_seen=sightings[0].stamp,
            last_seen=sightings[-1].stamp,
            robot=sightings[0].robot,
        )
        self.classes[class_id] = replace(record, **fields)
        self.set_exemplars(class_id, sightings)
        return self.new_event(change, class_id)

    def set_exemplars(self, class_id: int, sightings: Sequence[Sighting]) -> None:
        """Makes these sightings the class's exemplars, thinned out evenly to `MAX_EXEMPLARS`."""
        exemplars = tuple(sightings[row] for row in evenly(len(sightings), MAX_EXEMPLARS))
        self.update(class_id, exemplars=exemplars)

    def add_exemplars(self, class_id: int, sightings: Sequence[Sighting]) -> None:
        if sightings:
            self.set_exemplars(class_id, [*self.classes[class_id].exemplars, *sightings])

    def count_sightings(self, class_id: int, sightings: int, stamp: int) -> None:
        """Adds to a class's count of sightings, and sets its `last_seen` to `stamp`.

        The id is resolved first: the class may have been merged or retired since a model gave it.
        """
        if record := self.classes.get(self.resolve_id(class_id)):
            self.update(record.class_id, sightings=record.sightings + sightings, last_seen=stamp)

    def merge(self, class_id: int, into: int) -> Event:
        """Ends a class, and redirects its id, and the ids that led to it, to the class `into`.

        Its count of sightings moves too. Its exemplars are dropped, so the caller moves them first.
        """
        source, target = self.classes[class_id], self.classes[into]
        last_seen = max(target.last_seen, source.last_seen)
        self.update(into, sightings=target.sightings + source.sightings, last_seen=last_seen)
        self.update(class_id, status=Status.MERGED, merged_into=into, exemplars=())
        for record in list(self.classes.values()):
            if record.merged_into == class_id:
                self.update(record.class_id, merged_into=into)
        return self.new_event(Change.MERGED, class_id, into)

    def split(self, class_id: int, part: int) -> Event:
        """Records that the new class `part` was split from this one, whose count it reduces."""
        record = self.classes[class_id]
        left = max(len(record.exemplars), record.sightings - self.classes[part].sightings)
        self.update(class_id, sightings=left)
        return self.new_event(Change.SPLIT, class_id, part)

    def retire(self, class_id: int) -> Event:
        self.update(class_id, status=Status.RETIRED, exemplars=())
        return self.new_event(Change.RETIRED, class_id)

    def set_known_classes(self, known_names: Sequence[str]) -> list[Event]:
        """Sets the active known classes. A name keeps its id for good, and absent names retire.

        A discovered class that an operator gave one of these names merges into the known class, and
        returns when that retires. It keeps its exemplars for this, but loses its thumbnails, since
        a merged class cannot be forgotten.
        """
        ids = {r.name: r.class_id for r in self.classes.values() if r.kind is Kind.KNOWN}
        for name in known_names:
            ids.setdefault(name, len(ids))
        if len(ids) > FIRST_DISCOVERED_ID:
            raise RequestError(f"a state has ids for {FIRST_DISCOVERED_ID} known names in all")
        present = set(known_names)
        for name, class_id in ids.items():
            status = Status.ACTIVE if name in present else Status.RETIRED
            self.classes[class_id] = ClassRecord(class_id, name, status)
        known = {name.casefold(): ids[name] for name in known_names}
        events = []
        for class_id, record in list(self.classes.items()):
            into = known.get(record.name.casefold(), UNKNOWN_ID) if record.named else UNKNOWN_ID
            if not record.exemplars or into == record.merged_into:
                continue
            status = Status.ACTIVE if into == UNKNOWN_ID else Status.MERGED
            exemplars = tuple(map(without_thumbnail, record.exemplars))
            self.update(class_id, status=status, merged_into=into, exemplars=exemplars)
            if into == UNKNOWN_ID:
                events.append(self.new_event(Change.TAUGHT, class_id))
            else:
                events.append(self.new_event(Change.MERGED, class_id, into))
        return events

    def prune(self) -> None:
        """Deletes all but the newest `MAX_ENDED` ended classes, which would pile up over years.

        An id stays if it still leads to an active class, or still has exemplars.
        """
        empty = (i for i, r in self.classes.items() if i >= FIRST_DISCOVERED_ID and not r.exemplars)
        ended = sorted(class_id for class_id in empty if self.resolve_id(class_id) == UNKNOWN_ID)
        for class_id in ended[:-MAX_ENDED]:
            del self.classes[class_id]

    def erase_pictures(self) -> None:
        """Deletes every kept frame and thumbnail."""
        self.frames = []
        self.residuals = [without_thumbnail(sighting) for sighting in self.residuals]
        for record in self.discovered():
            self.update(record.class_id, exemplars=tuple(map(without_thumbnail, record.exemplars)))

    def new_event(self, change: Change, class_id: int, *others: int) -> Event:
        self.sequence += 1
        return Event(self.sequence, change, self.classes[class_id], others)


def default_name(class_id: int) -> str:
    return f"discovered_{class_id}"


def unit_embeddings(sightings: Sequence[Sighting]) -> Array:
    """The sightings' embeddings, (n, d), at unit length."""
    return unit(np.stack([sighting.embedding for sighting in sightings]))


def without_thumbnail(sighting: Sighting) -> Sighting:
    return replace(sighting, thumbnail=b"") if sighting.thumbnail else sighting
