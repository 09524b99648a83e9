"""Everything that an agent keeps, whatever its learner. The state file holds exactly this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

from owl_ros.arrays import evenly
from owl_ros.errors import RequestError
from owl_ros.learning.memory.names import caseless, default_name
from owl_ros.learning.memory.objects import MapKey, MappedObject
from owl_ros.learning.memory.records import (
    MAX_EXEMPLARS,
    Change,
    ClassRecord,
    Event,
    KeptFrame,
    Role,
    Sighting,
    Status,
    without_thumbnail,
)
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID, Kind

MAX_ENDED = 1000  # Ids of retired and forgotten classes that stay listed


@dataclass(frozen=True, eq=False)
class UndoStep:
    """How to take back one action of an operator. See history.py.

    Attributes:
        text: What the action did.
        classes, objects: By id, the earlier value of each field that it changed.
        known_names, class_list: If it changed the known classes, those that were in use, and the
            memory's `class_list`.
    """

    text: str
    classes: Mapping[int, Mapping[str, Any]]
    objects: Mapping[int, Mapping[str, Any]]
    known_names: tuple[str, ...] = ()
    class_list: tuple[str, ...] = ()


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
        objects: By id, the mapped objects of all maps.
        map_key: The map that was started or taken up last, which is the one that is published.
        last_object_id, object_sequence: The newest object's id, and the newest object event's
            number.
        class_list: The known classes that an operator has saved. If empty, the profile's are used.
        history: The actions that can be undone, oldest first.
        max_classes: The setting with which an agent last ran on it, or 0 if that is not known.
        receipts: For each run of a classifier, the number of its last frame that was learned from.
    """

    uuid: str = field(default_factory=lambda: str(uuid4()))
    version: int = 0
    sequence: int = 0
    classes: dict[int, ClassRecord] = field(default_factory=dict)
    residuals: list[Sighting] = field(default_factory=list)
    paused: bool = False
    frames: list[KeptFrame] = field(default_factory=list)
    objects: dict[int, MappedObject] = field(default_factory=dict)
    map_key: MapKey = field(default_factory=MapKey)
    last_object_id: int = 0
    object_sequence: int = 0
    class_list: tuple[str, ...] = ()
    history: list[UndoStep] = field(default_factory=list)
    max_classes: int = 0
    receipts: dict[int, int] = field(default_factory=dict)

    def copy(self) -> "Memory":
        """A shallow copy, which is enough: records and sightings are immutable."""
        names = ("classes", "residuals", "frames", "objects", "history", "receipts")
        return replace(self, **{name: getattr(self, name).copy() for name in names})

    def discovered(self) -> list[ClassRecord]:
        """The active discovered classes."""
        in_use = (record for record in self.classes.values() if record.status is Status.ACTIVE)
        return [record for record in in_use if record.class_id >= FIRST_DISCOVERED_ID]

    def known_names(self) -> tuple[str, ...]:
        """The names of the known classes in use."""
        in_use = (record for record in self.classes.values() if record.status is Status.ACTIVE)
        return tuple(record.name for record in in_use if record.class_id < FIRST_DISCOVERED_ID)

    def ignored_ids(self) -> list[int]:
        return [record.class_id for record in self.discovered() if record.ignored]

    def reported_objects(self) -> dict[int, MappedObject]:
        """By id, the objects of the current map, except those of an ignored class."""
        ignored = set(self.ignored_ids())
        hidden = {i for i in self.classes if self.resolve_id(i) in ignored} if ignored else ()
        here = (entry for entry in self.objects.values() if entry.map_key == self.map_key)
        return {entry.object_id: entry for entry in here if entry.class_id not in hidden}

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
        """Sets a class's exemplars. Past `MAX_EXEMPLARS`, learned ones are thinned out evenly."""
        learned = [sighting for sighting in sightings if not sighting.role]
        kept = {learned[row] for row in evenly(len(learned), MAX_EXEMPLARS)}
        self.update(class_id, exemplars=tuple(s for s in sightings if s.role or s in kept))

    def set_examples(self, class_id: int, examples: Sequence[Sighting]) -> None:
        """Sets a class's exemplars and counter-examples, which their roles tell apart."""
        rejected = tuple(example for example in examples if example.role is Role.REJECTED)
        self.update(class_id, counter_examples=rejected)
        self.set_exemplars(class_id, [e for e in examples if e.role is not Role.REJECTED])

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

        Its count of sightings moves too. Its examples are dropped, so the caller moves them first.
        """
        source, target = self.classes[class_id], self.classes[into]
        last_seen = max(target.last_seen, source.last_seen)
        self.update(into, sightings=target.sightings + source.sightings, last_seen=last_seen)
        self.update(class_id, status=Status.MERGED, merged_into=into)
        self.set_examples(class_id, [])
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
        self.update(class_id, status=Status.RETIRED, exemplars=(), counter_examples=())
        return self.new_event(Change.RETIRED, class_id)

    def set_known_classes(self, known_names: Sequence[str]) -> list[Event]:
        """Sets the active known classes. A name keeps its id for good, and absent names retire.

        A name that replaces another spelling of itself takes over that class.

        A discovered class that an operator gave one of these names merges into the known class,
        unless it is ignored, and returns when that retires. It keeps its examples, which meanwhile
        count for the known class.
        """
        ids = {r.name: r.class_id for r in self.classes.values() if r.kind is Kind.KNOWN}
        present = set(known_names)
        absent = {caseless(name): name for name in ids if name not in present}
        for name in (name for name in known_names if name not in ids):
            old = absent.pop(caseless(name), None)
            ids[name] = len(ids) if old is None else ids.pop(old)
        if len(ids) > FIRST_DISCOVERED_ID:
            raise RequestError(f"a state has ids for {FIRST_DISCOVERED_ID} known names in all")
        for name, class_id in ids.items():
            status = Status.ACTIVE if name in present else Status.RETIRED
            record = self.classes.setdefault(class_id, ClassRecord(class_id, name))
            if (record.name, record.status) != (name, status):
                self.update(class_id, name=name, status=status)
        known = {caseless(name): ids[name] for name in known_names}
        events = []
        for class_id, record in list(self.classes.items()):
            may_merge = record.named and not record.ignored
            into = known.get(caseless(record.name), UNKNOWN_ID) if may_merge else UNKNOWN_ID
            if record.kind is Kind.KNOWN or not record.exemplars or into == record.merged_into:
                continue
            status = Status.ACTIVE if into == UNKNOWN_ID else Status.MERGED
            self.update(class_id, status=status, merged_into=into)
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
        """Deletes every kept frame, thumbnail and object's picture."""
        self.frames = []
        self.objects |= {i: o.without_picture() for i, o in self.objects.items() if o.picture}
        self.erase_thumbnails(bool)
        values = (v for step in self.history for old in step.classes.values() for v in old.values())
        if any(s.thumbnail for value in values if isinstance(value, tuple) for s in value):
            self.history = []

    def erase_thumbnails(self, is_chosen: Callable[[bytes], bool]) -> None:
        """Deletes the thumbnails that pass this test, from the residuals and from every class."""

        def erased(sightings: Sequence[Sighting]) -> list[Sighting]:
            return [without_thumbnail(s) if is_chosen(s.thumbnail) else s for s in sightings]

        self.residuals = erased(self.residuals)
        for record in list(self.classes.values()):
            if (examples := erased(record.examples)) != list(record.examples):
                self.set_examples(record.class_id, examples)

    def clear_objects(self) -> str:
        """Empties all maps, and gives a message that says so. No object id is given out again."""
        count, self.objects = len(self.objects), {}
        return f"forgot {count} object{'s' * (count != 1)}, and kept the classes"

    def new_event(self, change: Change, class_id: int, *others: int) -> Event:
        self.sequence += change.is_published
        return Event(self.sequence, change, self.classes[class_id], others)
