"""Creates, merges and retires `adaptive`'s classes, for photos and for video alike."""

from collections.abc import Iterable, Sequence
from typing import Any

from owl_ros.learning.discovery.policy import DiscoveryState
from owl_ros.learning.memory.records import Event, Sighting
from owl_ros.learning.tracks import DistinctViews
from owl_ros.learning.verdicts import UNKNOWN_ID


class ClassLifecycle:
    """Makes one round's changes to the memory. Reclustering and track association propose them.

    Attributes:
        events: One for each change so far, in order.
    """

    def __init__(self, state: DiscoveryState) -> None:
        self.memory = state.memory
        self.events: list[Event] = []
        self._free_slots = state.memory.free_slots(state.settings.max_classes)

    def create(self, exemplars: Sequence[Sighting], parent: int = UNKNOWN_ID, **fields: Any) -> int:
        """Creates a class, which may be split from `parent`. Gives its id, or −1 at the cap."""
        if not self._free_slots:
            return UNKNOWN_ID
        self._free_slots -= 1
        self.events.append(event := self.memory.create_class(exemplars, **fields))
        if parent != UNKNOWN_ID:
            self.events.append(self.memory.split(parent, event.record.class_id))
        return event.record.class_id

    def merge(self, class_ids: Sequence[int]) -> int:
        """Merges classes that show one object into the oldest, and gives its id.

        It takes the others' exemplars that add a view. Only an operator merges anything with an
        operator's class: if there is one, nothing changes, and the first such is given.
        """
        if protected := [i for i in class_ids if self.memory.classes[i].protected]:
            return protected[0]
        survivor, *others = sorted(class_ids)
        for class_id in others:
            self.add_views(survivor, self.memory.classes[class_id].exemplars)
            self.events.append(self.memory.merge(class_id, survivor))
        return survivor

    def retire(self, class_id: int) -> bool:
        """Retires a class, unless it is an operator's. Says whether it did."""
        if may_retire := not self.memory.classes[class_id].protected:
            self.events.append(self.memory.retire(class_id))
        return may_retire

    def add_views(self, class_id: int, sightings: Iterable[Sighting]) -> None:
        """Adds to a class's exemplars those sightings that do not repeat one of them."""
        if self.memory.classes[class_id].ignored:
            return
        views = DistinctViews(self.memory.classes[class_id].exemplars)
        self.memory.add_exemplars(class_id, list(filter(views.add, sightings)))
