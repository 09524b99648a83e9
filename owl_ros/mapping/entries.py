"""One map's entries: its objects, which are in the memory, and the candidates for new ones."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.objects import MapKey, MappedObject
from owl_ros.mapping.constants import C
from owl_ros.mapping.landmarks import LandmarkTable
from owl_ros.mapping.observations import Camera, Project


@dataclass
class Belief:
    """The running evidence about one entry. It is not saved.

    Attributes:
        support: For a candidate, the squared objectness of its views so far, less its misses.
        empty_views: The views in which its place has been empty since it was last seen.
        is_arrival: Whether its place had been seen earlier, without it.
        predecessor: The object that its first track had shown before, or 0.
        camera, frame: The camera that last found it where its localiser said, and the number of
            that key frame. The camera is None if none has since the map was loaded.
    """

    support: float = 0.0
    empty_views: float = 0.0
    is_arrival: bool = False
    predecessor: int = 0
    camera: Camera | None = None
    frame: int = 0


class Entries:
    """Keeps one map's objects in the memory, its candidates, and a table of both in step.

    A candidate has a negative id. It is neither saved nor published.
    """

    def __init__(self, memory: Memory, key: MapKey, project: Project, width: int) -> None:
        self.memory = memory
        self.beliefs: dict[int, Belief] = defaultdict(Belief)
        self.table = LandmarkTable(project, width)
        self.table.put([entry for entry in memory.objects.values() if entry.map_key == key])
        self._candidates: dict[int, MappedObject] = {}  # Oldest first
        self._candidate_ids = count(-1, -1)

    def __getitem__(self, object_id: int) -> MappedObject:
        return self._home(object_id)[object_id]

    def __contains__(self, object_id: int) -> bool:
        return object_id in self._home(object_id)

    def next_candidate_id(self) -> int:
        return next(self._candidate_ids)

    def put(self, entries: Iterable[MappedObject]) -> None:
        """Adds these entries, or replaces those with their ids."""
        for entry in (entries := list(entries)):
            self._home(entry.object_id)[entry.object_id] = entry
        self.table.put(entries)

    def remove(self, object_id: int) -> None:
        del self._home(object_id)[object_id]
        self.beliefs.pop(object_id, None)
        self.table.remove(object_id)

    def drop_deleted(self) -> None:
        """Removes the rows of the objects that have left the memory, and then all candidates."""
        if deleted := [i for i in self.table.rows["object_id"].tolist() if i not in self]:
            for object_id in deleted:
                self.beliefs.pop(object_id, None)
                self.table.remove(object_id)
            for object_id in list(self._candidates):
                self.remove(object_id)

    def trim_candidates(self) -> None:
        """Drops the oldest candidates beyond `C.max_candidates`."""
        for object_id in list(self._candidates)[: -C.max_candidates]:
            self.remove(object_id)

    def lookalikes(self, entry: MappedObject) -> list[MappedObject]:
        """The other objects that may be this one, by their look and size. The best comes first."""
        rows, own = self.table.rows, self.table[entry.object_id]
        cosines = rows["embedding"] @ own["embedding"]
        similar = np.flatnonzero((cosines > C.same_object) & (rows["object_id"] > 0))
        others = [self[i] for i in rows["object_id"][similar].tolist()]
        penalties = [C.size_penalty * entry.size_misfit(other) for other in others]
        affinities = cosines[similar] - penalties
        best = (k for k in np.argsort(-affinities, kind="stable") if affinities[k] > C.same_object)
        return [others[k] for k in best if others[k].object_id != entry.object_id]

    def shift(self, ids: Iterable[int], by: Array) -> None:
        """Moves these entries by (3,) metres."""
        entries = [self[object_id] for object_id in ids]
        self.put(replace(e, centre=e.centre + by, seen_from=e.seen_from + by) for e in entries)

    def _home(self, object_id: int) -> dict[int, MappedObject]:
        return self._candidates if object_id < 0 else self.memory.objects
