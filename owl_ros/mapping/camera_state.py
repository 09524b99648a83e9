"""What the map remembers of each camera between its key frames. None of it is saved."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array
from owl_ros.mapping.constants import C
from owl_ros.mapping.localiser import LocaliserMonitor
from owl_ros.mapping.observations import Observations

_MAX_TRACKS = 200  # The most recent tracks of a camera that are remembered
_MAX_RIDERS = 16


@dataclass
class _Stay:
    """A track's time at one place in the camera's frame. The vectors are (3,) metres.

    Attributes:
        optical: That place.
        first, last: Its centre in the map, at the start and now.
        longest_step: Between two key frames, in the map.
    """

    optical: Array
    first: Array
    last: Array
    longest_step: float = 0.0


class RiderFilter:
    """Finds what rides with the camera, such as a gripper or a load.

    A track rides if it travels through the map, but hardly moves in the camera's frame. It must get
    there in several steps, since a noisy or jumping pose moves it too. From then on, whatever looks
    like it rides at that place in the camera's frame, even at a standstill.
    """

    def __init__(self) -> None:
        self._stays: dict[int, _Stay] = {}  # By track id
        self._riders: deque[tuple[Array, Array]] = deque(maxlen=_MAX_RIDERS)  # Places and looks

    def riding(self, seen: Observations, looks: Array) -> Array:
        """The (n,) mask of a key frame's regions that ride."""
        optical, stays, tolerance = seen.points.mean(axis=1), {}, C.ride_distance / 4
        rides = np.zeros(len(looks), bool)
        for place, look in self._riders:
            is_there = np.linalg.norm(optical - place, axis=1) < tolerance
            rides |= is_there & (looks @ look > C.rider_cosine)
        for row, track_id in enumerate(seen.track_ids.tolist()):
            stay, centre = self._stays.get(track_id), seen.boxes[0][row]
            if not stay or math.dist(optical[row], stay.optical) > tolerance:
                stay = _Stay(optical[row], centre, centre)
            stay.longest_step = max(stay.longest_step, math.dist(centre, stay.last))
            stay.last, stays[track_id] = centre, stay
            travel = math.dist(centre, stay.first)
            if not rides[row] and travel > max(C.ride_distance, C.ride_steps * stay.longest_step):
                rides[row] = True
                self._riders.append((optical[row], looks[row]))
        self._stays = stays
        return rides


class CameraState:
    """One camera in one map.

    Attributes:
        stamp: Of its last key frame, in nanoseconds.
        focus: (3,) a point in the map, one metre in front of it at that time.
        turn: How fast it has turned since the key frame before, in degrees a second.
        tracks: The object id of each of its recent tracks, oldest first.
        in_view: The track ids of its last key frame's matched regions.
    """

    def __init__(self) -> None:
        self.localiser, self.riders = LocaliserMonitor(), RiderFilter()
        self.stamp = 0
        self.focus, self.turn, self._rotation = np.zeros(3), 0.0, np.eye(3)
        self.tracks: dict[int, int] = {}
        self.in_view: list[int] = []

    def advance(self, seen: Observations) -> float:
        """Takes the next key frame, and gives the number of views that it counts as.

        Frames in quick succession share their errors, so together they count as one.
        """
        seconds, self.stamp = abs(seen.stamp - self.stamp) / 1e9, seen.stamp
        rotation, before = seen.viewpoint.pose[:3, :3], self._rotation
        angle = np.arccos(np.clip(((rotation * before).sum() - 1) / 2, -1, 1))
        self.focus, self._rotation = seen.origin + rotation[:, 2], rotation
        self.turn = float(np.degrees(angle)) / max(seconds, 1e-3)
        return min(seconds / C.view_interval, C.max_weight)

    def link(self, tracks: dict[int, int]) -> None:
        """Records the object id of each track that is in view."""
        self.in_view = list(tracks)
        kept = [pair for pair in self.tracks.items() if pair[0] not in tracks]
        self.tracks = dict([*kept, *tracks.items()][-_MAX_TRACKS:])

    def rename(self, old_id: int, new_id: int) -> None:
        self.tracks = {t: new_id if i == old_id else i for t, i in self.tracks.items()}

    def with_tracks(self, landmarks: Array) -> Array:
        """Fills in the `track_id` of these rows, and returns them."""
        newest = {object_id: track_id for track_id, object_id in self.tracks.items()}
        landmarks["track_id"] = [newest.get(i, 0) for i in landmarks["object_id"].tolist()]
        return landmarks
