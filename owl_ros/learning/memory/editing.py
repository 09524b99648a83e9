"""An operator's changes to a memory. Each is checked in full before anything is touched."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from owl_ros.arrays import Array, unit
from owl_ros.errors import RequestError
from owl_ros.learning.memory.records import (
    Change,
    ClassRecord,
    Event,
    Memory,
    Sighting,
    Status,
    default_name,
    unit_embeddings,
)
from owl_ros.learning.verdicts import UNKNOWN_ID, UNKNOWN_NAME, Kind

MAX_NAME = 100  # Characters
_LOOKALIKE = 0.6  # Cosine to an exemplar, from which a sighting may show the same thing


class Editor:
    def __init__(self, memory: Memory, max_classes: int) -> None:
        self._memory, self._max_classes = memory, max_classes

    def record(self, class_id: int) -> ClassRecord:
        """A discovered class that is in use."""
        if not (record := self._memory.classes.get(class_id)):
            raise RequestError(f"there is no class {class_id}. `owl classes list` shows the ids.")
        if record.kind is Kind.KNOWN:
            raise RequestError(
                f'class {class_id}, "{record.name}", is a known class and belongs to the profile. '
                "Change it with `owl fit`, or in objects mode with `classes`."
            )
        if record.status is Status.MERGED:
            raise RequestError(f"class {class_id} was merged into {record.merged_into}")
        if record.status is not Status.ACTIVE:
            raise RequestError(f"class {class_id} was {record.status.name.lower()}")
        return record

    def rename(self, class_id: int, name: str) -> list[Event]:
        old = self.record(class_id)
        self._memory.classes[class_id] = replace(old, name=self._free(name, class_id), named=True)
        return [replace(self._memory.new_event(Change.RENAMED, class_id), previous_name=old.name)]

    def merge(self, class_ids: Sequence[int], into: int) -> list[Event]:
        """If `into` has no name, it takes the first that the others have."""
        memory, kept = self._memory, self.record(into)
        others = [self.record(i) for i in dict.fromkeys(class_ids) if i != into]
        if not others:
            raise RequestError(f"name at least one other class to merge into {into}")
        memory.classes[into] = replace(kept, taught=True)  # Or the learner might split it again.
        memory.add_exemplars(into, [exemplar for record in others for exemplar in record.exemplars])
        events = [memory.merge(record.class_id, into) for record in others]
        if not kept.named and (names := [record.name for record in others if record.named]):
            events += self.rename(into, names[0])
        return events

    def forget(self, class_id: int) -> list[Event]:
        """Residuals and kept frames that resemble it go too: they may be its pictures."""
        memory, record = self._memory, self.record(class_id)
        shows_it = resemblance_test(record)
        memory.residuals = [s for s in memory.residuals if not shows_it(s.embedding)]
        memory.frames = [frame for frame in memory.frames if not shows_it(frame.embeddings)]
        memory.classes[class_id] = replace(record, status=Status.FORGOTTEN, exemplars=())
        return [memory.new_event(Change.FORGOTTEN, class_id)]

    def check_teaching(self, name: str, add: bool) -> ClassRecord | None:
        """The class that a lesson of this name adds to, if it does not make one."""
        if not add:
            self._free(name, advice=" To give it more examples, teach with `add`.")
            self._check_room(1)
            return None
        if not (holder := self._holder(clean_name(name))):
            raise RequestError(f'there is no class called "{name}" to add to')
        return self.record(holder.class_id)

    def teach(
        self, name: str, views: Sequence[Sighting], labelled: Sequence[int], add: bool = False
    ) -> list[Event]:
        """`labelled` holds each view's class so far.

        An unnamed class that has most of them is what the operator means, and is merged in.
        """
        memory = self._memory
        if record := self.check_teaching(name, add):
            memory.classes[record.class_id] = replace(record, taught=True)
            memory.add_exemplars(record.class_id, views)
            memory.count_sightings(
                record.class_id, len(views), max(record.last_seen, views[-1].stamp)
            )
            events = [memory.new_event(Change.TAUGHT, record.class_id)]
        else:
            fields = {"name": clean_name(name), "named": True, "taught": True}
            events = [memory.create_class(views, Change.TAUGHT, **fields)]
        [(twin, count)] = Counter(labelled).most_common(1)
        if twin != UNKNOWN_ID and 2 * count > len(views) and not memory.classes[twin].protected:
            events += self.merge([twin], events[0].record.class_id)
        return events

    def import_classes(self, records: Sequence[ClassRecord]) -> list[Event]:
        """Another robot's classes, under new ids."""
        advice = " Rename or forget one of the two, or export the others alone."
        names = [self._free(r.name, advice=advice) if r.named else "" for r in records]
        counts = Counter(name.casefold() for name in names if name)
        if twice := [name for name in names if counts[name.casefold()] > 1]:
            raise RequestError(f'two of the classes are called "{twice[0]}"')
        self._check_room(len(records))
        return [
            self._memory.create_class(
                record.exemplars,
                Change.IMPORTED,
                **({"name": name} if name else {}),
                named=record.named,
                taught=record.taught,
                sightings=record.sightings,
            )
            for record, name in zip(records, names, strict=True)
        ]

    def _holder(self, name: str) -> ClassRecord | None:
        in_use = (r for r in self._memory.classes.values() if r.status is Status.ACTIVE)
        return next((r for r in in_use if r.name.casefold() == name.casefold()), None)

    def _free(self, name: str, own_id: int = UNKNOWN_ID, advice: str = "") -> str:
        name = clean_name(name)
        if (holder := self._holder(name)) and holder.class_id != own_id:
            kind = "the known class" if holder.kind is Kind.KNOWN else "class"
            advice = advice if holder.kind is Kind.DISCOVERED else ""
            raise RequestError(
                f'{kind} {holder.class_id} is called "{holder.name}" already.{advice}'
            )
        if name != default_name(own_id):
            refuse_reserved(name)
        return name

    def _check_room(self, count: int) -> None:
        if count > self._memory.free_slots(self._max_classes):
            raise RequestError(
                f"there is no room beside the named classes: max_classes is {self._max_classes}. "
                "Forget some, or raise it."
            )


def clean_name(name: str) -> str:
    """Any one line of text. Two names that look the same are stored the same."""
    name = unicodedata.normalize("NFC", name).strip()
    kinds = set(map(unicodedata.category, name))
    if kinds <= {"Cf", "Zs"}:
        raise RequestError("the name is empty")
    if kinds & {"Cc", "Cs", "Zl", "Zp"}:
        raise RequestError("a name must be one line of text, without control characters")
    if len(name) > MAX_NAME:
        raise RequestError(f"a name may have {MAX_NAME} characters, and this has {len(name)}")
    return name


def refuse_reserved(name: str) -> None:
    if re.fullmatch(rf"{UNKNOWN_NAME}|discovered_\d+", name, re.IGNORECASE):
        raise RequestError(f'"{name}" is a name that the agent gives by itself. Pick another.')


def resemblance_test(record: ClassRecord) -> Callable[[Array], bool]:
    """Generous, and in no learner's terms, so that it also works on a file without its profile."""
    exemplars = unit_embeddings(record.exemplars)
    return lambda embeddings: bool((exemplars @ unit(embeddings).T).max() >= _LOOKALIKE)
