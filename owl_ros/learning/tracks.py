"""Containers for what is remembered about a track, which is a run of frames of one object."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.learning.memory.records import MAX_EXEMPLARS, Sighting, unit_embeddings

T = TypeVar("T")


@dataclass(frozen=True)
class Constants:
    """How the manager buffers tracks. Chosen on tours of COIL's objects 1 to 30.

    Attributes:
        same_view: The cosine to a stored view from which another one adds nothing.
        min_video_frames: The frames that a track needs to count as video. Fewer may be photos
            that happen to look alike.
        slow_video_frames, slow_video_time: These frames are enough if they span this many
            nanoseconds, as the key frames of a slow network do. Chosen on the tuning patrols.
        latest_frames: The last frames that are kept, to notice a track that leaves its object.
        missed_frames, timeout: A track ends when its camera has sent this many frames without it,
            and this many nanoseconds have passed. One that is not yet video does not wait for
            `timeout`.
        timeout_sightings: It also ends after this many sightings of other tracks, for each
            camera. That covers input without stamps, and a camera that has stopped.
    """

    same_view: float = 0.95
    min_video_frames: int = 8
    slow_video_frames: int = 3
    slow_video_time: int = 14 * 10**8
    latest_frames: int = 4
    missed_frames: int = 3
    timeout: int = 2 * 10**9
    timeout_sightings: int = 300


C = Constants()


class DistinctViews:
    """The newest sightings of one object, without those that repeat an earlier view.

    Attributes:
        embeddings: (len(sightings), d) of unit length.
    """

    def __init__(self, sightings: tuple[Sighting, ...] = (), capacity: int = MAX_EXEMPLARS) -> None:
        self.sightings = list(sightings)
        self.embeddings = unit_embeddings(sightings) if sightings else np.zeros((0, 0), np.float32)
        self._capacity = capacity

    def __len__(self) -> int:
        return len(self.sightings)

    def add(self, sighting: Sighting) -> bool:
        """Adds the sighting if it is a new view, and says whether it was."""
        embedding = unit(sighting.embedding)
        stored = self.embeddings.reshape(-1, len(embedding))
        if (stored @ embedding).max(initial=-1) >= C.same_view:
            return False
        self.sightings = [*self.sightings, sighting][-self._capacity :]
        self.embeddings = np.vstack([stored, embedding])[-self._capacity :]
        return True


class LruCache(Generic[T]):
    """A value for each of the most recently used keys. `create` makes the value for a new key."""

    def __init__(self, create: Callable[[], T], capacity: int) -> None:
        self._create, self._capacity = create, capacity
        self._values: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: Hashable) -> T | None:
        """The key's value, if it has one. This does not count as a use."""
        return self._values.get(key)

    def values(self) -> list[T]:
        """The least recently used first."""
        return list(self._values.values())

    def use(self, key: Hashable) -> T:
        """The key's value, which is created if need be, and is now the last to be dropped."""
        if key not in self._values:
            self._values[key] = self._create()
            if len(self._values) > self._capacity:
                self._values.popitem(last=False)
        self._values.move_to_end(key)
        return self._values[key]


class TrackIdMapper:
    """Keeps track ids unique when an extractor restarts, and counts from 1 again."""

    def __init__(self) -> None:
        self._highest = 0
        self._offsets = LruCache(lambda: self._highest, capacity=16)

    def of(self, extractor: Hashable, track_ids: Array) -> Array:
        """The ids from this extractor process, moved past those of earlier ones. Never 0."""
        shifted = (track_ids.astype(np.int64) + self._offsets.use(extractor) - 1) % (2**32 - 1) + 1
        self._highest = int(shifted.max(initial=self._highest))
        return shifted.astype(np.uint32)
