"""What is remembered of each track while it lasts."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.learning.memory.records import MAX_EXEMPLARS, Sighting, unit_embeddings

T = TypeVar("T")

SAME_VIEW = 0.95  # A view with this cosine to a stored one adds nothing.
MAX_GAP = 2 * 10**9  # Nanoseconds without a frame that end a track


class DistinctViews:
    """The newest sightings that each add something to the others."""

    def __init__(self, sightings: tuple[Sighting, ...] = (), most: int = MAX_EXEMPLARS) -> None:
        self.sightings = list(sightings)
        self.embeddings = unit_embeddings(sightings) if sightings else np.zeros((0, 0), np.float32)
        self._most = most

    def __len__(self) -> int:
        return len(self.sightings)

    def add(self, sighting: Sighting) -> bool:
        embedding = unit(sighting.embedding)
        held = self.embeddings.reshape(-1, len(embedding))
        if (held @ embedding).max(initial=-1) >= SAME_VIEW:
            return False
        self.sightings = [*self.sightings, sighting][-self._most :]
        self.embeddings = np.vstack([held, embedding])[-self._most :]
        return True


class LruCache(Generic[T]):
    """A value for each of the tracks that were heard from last."""

    def __init__(self, start: Callable[[], T], most: int) -> None:
        self._start, self._most = start, most
        self._values: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: Hashable) -> T | None:
        return self._values.get(key)

    def hear(self, key: Hashable) -> T:
        if key not in self._values:
            self._values[key] = self._start()
            if len(self._values) > self._most:
                self._values.popitem(last=False)
        self._values.move_to_end(key)
        return self._values[key]


class TrackIdMapper:
    """A tracker that restarts counts from 1 again. Its tracks must not pass for the old ones."""

    def __init__(self) -> None:
        self._highest = 0
        self._offsets = LruCache(lambda: self._highest, most=16)

    def of(self, tracker: Hashable, track_ids: Array) -> Array:
        shifted = (track_ids.astype(np.int64) + self._offsets.hear(tracker) - 1) % (2**32 - 1) + 1
        self._highest = int(shifted.max(initial=self._highest))
        return shifted.astype(np.uint32)
