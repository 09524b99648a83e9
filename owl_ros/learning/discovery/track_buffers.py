"""Collects the sightings of each track until the discovery policy takes them."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from owl_ros.arrays import Array
from owl_ros.learning.memory.records import MAX_EXEMPLARS, Sighting
from owl_ros.learning.tracks import C, DistinctViews
from owl_ros.learning.verdicts import UNKNOWN_ID

TrackKey = tuple[str, str, int]  # Robot, camera and track id
_MAX_OBJECTS = 200  # The most recently seen mapped objects whose buffers are kept


@dataclass(eq=False)
class TrackBuffer:
    """What the manager holds of one track, or of all the tracks of one mapped object.

    Attributes:
        first: Its first sighting with `track_id` 0, since one frame alone is not yet a video.
        stamp: Of its last frame, in nanoseconds.
        serial: How many sightings all tracks had had, at its last frame.
        views: Its distinct views.
        latest: Its last few sightings, distinct or not.
        pending: The distinct views that no class has been offered yet.
        uncounted: The frames that no class has counted yet.
        class_id: The class that it belongs to, or −1.
        anchors: By class id, the class's (centroids, d) whitened means when the track first matched
            it. The track's own views cannot have moved these.
        contributed: Its views that are among a class's exemplars.
        is_closed: Whether its further sightings are ignored.
        object_id: The mapped object that it shows, or 0.
    """

    first: Sighting
    stamp: int = 0
    serial: int = 0
    frames: int = 0
    views: DistinctViews = field(default_factory=DistinctViews)
    latest: list[Sighting] = field(default_factory=list)
    pending: list[Sighting] = field(default_factory=list)
    uncounted: int = 0
    class_id: int = UNKNOWN_ID
    anchors: dict[int, Array] = field(default_factory=dict)
    contributed: set[Sighting] = field(default_factory=set)
    is_closed: bool = False
    object_id: int = 0

    @property
    def is_unassigned(self) -> bool:
        """Whether it has several frames, and views that wait for a class."""
        return self.frames > 1 and self.class_id == UNKNOWN_ID and bool(self.pending)

    @property
    def is_video(self) -> bool:
        """Whether it is too long to be photos that happen to look alike."""
        is_slow = self.stamp - self.first.stamp >= C.slow_video_time
        return self.frames >= (C.slow_video_frames if is_slow else C.min_video_frames)

    def assign(self, class_id: int) -> None:
        """Notes that this class has taken its views and counted its frames."""
        self.class_id, self.pending, self.uncounted = class_id, [], 0

    def restart(self, views: list[Sighting]) -> None:
        """Starts again from these views, because the track has moved on to another object."""
        self.first, self.class_id = replace(views[0], track_id=0), UNKNOWN_ID
        self.views, self.pending = DistinctViews(tuple(views)), views
        self.frames = self.uncounted = len(views)
        self.anchors, self.contributed = {}, set()

    def close(self) -> None:
        """Drops its views, and ignores the rest of the track."""
        self.views, self.pending, self.uncounted, self.is_closed = DistinctViews(), [], 0, True
        self.latest, self.contributed = [], set()


class TrackUpdates(NamedTuple):
    """What has happened to the tracks since the last round.

    Attributes:
        continued: The tracks that have new frames, and are long enough to be surely video.
        ended: The tracks that have ended with views that no class has taken.
        singles: The sightings of tracks that have just one frame, as photos do. While a camera has
            longer tracks, such a track may yet go on, so its sighting waits until it has ended.
    """

    continued: list[TrackBuffer]
    ended: list[TrackBuffer]
    singles: list[Sighting]


class TrackBuffers:
    """A buffer for each open track of every camera. They are not saved in the state file.

    The tracks of one mapped object share a buffer, which does not end when they do. So the views
    from all visits are evidence for one class.
    """

    def __init__(self) -> None:
        self._open: dict[Hashable, TrackBuffer] = {}
        self._ended: list[TrackBuffer] = []
        self._objects: dict[int, TrackBuffer] = {}  # By object id, least recently seen first
        self._links: Mapping[TrackKey, int] = {}
        self._ignored: deque[TrackKey] = deque(maxlen=_MAX_OBJECTS)
        self._stamps: dict[tuple[str, str], deque[int]] = defaultdict(
            lambda: deque(maxlen=C.missed_frames)
        )
        self._serial = self._round_serial = 0  # Sightings so far, and up to the last round

    def __iter__(self) -> Iterator[TrackBuffer]:
        return iter([*self._ended, *self._open.values(), *self._objects.values()])

    def link(self, object_ids: Mapping[TrackKey, int]) -> None:
        """Says which mapped object each track of the next frame shows."""
        self._links = object_ids

    def add(self, sighting: Sighting) -> Sighting | None:
        """Adds a sighting to its track. Gives it back, unless the track has that view already.

        The first of a track comes back with `track_id` 0. One without a track is not buffered.
        """
        if not sighting.track_id:
            return sighting
        key = (sighting.robot, sighting.camera, sighting.track_id)
        if key in self._ignored:
            return None
        self._serial += 1
        stamps = self._stamps[sighting.robot, sighting.camera]
        if not stamps or stamps[-1] != sighting.stamp:
            stamps.append(sighting.stamp)
        if key in self._open and self._has_ended(self._open[key]):  # Its id is in use again.
            self._ended.append(self._open.pop(key))
        if (object_id := self._links.get(key)) and not self.is_closed(key):
            track = self._buffer_of(object_id, self._open.pop(key, None), sighting)
        elif key in self._open:
            track = self._open[key]
        else:
            track = self._open[key] = TrackBuffer(replace(sighting, track_id=0))
        track.stamp, track.serial = sighting.stamp, self._serial
        if track.is_closed:
            return None
        track.frames += 1
        track.uncounted += 1
        track.latest = [*track.latest, sighting][-C.latest_frames :]
        if not track.views.add(sighting):
            return None
        track.pending = [*track.pending, sighting][-MAX_EXEMPLARS:]
        return sighting if track.frames > 1 else track.first

    def take_updates(self) -> TrackUpdates:
        """Starts a round. A track that both continued and ended is given as ended in the next."""
        in_video = {(t.first.robot, t.first.camera) for t in self._open.values() if t.frames > 1}
        in_video |= {key[:2] for key in self._links}
        singles = []
        for track in self.singles():
            if (track.first.robot, track.first.camera) not in in_video or self._has_ended(track):
                singles.append(track.first)
                track.pending = []
        ended = self._ended + [track for track in self._open.values() if self._has_ended(track)]
        self._open = {key: t for key, t in self._open.items() if not self._has_ended(t)}
        self._ended = list(filter(self._has_continued, ended))
        ended = [track for track in ended if track.is_unassigned and not self._has_continued(track)]
        updates = TrackUpdates(list(filter(self._has_continued, self)), ended, singles)
        self._round_serial = self._serial
        return updates

    def singles(self) -> list[TrackBuffer]:
        """The tracks of one frame whose sighting no round has taken yet."""
        return [
            track for track in self if track.frames == 1 and track.pending and not track.object_id
        ]

    def close(self, shows_it: Callable[[Array], bool]) -> None:
        """Closes each track that has a view whose embedding passes this test.

        Such an object's buffer is dropped. `ignore` closes its tracks.
        """
        for track in self:
            if any(shows_it(view.embedding) for view in track.views.sightings):
                track.close()
                self._objects.pop(track.object_id, None)

    def ignore(self, keys: Iterable[TrackKey]) -> None:
        """Closes these tracks, whether or not they have a buffer."""
        self._ignored.extend(keys)

    def is_closed(self, key: TrackKey) -> bool:
        return key in self._ignored or (key in self._open and self._open[key].is_closed)

    def _buffer_of(
        self, object_id: int, own: TrackBuffer | None, sighting: Sighting
    ) -> TrackBuffer:
        """An object's buffer. If it has none, that is its track's `own` so far, or a new one."""
        track = self._objects.pop(object_id, None) or own
        track = track or TrackBuffer(replace(sighting, track_id=0))
        track.object_id, self._objects[object_id] = object_id, track
        if len(self._objects) > _MAX_OBJECTS:
            del self._objects[next(iter(self._objects))]
        return track

    def _has_ended(self, track: TrackBuffer) -> bool:
        """Whether the track has missed its camera's last frames, or the stamps have gone back.

        Time alone ends no track, since key frames may be far apart. A short track ends as soon as
        it has missed those frames, so that photos hardly wait.
        """
        stamps = self._stamps[track.first.robot, track.first.camera]
        is_stale = not track.is_video or stamps[-1] - track.stamp > C.timeout
        is_silent = self._serial - track.serial > C.timeout_sightings * len(self._stamps)
        return stamps[-1] < track.stamp or is_silent or (is_stale and track.stamp not in stamps)

    def _has_continued(self, track: TrackBuffer) -> bool:
        is_new = track.serial > self._round_serial
        return is_new and (bool(track.object_id) or track.is_video) and not track.is_closed
