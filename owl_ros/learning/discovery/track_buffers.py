"""Sorts the evidence into tracks, and keeps of each only the views that add something."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace

from owl_ros.arrays import Array
from owl_ros.learning.memory.records import MAX_EXEMPLARS, Sighting
from owl_ros.learning.tracks import MAX_GAP, DistinctViews
from owl_ros.learning.verdicts import UNKNOWN_ID

_LEAST_FRAMES = 8  # Fewer may be photos that happen to look alike.
_LATEST = 4
_SILENCE = 300  # Sightings of other things, for each camera, that end a track, if no stamp does


@dataclass(eq=False)
class TrackBuffer:
    first: Sighting  # As an independent one, which it is until a second frame follows
    stamp: int = 0  # Of its last frame
    heard: int = 0  # The intake's count at its last frame
    frames: int = 0
    views: DistinctViews = field(default_factory=DistinctViews)
    latest: list[Sighting] = field(default_factory=list)  # Its last frames, new views or not
    fresh: list[Sighting] = field(default_factory=list)  # Views that no class has been offered
    uncounted: int = 0  # Frames that no class has been credited with
    class_id: int = UNKNOWN_ID
    # For each class that it has shown, the (sides, d) whitened means before it added to them
    anchors: dict[int, Array] = field(default_factory=dict)
    given: set[Sighting] = field(default_factory=set)  # Its views among a class's exemplars
    closed: bool = False  # No more of it is kept.

    def settle(self, class_id: int) -> None:
        self.class_id, self.fresh, self.uncounted = class_id, [], 0

    def restart(self, views: list[Sighting]) -> None:
        """It has moved on to something else, of which these are the first views."""
        self.first, self.class_id = replace(views[0], track_id=0), UNKNOWN_ID
        self.views, self.fresh = DistinctViews(tuple(views)), views
        self.frames = self.uncounted = len(views)
        self.anchors, self.given = {}, set()

    def close(self) -> None:
        self.views, self.fresh, self.uncounted, self.closed = DistinctViews(), [], 0, True
        self.latest, self.given = [], set()


class TrackBuffers:
    """Its tracks are in memory only. A restart costs the views that had not yet found a class."""

    def __init__(self) -> None:
        self._open: dict[Hashable, TrackBuffer] = {}
        self._ended: list[TrackBuffer] = []
        self._stamps: dict[tuple[str, str], deque[int]] = defaultdict(lambda: deque(maxlen=3))
        self._heard = self._placed = 0  # Sightings so far, and up to the last round

    def admit(self, sighting: Sighting) -> tuple[TrackBuffer, bool]:
        """Its track, and whether it adds a view."""
        key = (sighting.robot, sighting.camera, sighting.track_id)
        self._heard += 1
        stamps = self._stamps[sighting.robot, sighting.camera]
        if not stamps or stamps[-1] != sighting.stamp:
            stamps.append(sighting.stamp)
        if key in self._open and self._has_ended(self._open[key]):  # Its id is in use again.
            self._ended.append(self._open.pop(key))
        if not (track := self._open.get(key)):
            track = self._open[key] = TrackBuffer(replace(sighting, track_id=0))
        track.stamp, track.heard = sighting.stamp, self._heard
        if track.closed:
            return track, False
        track.frames += 1
        track.latest = [*track.latest, sighting][-_LATEST:]
        track.uncounted += 1
        if adds := track.views.add(sighting):
            track.fresh = [*track.fresh, sighting][-MAX_EXEMPLARS:]
        return track, adds

    def with_news(self) -> list[TrackBuffer]:
        """Those that have gone on since the last call."""
        tracks = [track for track in self._tracks() if self._has_news(track)]
        self._placed = self._heard
        return tracks

    def take_ended(self) -> list[TrackBuffer]:
        """Those that leave views which neither a class nor the residual memory has had."""
        ended = self._ended + [track for track in self._open.values() if self._has_ended(track)]
        self._open = {key: t for key, t in self._open.items() if not self._has_ended(t)}
        self._ended = [track for track in ended if self._has_news(track)]
        return [track for track in ended if _waits(track) and not self._has_news(track)]

    def waiting(self) -> list[Sighting]:
        return [view for track in self._tracks() if _waits(track) for view in track.fresh]

    def close(self, shows_it: Callable[[Array], bool]) -> None:
        for track in self._tracks():
            if any(shows_it(view.embedding) for view in track.views.sightings):
                track.close()

    def is_closed(self, sighting: Sighting) -> bool:
        track = self._open.get((sighting.robot, sighting.camera, sighting.track_id))
        return bool(track and track.closed)

    def _tracks(self) -> list[TrackBuffer]:
        return [*self._ended, *self._open.values()]

    def _has_ended(self, track: TrackBuffer) -> bool:
        """Time alone ends no track, since key frames may be far apart: it must miss a few too.

        A short one ends as soon as it has missed those, so that photos hardly wait.
        """
        stamps = self._stamps[track.first.robot, track.first.camera]
        is_stale = track.frames < _LEAST_FRAMES or stamps[-1] - track.stamp > MAX_GAP
        return (
            stamps[-1] < track.stamp
            or self._heard - track.heard > _SILENCE * len(self._stamps)
            or (is_stale and track.stamp not in stamps)
        )

    def _has_news(self, track: TrackBuffer) -> bool:
        return track.frames >= _LEAST_FRAMES and track.heard > self._placed and not track.closed


def _waits(track: TrackBuffer) -> bool:
    return track.frames > 1 and track.class_id == UNKNOWN_ID and bool(track.fresh)
