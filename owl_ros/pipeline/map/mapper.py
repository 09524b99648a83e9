"""The manager's work on the object maps of a memory: updates, classes and the limit of size."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.learning.discovery.track_buffers import TrackKey
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.objects import MapKey, ObjectEvent
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.mapping.local_map import LocalMap
from owl_ros.mapping.object_map import ObjectMap
from owl_ros.mapping.observations import Camera, Observations, Project
from owl_ros.pipeline.map.listing import TrackName

_MAX_CAMERAS = 1000


class Mapper:
    """Sends each key frame to the map that it names, and gives the objects their classes.

    Args:
        project: The learner's.
        recognise: Gives the discovered class of each of (n, d) unit embeddings, or −1.

    Attributes:
        keys: The map of each camera's last key frame.
    """

    def __init__(
        self, memory: Memory, project: Project, width: int, recognise: Callable[[Array], Array]
    ) -> None:
        self._memory, self._project, self._width = memory, project, width
        self._recognise = recognise
        self._maps: dict[MapKey, ObjectMap] = {}  # Those that a camera is in
        self.keys: dict[Camera, MapKey] = {}

    def update(self, seen: Observations, max_objects: int) -> list[ObjectEvent]:
        """Takes a key frame. If its camera has come to another map, that is now the current one."""
        key, objects = seen.map_key, self._memory.objects
        if self.keys.get(seen.camera) != key:
            self._join(seen.camera, key)
        events = self._maps[key].update(seen)

        def worth(object_id: int) -> tuple:
            """What is in view comes before the stamps, which may have gone back."""
            entry = objects[object_id]
            in_view = entry.last_seen == seen.stamp
            return not entry.is_gone, entry.map_key == key, in_view, entry.last_seen, object_id

        if (excess := len(objects) - max_objects) > 0:
            self.remove(heapq.nsmallest(excess, objects, key=worth))
        return events

    def _join(self, camera: Camera, key: MapKey) -> None:
        """Moves a camera to a map, and closes any map that no camera is in."""
        self._memory.map_key = key
        self.keys = dict(list(self.keys.items())[1 - _MAX_CAMERAS :]) | {camera: key}
        self._maps = {k: each for k, each in self._maps.items() if k in self.keys.values()}
        if key not in self._maps:
            self._maps[key] = ObjectMap(self._memory, key, self._project, self._width)

    def links(self, cameras: Iterable[Camera]) -> dict[TrackKey, int]:
        """The object id of each track that these cameras saw in their last key frames."""
        return {
            (*camera, track_id): object_id
            for camera in cameras
            if camera in self.keys
            for track_id, object_id in self._maps[self.keys[camera]].in_view(camera).items()
        }

    def tracks(self, cameras: Iterable[Camera]) -> Mapping[int, list[TrackName]]:
        """By object id, the tracks with which these cameras see it."""
        tracks = defaultdict(list)
        for key, object_id in self.links(cameras).items():
            tracks[object_id].append(TrackName(*key))
        return tracks

    def local_map(self, camera: Camera) -> LocalMap | None:
        return self._maps[self.keys[camera]].local_map(camera) if camera in self.keys else None

    def classify(self, object_ids: Iterable[int]) -> None:
        """Gives those of these objects that are of no class the one that their mean resembles.

        That serves a learner that is paused, or does not group objects itself.
        """
        memory = self._memory
        entries = [memory.objects[i] for i in object_ids]
        if not (entries := [o for o in entries if memory.resolve_id(o.class_id) == UNKNOWN_ID]):
            return
        class_ids = self._recognise(unit(np.stack([entry.embedding for entry in entries])))
        for entry, class_id in zip(entries, class_ids.tolist(), strict=True):
            if class_id != entry.class_id:
                memory.objects[entry.object_id] = entry.with_class(class_id)

    def correct(self, taught: Collection[int], relabel: Callable[[Array, Array], Array]) -> None:
        """Moves objects into the classes that have just been given examples, or out of them.

        An object leaves only a class that has counter-examples.

        Args:
            relabel: Gives the class of each of (n, d) embeddings that had these (n,) classes.
        """
        memory = self._memory
        if not (entries := list(memory.objects.values())):
            return
        old_ids = [memory.resolve_id(entry.class_id) for entry in entries]
        new_ids = relabel(np.stack([entry.embedding for entry in entries]), np.array(old_ids))
        for entry, old, new in zip(entries, old_ids, new_ids.tolist(), strict=True):
            leaves = old in taught and bool(memory.classes[old].counter_examples)
            if new != old and (new in taught or leaves):
                memory.objects[entry.object_id] = entry.with_class(new)

    def remove(self, object_ids: Iterable[int]) -> None:
        """Takes these objects out of their maps, without an event."""
        for object_id in object_ids:
            if own := self._maps.get(self._memory.objects[object_id].map_key):
                own.entries.remove(object_id)
            else:
                del self._memory.objects[object_id]

    def drop_deleted(self) -> None:
        """Catches up with the memory, after objects may have been deleted there."""
        for each in self._maps.values():
            each.entries.drop_deleted()

    def restart_votes(self) -> None:
        """Forgets by how much each object has been of no known class, since those are changing."""
        objects = self._memory.objects
        objects |= {i: replace(o, known_votes=0) for i, o in objects.items() if o.known_votes < 0}
