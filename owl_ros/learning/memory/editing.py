"""An operator's edits of the memory: rename, merge, forget, teach and import."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from owl_ros.arrays import Array, unit
from owl_ros.errors import RequestError
from owl_ros.learning.memory import records
from owl_ros.learning.memory.records import Change, ClassRecord, Event, Memory, Sighting, Status
from owl_ros.learning.verdicts import UNKNOWN_ID, UNKNOWN_NAME, Kind

MAX_NAME = 100  # Characters
_MIN_RESEMBLANCE = 0.6  # The cosine to an exemplar from which a sighting may show its object


class Editor:
    """Applies an operator's requests to a memory, and gives the events that describe the changes.

    Each request is checked in full first, so a RequestError leaves the memory unchanged.
    """

    def __init__(self, memory: Memory, max_classes: int) -> None:
        self._memory, self._max_classes = memory, max_classes

    def record(self, class_id: int) -> ClassRecord:
        """The active discovered class with this id. For any other id, a RequestError says why."""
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
        self._memory.update(class_id, name=self._check_name(name, class_id), named=True)
        return [replace(self._memory.new_event(Change.RENAMED, class_id), previous_name=old.name)]

    def merge(self, class_ids: Sequence[int], into: int) -> list[Event]:
        """Merges classes into `into`. If that has no name, it takes the first that they have."""
        memory, kept = self._memory, self.record(into)
        others = [self.record(i) for i in dict.fromkeys(class_ids) if i != into]
        if not others:
            raise RequestError(f"name at least one other class to merge into {into}")
        memory.update(into, taught=True)  # Or the learner might split it again.
        memory.add_exemplars(into, [exemplar for record in others for exemplar in record.exemplars])
        events = [memory.merge(record.class_id, into) for record in others]
        if not kept.named and (names := [record.name for record in others if record.named]):
            events += self.rename(into, names[0])
        return events

    def forget(self, class_id: int) -> list[Event]:
        """Deletes a class's exemplars, and the residuals and kept frames that may show it too."""
        memory, resembles = self._memory, resemblance_test(self.record(class_id))
        memory.residuals = [s for s in memory.residuals if not resembles(s.embedding)]
        memory.frames = [frame for frame in memory.frames if not resembles(frame.embeddings)]
        memory.update(class_id, status=Status.FORGOTTEN, exemplars=())
        return [memory.new_event(Change.FORGOTTEN, class_id)]

    def check_teaching(self, name: str, add: bool) -> ClassRecord | None:
        """Validates a teach request. Gives the class that it adds to, or None without `add`."""
        if not add:
            self._check_name(name, advice=" To give it more examples, teach with `add`.")
            self._check_capacity(1)
            return None
        if not (existing := self._class_named(clean_name(name))):
            raise RequestError(f'there is no class called "{name}" to add to')
        return self.record(existing.class_id)

    def teach(
        self, name: str, views: Sequence[Sighting], current_ids: Sequence[int], add: bool = False
    ) -> list[Event]:
        """Creates a named class from the views, or with `add` adds them to the class of that name.

        Args:
            current_ids: Each view's discovered class so far, or −1. An unprotected class that has
                more than half of the views is what the operator means, and is merged in.
        """
        memory = self._memory
        if record := self.check_teaching(name, add):
            memory.update(record.class_id, taught=True)
            memory.add_exemplars(record.class_id, views)
            last_seen = max(record.last_seen, views[-1].stamp)
            memory.count_sightings(record.class_id, len(views), last_seen)
            events = [memory.new_event(Change.TAUGHT, record.class_id)]
        else:
            fields = {"name": clean_name(name), "named": True, "taught": True}
            events = [memory.create_class(views, Change.TAUGHT, **fields)]
        [(top_id, count)] = Counter(current_ids).most_common(1)
        if top_id != UNKNOWN_ID and 2 * count > len(views) and not memory.classes[top_id].protected:
            events += self.merge([top_id], events[0].record.class_id)
        return events

    def import_classes(self, classes: Sequence[ClassRecord]) -> list[Event]:
        """Adds another robot's classes, under new ids."""
        advice = " Rename or forget one of the two, or export the others alone."
        names = [self._check_name(r.name, advice=advice) if r.named else "" for r in classes]
        counts = Counter(name.casefold() for name in names if name)
        if duplicates := [name for name in names if counts[name.casefold()] > 1]:
            raise RequestError(f'two of the classes are called "{duplicates[0]}"')
        self._check_capacity(len(classes))
        events = []
        for record, name in zip(classes, names, strict=True):
            fields = {"named": record.named, "taught": record.taught, "sightings": record.sightings}
            own: dict = {**fields, "name": name} if name else fields
            events.append(self._memory.create_class(record.exemplars, Change.IMPORTED, **own))
        return events

    def _class_named(self, name: str) -> ClassRecord | None:
        in_use = (r for r in self._memory.classes.values() if r.status is Status.ACTIVE)
        return next((r for r in in_use if r.name.casefold() == name.casefold()), None)

    def _check_name(self, name: str, own_id: int = UNKNOWN_ID, advice: str = "") -> str:
        """Gives the cleaned name, or raises RequestError if it is invalid, taken or reserved.

        Args:
            own_id: The class that is being renamed, which may keep its name.
            advice: Appended to the error if a discovered class has the name.
        """
        name = clean_name(name)
        if (existing := self._class_named(name)) and existing.class_id != own_id:
            taken = f'class {existing.class_id} is called "{existing.name}" already.'
            is_known = existing.kind is Kind.KNOWN
            raise RequestError(f"the known {taken}" if is_known else taken + advice)
        if name != records.default_name(own_id):
            refuse_reserved(name)
        return name

    def _check_capacity(self, count: int) -> None:
        if count > self._memory.free_slots(self._max_classes):
            raise RequestError(
                f"there is no room beside the named classes: max_classes is {self._max_classes}. "
                "Forget some, or raise it."
            )


def clean_name(name: str) -> str:
    """Validates a class name, which may be any one line of text, and normalises it.

    It is stripped and put in Unicode's NFC, so that names that look the same are stored the same.
    """
    name = unicodedata.normalize("NFC", name).strip()
    categories = set(map(unicodedata.category, name))
    if categories <= {"Cf", "Zs"}:  # Only invisible characters and spaces
        raise RequestError("the name is empty")
    if categories & {"Cc", "Cs", "Zl", "Zp"}:
        raise RequestError("a name must be one line of text, without control characters")
    if len(name) > MAX_NAME:
        raise RequestError(f"a name may have {MAX_NAME} characters, and this has {len(name)}")
    return name


def refuse_reserved(name: str) -> None:
    """Raises RequestError for `unknown` and `discovered_N`, which the agent gives by itself."""
    if re.fullmatch(rf"{UNKNOWN_NAME}|discovered_\d+", name, re.IGNORECASE):
        raise RequestError(f'"{name}" is a name that the agent gives by itself. Pick another.')


def resemblance_test(record: ClassRecord) -> Callable[[Array], bool]:
    """Gives a test of whether any of some embeddings, (d,) or (n, d), may show this class.

    It errs towards yes. It uses plain cosines and no learner, so that it also works on a state file
    without its profile.
    """
    exemplars = records.unit_embeddings(record.exemplars)
    return lambda embeddings: bool((exemplars @ unit(embeddings).T).max() >= _MIN_RESEMBLANCE)
