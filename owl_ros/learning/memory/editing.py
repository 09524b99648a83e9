"""An operator's edits of the memory: teach, correct, rename, merge, ignore, forget and import."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from owl_ros.arrays import Array, unit
from owl_ros.errors import RequestError
from owl_ros.learning.memory import records
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.names import caseless, clean_name, default_name, refuse_reserved
from owl_ros.learning.memory.records import (
    MAX_TAUGHT,
    Change,
    ClassRecord,
    Event,
    Role,
    Sighting,
    Status,
)
from owl_ros.learning.verdicts import UNKNOWN_ID, Kind

_MIN_RESEMBLANCE = 0.6  # The cosine to an exemplar from which a sighting may show its object


class Editor:
    """Applies an operator's requests to a memory, and gives the events that describe the changes.

    Each request is checked in full first, so a RequestError leaves the memory unchanged.

    Args:
        refusal: If not empty, the error for a counter-example or an example of a known class.
    """

    def __init__(self, memory: Memory, max_classes: int, refusal: str = "") -> None:
        self.memory, self._max_classes, self._refusal = memory, max_classes, refusal

    def active(self, class_id: int) -> ClassRecord:
        """The known or discovered class in use with this id. Otherwise a RequestError says why."""
        if not (record := self.memory.classes.get(class_id)):
            raise RequestError(f"there is no class {class_id}")
        if record.status is Status.MERGED:
            raise RequestError(f"class {class_id} was merged into {record.merged_into}")
        if record.status is not Status.ACTIVE:
            raise RequestError(f"class {class_id} was {record.status.name.lower()}")
        return record

    def record(self, class_id: int) -> ClassRecord:
        """The active discovered class with this id. For any other id, a RequestError says why."""
        if (record := self.memory.classes.get(class_id)) and record.kind is Kind.KNOWN:
            raise RequestError(
                f'class {class_id}, "{record.name}", is a known class and belongs to the profile. '
                "Change it with `owl fit`, or in objects mode with the class list."
            )
        return self.active(class_id)

    def holders(self, class_id: int) -> list[ClassRecord]:
        """The class with this id, and the named classes whose examples count for it.

        It must be in use, or have kept examples while it is not.
        """
        record = self.memory.classes.get(class_id)
        record = record if record and record.examples else self.active(class_id)
        return [record, *(r for r in self.memory.classes.values() if r.merged_into == class_id)]

    def rename(self, class_id: int, name: str) -> list[Event]:
        return self._set_name(self.record(class_id), self._check_name(name, class_id))

    def merge(self, class_ids: Sequence[int], into: int) -> list[Event]:
        """Merges classes into `into`. If that has no name, it takes the first that they have."""
        kept = self.record(into)
        if not (others := self._to_merge(class_ids, kept)):
            raise RequestError(f"name at least one other class to merge into {into}")
        _check_room(kept, [example for record in others for example in record.examples])
        events = self._absorb(others, into)
        names = [r.name for r in others if r.named and r.name != default_name(r.class_id)]
        if names and not kept.named:
            events += self._set_name(kept, names[0])
        return events

    def ignore(self, class_id: int, on: bool = True) -> list[Event]:
        if (record := self.record(class_id)).ignored == on:
            raise RequestError(f"class {class_id} is {'ignored already' if on else 'not ignored'}")
        if not on and record.named:  # Its name may have entered the class list meanwhile.
            self._check_name(record.name, class_id, " Rename the ignored class first.")
        self.memory.update(class_id, ignored=on)
        return [self.memory.new_event(Change.IGNORED if on else Change.RESTORED, class_id)]

    def ignore_views(self, views: Sequence[Sighting]) -> list[Event]:
        """Creates an ignored class of these views."""
        self._check_capacity(1)
        event = self.memory.create_class(_as(Role.TAUGHT, views), Change.TAUGHT, taught=True)
        return [event, *self.ignore(event.record.class_id)]

    def forget(self, class_id: int) -> list[Event]:
        """Deletes a class's examples, and the residuals and kept frames that may show it too.

        Its objects leave the map, and so do those without a class that may be of it. Other classes
        lose their copies of its pictures, and the undo history, which may hold more, is cleared.
        """
        memory = self.memory
        is_discovered = Kind.of(class_id) is not Kind.KNOWN
        record = self.holders(class_id)[0] if is_discovered else self.record(class_id)
        resembles = resemblance_test(record)
        memory.residuals = [s for s in memory.residuals if not resembles(s.embedding)]
        memory.frames = [frame for frame in memory.frames if not resembles(frame.embeddings)]
        for entry in list(memory.objects.values()):
            own_id = memory.resolve_id(entry.class_id)
            is_own = class_id in (own_id, entry.class_id)
            if is_own or (own_id == UNKNOWN_ID and resembles(entry.embedding)):
                del memory.objects[entry.object_id]
        ended = {"status": Status.FORGOTTEN, "merged_into": UNKNOWN_ID, "ignored": False}
        memory.update(class_id, exemplars=(), counter_examples=(), **ended)
        memory.erase_thumbnails({exemplar.thumbnail for exemplar in record.exemplars}.__contains__)
        memory.history = []
        return [memory.new_event(Change.FORGOTTEN, class_id)]

    def check_teaching(self, name: str, add: bool) -> ClassRecord | None:
        """Validates a teach request. Gives the class that it adds to, or None without `add`."""
        if not add:
            self._check_name(name, advice=" Add the examples to it, or pick another name.")
            self._check_capacity(1)
            return None
        if not (existing := self._class_named(clean_name(name))):
            raise RequestError(f'there is no class called "{name}" to add to')
        if existing.ignored:
            raise RequestError(f'"{existing.name}" is ignored. Stop ignoring it first.')
        return existing

    def teach(
        self, name: str, views: Sequence[Sighting], add: bool = False, merge: Sequence[int] = ()
    ) -> list[Event]:
        """Creates a named class from the views, or with `add` adds them to the class of that name.

        Args:
            merge: Discovered classes that are merged into it. No other is.
        """
        memory, record = self.memory, self.check_teaching(name, add)
        others, views = self._to_merge(merge, record), _as(Role.TAUGHT, views)
        target = record or ClassRecord(UNKNOWN_ID, clean_name(name))
        _check_room(target, [*views, *(example for other in others for example in other.examples)])
        if record and record.kind is Kind.KNOWN and self._refusal:
            raise RequestError(self._refusal)
        if record:
            self._give(record.class_id, views)
            last_seen = max(record.last_seen, views[-1].stamp)
            memory.count_sightings(record.class_id, len(views), last_seen)
            event = memory.new_event(Change.TAUGHT, record.class_id)
        else:
            event = memory.create_class(
                views, Change.TAUGHT, name=target.name, named=True, taught=True
            )
        return [event, *self._absorb(others, event.record.class_id)]

    def reject(self, class_id: int, views: Sequence[Sighting]) -> list[Event]:
        """Makes the views counter-examples of a known or discovered class."""
        record, views = self.active(class_id), _as(Role.REJECTED, views)
        if self._refusal:
            raise RequestError(self._refusal)
        _check_room(record, views)
        _check_rest(record, {view.example_id for view in views})
        self._give(class_id, views)
        return [self.memory.new_event(Change.REJECTED, class_id)]

    def remove_example(self, class_id: int, example_id: int) -> list[Event]:
        for record in self.holders(class_id):
            rest = [example for example in record.examples if example.example_id != example_id]
            if len(rest) < len(record.examples):
                _check_rest(record, {example_id})
                self.memory.update(record.class_id, taught=True)
                self.memory.set_examples(record.class_id, rest)
                return [self.memory.new_event(Change.EXAMPLE_REMOVED, class_id)]
        raise RequestError(f"class {class_id} has no example {example_id}")

    def import_classes(self, classes: Sequence[ClassRecord]) -> list[Event]:
        """Adds another robot's classes, under new ids. None may have to retire for them."""
        if len(classes) > (room := max(0, self._max_classes - len(self.memory.discovered()))):
            raise RequestError(
                f"there is no room for {len(classes)} more classes, only for {room}: max_classes "
                f"is {self._max_classes}. Import fewer, forget some, or start the agent with a "
                "higher one. Nothing was imported."
            )
        advice = " Rename or forget one of the two, or export the others alone."
        names = [self._check_name(r.name, advice=advice) if r.named else "" for r in classes]
        counts = Counter(caseless(name) for name in names if name)
        if duplicates := [name for name in names if counts[caseless(name)] > 1]:
            raise RequestError(f'two of the classes are called "{duplicates[0]}"')
        events = []
        for record, name in zip(classes, names, strict=True):
            kept = ("named", "taught", "ignored", "sightings", "counter_examples")
            own = {key: getattr(record, key) for key in kept} | ({"name": name} if name else {})
            events.append(self.memory.create_class(record.exemplars, Change.IMPORTED, **own))
        return events

    def _set_name(self, old: ClassRecord, name: str) -> list[Event]:
        self.memory.update(old.class_id, name=name, named=True)
        event = self.memory.new_event(Change.RENAMED, old.class_id)
        return [replace(event, previous_name=old.name)]

    def _give(self, class_id: int, examples: Sequence[Sighting]) -> None:
        """Adds an operator's examples to a class. Each replaces any earlier one of that view."""
        new = {example.example_id: example for example in examples}
        old = [e for e in self.memory.classes[class_id].examples if e.example_id not in new]
        self.memory.update(class_id, taught=True)  # The learner must no longer split or end it.
        self.memory.set_examples(class_id, [*old, *new.values()])

    def _to_merge(self, class_ids: Sequence[int], into: ClassRecord | None) -> list[ClassRecord]:
        others = [
            self.record(i) for i in dict.fromkeys(class_ids) if not into or i != into.class_id
        ]
        if ignored := [r for r in others if r.ignored != bool(into and into.ignored)]:
            ignored_id = (ignored[0] if ignored[0].ignored or not into else into).class_id
            raise RequestError(f"class {ignored_id} is ignored. Stop ignoring it before the merge.")
        return others

    def _absorb(self, others: Sequence[ClassRecord], into: int) -> list[Event]:
        """Merges classes into another. A view that a person gave to any of them keeps its role."""
        if others:
            parts = [self.memory.classes[into], *others]
            examples = [example for part in parts for example in _still_valid(part, parts)]
            given = {example.example_id for example in examples if example.role}
            self.memory.set_examples(into, [])
            self._give(into, [e for e in examples if e.role or e.example_id not in given])
        return [self.memory.merge(record.class_id, into) for record in others]

    def _class_named(self, name: str, other_than: int = UNKNOWN_ID) -> ClassRecord | None:
        in_use = (r for r in self.memory.classes.values() if r.status is Status.ACTIVE)
        key = caseless(name)
        return next(
            (r for r in in_use if caseless(r.name) == key and r.class_id != other_than), None
        )

    def _check_name(self, name: str, own_id: int = UNKNOWN_ID, advice: str = "") -> str:
        """Gives the cleaned name, or raises RequestError if it is invalid, taken or reserved.

        Args:
            own_id: The class that is being renamed, which may keep its name.
            advice: Appended to the error if a class has the name.
        """
        name = clean_name(name)
        if existing := self._class_named(name, own_id):
            taken = f'class {existing.class_id} is called "{existing.name}" already.{advice}'
            raise RequestError(f"the known {taken}" if existing.kind is Kind.KNOWN else taken)
        if name != default_name(own_id):
            refuse_reserved(name)
        return name

    def _check_capacity(self, count: int) -> None:
        if count > self.memory.free_slots(self._max_classes):
            raise RequestError(
                f"there is no room beside the named classes: max_classes is {self._max_classes}. "
                "Forget some, or raise it."
            )


def _as(role: Role, views: Sequence[Sighting]) -> list[Sighting]:
    """The views with this role. One that is given twice counts once."""
    return list({view.example_id: replace(view, role=role) for view in views}.values())


def _still_valid(part: ClassRecord, parts: Sequence[ClassRecord]) -> list[Sighting]:
    """A class's examples, without the counter-examples that its merge with `parts` overrules.

    Those resemble another part's exemplars, and more than they do its own.
    """

    def nearest(view: Sighting, exemplars: Sequence[Sighting]) -> float:
        cosines = records.unit_embeddings(exemplars) @ unit(view.embedding) if exemplars else ()
        return max([_MIN_RESEMBLANCE, *cosines])

    theirs = [exemplar for other in parts if other is not part for exemplar in other.exemplars]
    valid = (c for c in part.counter_examples if nearest(c, theirs) <= nearest(c, part.exemplars))
    return [*part.exemplars, *valid]


def _check_room(record: ClassRecord, new: Sequence[Sighting]) -> None:
    """Refuses examples past `MAX_TAUGHT`, since none that a person gave is ever evicted."""
    if (count := len({e.example_id for e in (*record.examples, *new) if e.role})) > MAX_TAUGHT:
        raise RequestError(
            f'"{record.name}" would have {count} examples from people, and the limit is '
            f"{MAX_TAUGHT}. Remove some first."
        )


def _check_rest(record: ClassRecord, removed: set[int]) -> None:
    """Refuses to take its last exemplar from a discovered class, which is nothing without one."""
    if record.kind is Kind.DISCOVERED and all(e.example_id in removed for e in record.exemplars):
        raise RequestError(
            f'"{record.name}" would have no example left. Rename, ignore or forget the class.'
        )


def resemblance_test(record: ClassRecord) -> Callable[[Array], bool]:
    """Gives a test of whether any of some embeddings, (d,) or (n, d), may show this class.

    It errs towards yes. It uses plain cosines and no learner, so that it also works on a state file
    without its profile.
    """
    exemplars = records.unit_embeddings(record.exemplars)
    return lambda embeddings: bool((exemplars @ unit(embeddings).T).max() >= _MIN_RESEMBLANCE)
