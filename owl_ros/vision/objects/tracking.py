"""Tracks in `objects` mode: a box goes on where it was expected, if it still looks the same."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from owl_ros.arrays import Array, unit
from owl_ros.vision.image.alignment import align, pattern
from owl_ros.vision.image.boxes import around, centre, iou, window
from owl_ros.vision.image.pictures import resize
from owl_ros.vision.keyframes.flow import Warp
from owl_ros.vision.regions import Queries

MAX_GAP = 3_000_000_000  # Nanoseconds for which a hidden object keeps its id
_LONGEST_STEP = 10**9  # That two key frames count as being apart
_SCENE, _PATCH = 64, 12  # The sides at which frames, and boxes, are compared
_CUT = 0.6  # The correlation of two frames under which they show different scenes
_TWIN = 0.9  # The correlation from which two boxes show the same, whatever else has changed
_SLACK = 1.0  # Boxes grow by this share of their size to be compared: a slow network sees jumps.
_LEAST_OVERLAP = 0.2
_MEMORY = 0.8  # Of a track's point, from one frame to the next
_SMOOTHING = 0.3e9  # Nanoseconds over which a velocity is measured


@dataclass(eq=False)
class Track:
    track_id: int
    stamp: int
    box: Array
    embedding: Array  # The running mean of its embeddings
    patch: Array
    velocity: Array = field(default_factory=lambda: np.zeros(2))  # Besides the camera's own motion
    cut_off: bool = False  # The scene has changed since it was last seen.
    age: int = 0  # Nanoseconds
    key_frame: int = 0  # The number of the camera's key frame that showed it last
    # What `confirm` keeps: a running mean, the weight of its samples, and a shift of its log-odds
    objectness: float = 0.0
    weight: float = 0.0
    log_odds: float = 0.0
    # And for the newest queries, the running mean of the known scores, and those that are held
    known_scores: dict[Queries, tuple[Array, Array]] = field(default_factory=dict)

    def go_on(self, stamp: int, box: Array, embedding: Array, patch: Array) -> None:
        elapsed = stamp - self.stamp
        surprise = (centre(box[None]) - centre(self.expected(stamp)[None]))[0]
        self.velocity = self.velocity + surprise / (elapsed + _SMOOTHING)
        self.age += elapsed
        self.embedding = unit(_MEMORY * self.embedding + (1 - _MEMORY) * embedding)
        self.stamp, self.box, self.patch, self.cut_off = stamp, box, patch, False

    def expected(self, stamp: int) -> Array:
        return self.box + np.append(self.velocity * (stamp - self.stamp), [0, 0])


class ObjectTracker:
    """Boxes are in shares of the frame's sides. Each has a track from its first frame on."""

    def __init__(self) -> None:
        self._ids = count()
        self._tracks: dict[str, list[Track]] = defaultdict(list)  # By camera
        self._stamps: dict[str, int] = {}
        self._key_frames: Counter[str] = Counter()
        self._scenes: dict[str, Array | None] = {}  # None where the tracks have been moved

    def move(self, camera: str, stamp: int, warp: Warp) -> None:
        """Before `follow`, if the frames between were watched. A long stillness then ends none."""
        tracks = self._tracks[camera]
        for track in tracks:
            track.stamp += max(stamp - self._stamps[camera] - _LONGEST_STEP, 0)
            track.box, track.velocity = warp.move(track.box[None])[0], np.zeros(2)
        self._scenes[camera] = None

    def follow(
        self,
        camera: str,
        stamp: int,
        pixels: Array,
        boxes: Array,
        embeddings: Array,
        similarity: float,
    ) -> tuple[list[Track], bool]:
        """Each box's track, and whether this frame is the first of its scene."""
        self._key_frames[camera] = number = self._key_frames[camera] + 1
        tracks = [  # Time alone ends none, since key frames may be far apart.
            t
            for t in self._tracks[camera]
            if t.stamp <= stamp and (stamp - t.stamp <= MAX_GAP or t.key_frame == number - 1)
        ]
        scene = resize(pixels, _SCENE, _SCENE).astype(np.float32)
        before = self._scenes.get(camera)
        shift, correlation = (np.zeros(2), 1.0) if before is None else align(before, scene)
        is_cut = correlation < _CUT or camera not in self._scenes
        self._scenes[camera], self._stamps[camera] = scene, stamp
        for track in tracks:
            track.box = track.box + np.append(shift, [0, 0])
            track.cut_off |= is_cut

        sides = np.tile(pixels.shape[1::-1], 2)
        patches = np.array([_patch(pixels[window(box * sides)]) for box in boxes])
        pairs = _pair(tracks, stamp, boxes, embeddings, patches, similarity)
        followed = []
        for row, seen in enumerate(zip(boxes, embeddings, patches, strict=True)):
            if found := pairs.get(row):
                found.go_on(stamp, *seen)
            else:
                tracks.append(found := Track(next(self._ids) % (2**32 - 1) + 1, stamp, *seen))
            found.key_frame = number
            followed.append(found)
        self._tracks[camera] = tracks
        return followed, is_cut


def _pair(
    tracks: list[Track],
    stamp: int,
    boxes: Array,
    embeddings: Array,
    patches: Array,
    similarity: float,
) -> dict[int, Track]:
    """The track of each box that has one."""
    if not (tracks and len(boxes)):
        return {}
    # A thing that was hidden may have gone on, or stopped. Jitter alone gives a still one a speed.
    places = [np.stack([t.box for t in tracks]), np.stack([t.expected(stamp) for t in tracks])]
    overlap = np.maximum(*(iou(boxes, place) for place in places))
    nearness = np.maximum(*(iou(_grown(boxes), _grown(place)) for place in places))
    likeness = np.minimum(embeddings @ np.stack([track.embedding for track in tracks]).T, 1)
    correlation = patches @ np.stack([track.patch for track in tracks]).T
    cut_off = np.array([track.cut_off for track in tracks])
    twins = (correlation > _TWIN) & (overlap > 0.7)
    # A box that has stayed in place may look less like itself: part of it may be hidden.
    allowed = likeness > similarity - (1 - similarity) * overlap
    allowed &= (nearness > _LEAST_OVERLAP) & (twins | ~cut_off)
    recency = 1 - np.array([min(stamp - track.stamp, MAX_GAP) for track in tracks]) / MAX_GAP
    merit = allowed * (overlap + nearness + likeness + recency / 2)
    rows, columns = linear_sum_assignment(merit, maximize=True)
    return {r: tracks[c] for r, c in zip(rows.tolist(), columns, strict=True) if allowed[r, c]}


def _grown(boxes: Array) -> Array:
    return around(centre(boxes), boxes[:, 2:] * (1 + _SLACK))


def _patch(crop: Array) -> Array:
    return pattern(cv2.resize(crop, (_PATCH, _PATCH), interpolation=cv2.INTER_AREA).astype(float))
