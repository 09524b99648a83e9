"""All that a robot has learned, in no learner's terms. The state file holds exactly this."""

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

MAX_EXEMPLARS = 100
SHOWN_THUMBNAILS = 8
MAX_ENDED = 1000  # Ids of retired and forgotten classes that stay listed


class Status(IntEnum):
    """The values of `owl_ros/ClassInfo.status`."""

    ACTIVE = 0
    MERGED = 1
    RETIRED = 2
    FORGOTTEN = 3


class Change(IntEnum):
    """The values of `owl_ros/ClassEvent.type`."""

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
    """One region that no known class claimed, or only weakly, or that an operator taught."""

    embedding: Array
    stamp: int = 0  # Nanoseconds
    track_id: int = 0  # 0 for an independent sighting
    robot: str = ""
    camera: str = ""
    thumbnail: bytes = b""  # Opaque here


@dataclass(frozen=True, eq=False)
class KeptFrame:
    """A whole picture, and the objects in it that no known class claimed. There is at least one."""

    jpeg: bytes  # Opaque here
    boxes: Array  # In shares of its sides
    embeddings: Array


@dataclass(frozen=True)
class Evidence:
    """What a frame, or a batch, gives the manager."""

    labelled: int  # All regions, including those that are known or withheld
    sightings: Sequence[Sighting]
    frame: KeptFrame | None = None  # With a box for each sighting


@dataclass(frozen=True)
class ClassRecord:
    class_id: int
    name: str
    status: Status = Status.ACTIVE
    merged_into: int = UNKNOWN_ID
    suggested_name: str = ""
    named: bool = False
    taught: bool = False
    born: int = 0  # The first model version that had it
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
        """From the learner, since a person has vouched for it."""
        return self.named or self.taught

    @cached_property
    def is_multi_view(self) -> bool:
        """A track or a person says that its exemplars are one thing, however much they differ."""
        return self.protected or any(exemplar.track_id for exemplar in self.exemplars)

    @property
    def thumbnails(self) -> list[bytes]:
        every = [exemplar.thumbnail for exemplar in self.exemplars if exemplar.thumbnail]
        return [every[row] for row in evenly(len(every), SHOWN_THUMBNAILS)]


@dataclass(frozen=True)
class Event:
    sequence: int
    change: Change
    record: ClassRecord
    others: tuple[int, ...] = ()  # Where it was merged to, or what was split from it
    previous_name: str = ""

    def __str__(self) -> str:
        verb, record = self.change.name.lower(), self.record
        verb = "forgot" if self.change is Change.FORGOTTEN else verb
        if self.change is Change.RENAMED:
            return f'renamed class {record.class_id} to "{record.name}"'
        name = f' "{record.name}"' if record.name != default_name(record.class_id) else ""
        other = {Change.MERGED: " into {}", Change.SPLIT: ", giving {}"}.get(self.change, "")
        count = f"{record.sightings} sighting{'s' * (record.sightings != 1)}"
        what = f"{verb} class {record.class_id}{name} ({count})"
        return what + other.format(*self.others)


@dataclass
class Memory:
    uuid: str = field(default_factory=lambda: str(uuid4()))
    version: int = 0  # Of the newest model
    sequence: int = 0  # Of the newest event
    classes: dict[int, ClassRecord] = field(default_factory=dict)  # Also those that have ended
    residuals: list[Sighting] = field(default_factory=list)  # Oldest first
    paused: bool = False  # An operator has stopped the learning
    frames: list[KeptFrame] = field(default_factory=list)  # Oldest first

    def copy(self) -> "Memory":
        """Shallow, which is enough: records and sightings never change."""
        residuals, frames = list(self.residuals), list(self.frames)
        return replace(self, classes=dict(self.classes), residuals=residuals, frames=frames)

    def discovered(self) -> list[ClassRecord]:
        """The discovered classes that are in use."""
        return [
            record
            for class_id, record in self.classes.items()
            if class_id >= FIRST_DISCOVERED_ID and record.status is Status.ACTIVE
        ]

    def next_discovered_id(self) -> int:
        return max([FIRST_DISCOVERED_ID - 1, *self.classes]) + 1

    def free_slots(self, max_classes: int) -> int:
        """How many classes one round may found, if it retires all that it may."""
        return max(0, max_classes - sum(record.protected for record in self.discovered()))

    def resolve_id(self, class_id: int) -> int:
        """The class in use that an id stands for now, or −1."""
        record = self.classes.get(class_id)
        while record and record.status is Status.MERGED:
            record = self.classes.get(record.merged_into)
        return record.class_id if record and record.status is Status.ACTIVE else UNKNOWN_ID

    def create_class(
        self, sightings: Sequence[Sighting], change: Change = Change.DISCOVERED, /, **fields: Any
    ) -> Event:
        """`fields` are those of the record that do not follow from the sightings."""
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
        exemplars = tuple(sightings[row] for row in evenly(len(sightings), MAX_EXEMPLARS))
        self.classes[class_id] = replace(self.classes[class_id], exemplars=exemplars)

    def add_exemplars(self, class_id: int, sightings: Sequence[Sighting]) -> None:
        if sightings:
            self.set_exemplars(class_id, [*self.classes[class_id].exemplars, *sightings])

    def count_sightings(self, class_id: int, sightings: int, stamp: int) -> None:
        """The id may have been merged or retired since the model that gave it."""
        if record := self.classes.get(self.resolve_id(class_id)):
            self.classes[record.class_id] = replace(
                record, sightings=record.sightings + sightings, last_seen=stamp
            )

    def merge(self, class_id: int, into: int) -> Event:
        """Its count and its id go to the other class. So do the ids that had gone to it."""
        gone, kept = self.classes[class_id], self.classes[into]
        self.classes[into] = replace(
            kept,
            sightings=kept.sightings + gone.sightings,
            last_seen=max(kept.last_seen, gone.last_seen),
        )
        self.classes[class_id] = replace(gone, status=Status.MERGED, merged_into=into, exemplars=())
        for record in list(self.classes.values()):
            if record.merged_into == class_id:
                self.classes[record.class_id] = replace(record, merged_into=into)
        return self.new_event(Change.MERGED, class_id, into)

    def split(self, class_id: int, part: int) -> Event:
        """Announces that a class that was just founded came out of this one."""
        record = self.classes[class_id]
        left = max(len(record.exemplars), record.sightings - self.classes[part].sightings)
        self.classes[class_id] = replace(record, sightings=left)
        return self.new_event(Change.SPLIT, class_id, part)

    def retire(self, class_id: int) -> Event:
        self.classes[class_id] = replace(
            self.classes[class_id], status=Status.RETIRED, exemplars=()
        )
        return self.new_event(Change.RETIRED, class_id)

    def set_known_classes(self, known_names: Sequence[str]) -> list[Event]:
        """Gives each name an id, keeping those that it has. Names that are gone retire.

        A class that was given one of these names on the robot merges into the known one, for as
        long as that is known. It keeps its exemplars, but no pictures: nobody could forget them.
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
            self.classes[class_id] = replace(
                record, status=status, merged_into=into, exemplars=exemplars
            )
            if into == UNKNOWN_ID:
                events.append(self.new_event(Change.TAUGHT, class_id))
            else:
                events.append(self.new_event(Change.MERGED, class_id, into))
        return events

    def prune(self) -> None:
        """Drops the oldest ids that have ended and lead nowhere, or years of them would pile up."""
        ended = sorted(
            i
            for i, record in self.classes.items()
            if i >= FIRST_DISCOVERED_ID
            and not record.exemplars
            and self.resolve_id(i) == UNKNOWN_ID
        )
        for class_id in ended[:-MAX_ENDED]:
            del self.classes[class_id]

    def erase_pictures(self) -> None:
        self.frames = []
        self.residuals = [without_thumbnail(sighting) for sighting in self.residuals]
        for record in self.discovered():
            exemplars = tuple(map(without_thumbnail, record.exemplars))
            self.classes[record.class_id] = replace(record, exemplars=exemplars)

    def new_event(self, change: Change, class_id: int, *others: int) -> Event:
        self.sequence += 1
        return Event(self.sequence, change, self.classes[class_id], others)


def default_name(class_id: int) -> str:
    return f"discovered_{class_id}"


def unit_embeddings(sightings: Sequence[Sighting]) -> Array:
    return unit(np.stack([sighting.embedding for sighting in sightings]))


def without_thumbnail(sighting: Sighting) -> Sighting:
    return replace(sighting, thumbnail=b"") if sighting.thumbnail else sighting
