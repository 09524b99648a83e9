"""The tracker of objects mode, which matches boxes to tracks by position and appearance.

Boxes are in fractions of the frame's sides, and times are in nanoseconds.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count

import cv2
import numpy as np
import scipy  # It loads each of its packages at the first use.

from owl_ros.arrays import Array, unit
from owl_ros.vision.extractor import CameraFrame
from owl_ros.vision.image.alignment import align, standardize
from owl_ros.vision.image.boxes import around, centre, iou, window
from owl_ros.vision.image.pictures import resize
from owl_ros.vision.keyframes.flow import Warp
from owl_ros.vision.regions import Queries


@dataclass(frozen=True)
class Constants:
    """The tracker's limits and thresholds. Set by hand.

    Tracks:
        max_occlusion: The nanoseconds for which an object that is not detected keeps its id.
        max_watched_step: The most nanoseconds that count between two key frames, if optical flow
            has followed the frames in between.
        decay: The weight of a track's embedding against that of its next box.
        velocity_smoothing: The nanoseconds over which a velocity is averaged.
    Cuts:
        scene_side: The side, in pixels, at which whole frames are compared.
        cut_correlation: The correlation below which two frames show different scenes.
    Matching:
        patch_side: The side, in pixels, at which crops are compared.
        identical_correlation, identical_iou: A box whose crop's correlation and whose IoU exceed
            these may continue a track even across a cut.
        growth: The fraction by which boxes' sides grow for a second, looser IoU. Objects jump
            between the key frames of a slow network.
        min_grown_iou: The IoU of the grown boxes that a match needs.
    """

    max_occlusion: int = 3 * 10**9
    max_watched_step: int = 10**9
    decay: float = 0.8
    velocity_smoothing: float = 0.3e9

    scene_side: int = 64
    cut_correlation: float = 0.6

    patch_side: int = 12
    identical_correlation: float = 0.9
    identical_iou: float = 0.7
    growth: float = 1.0
    min_grown_iou: float = 0.2


C = Constants()


@dataclass(eq=False)
class Track:
    """One object that one camera keeps seeing. `confirm` maintains the last four attributes.

    Attributes:
        stamp: When it was last seen.
        box: (4,) its last box, moved along with the camera since.
        embedding: (d,) the running mean of its detector embeddings.
        patch: Its last crop as a small standardized vector. The product of two is their
            correlation.
        velocity: (2,) x and y per nanosecond, besides the camera's own motion.
        unseen_since_cut: Whether the scene has changed since it was last seen.
        age: The time from its first sighting to its last.
        key_frame: The number of the camera's key frame that showed it last.
        objectness: The running mean of its boxes' objectness.
        weight: The total weight of the samples in its running means.
        odds_shift: Added to the log-odds of `objectness`.
        known_scores: For the newest queries only: the running mean of its known scores, and the
            scores that are held.
    """

    track_id: int
    stamp: int
    box: Array
    embedding: Array
    patch: Array
    velocity: Array = field(default_factory=lambda: np.zeros(2))
    unseen_since_cut: bool = False
    age: int = 0
    key_frame: int = 0
    objectness: float = 0.0
    weight: float = 0.0
    odds_shift: float = 0.0
    known_scores: dict[Queries, tuple[Array, Array]] = field(default_factory=dict)

    def extend(self, stamp: int, box: Array, embedding: Array, patch: Array) -> None:
        """Continues the track with a box that was matched to it."""
        elapsed = stamp - self.stamp
        error = (centre(box[None]) - centre(self.predicted_box(stamp)[None]))[0]
        self.velocity = self.velocity + error / (elapsed + C.velocity_smoothing)
        self.age += elapsed
        self.embedding = unit(C.decay * self.embedding + (1 - C.decay) * embedding)
        self.stamp, self.box, self.patch, self.unseen_since_cut = stamp, box, patch, False

    def is_alive(self, stamp: int, key_frame: int) -> bool:
        """Whether a box of this key frame may continue the track.

        Time alone does not end it, since key frames may be far apart: one must also have missed it.
        """
        elapsed = stamp - self.stamp
        return elapsed >= 0 and (elapsed <= C.max_occlusion or self.key_frame == key_frame - 1)

    def predicted_box(self, stamp: int) -> Array:
        return self.box + np.append(self.velocity * (stamp - self.stamp), [0, 0])


class ObjectTracker:
    """Gives every box a track, from its first key frame on, for any number of cameras."""

    def __init__(self) -> None:
        self._ids = count()
        self._tracks: dict[str, list[Track]] = defaultdict(list)  # By camera
        self._stamps: dict[str, int] = {}  # Of each camera's last key frame
        self._key_frames: Counter[str] = Counter()
        # Each camera's last key frame at `scene_side`, or None if `_move` has applied the motion
        self._scenes: dict[str, Array | None] = {}

    def update(
        self, frame: CameraFrame, boxes: Array, embeddings: Array, similarity: float
    ) -> tuple[list[Track], bool]:
        """Matches a key frame's boxes to the camera's tracks, and starts tracks for the rest.

        Args:
            frame: Its `motion` moves the tracks. Without that, the shift of the whole picture does.
            boxes: (n, 4).
            embeddings: (n, d) the detector's.
            similarity: The `track_similarity` setting: the cosine that a box needs to its track's
                embedding. The more they overlap, the less is needed.

        Returns:
            Each box's track, and whether this frame is the first of its scene.
        """
        camera, stamp, pixels = frame.camera, frame.stamp, frame.pixels
        if frame.motion:
            self._move(camera, stamp, frame.motion)
        self._key_frames[camera] = number = self._key_frames[camera] + 1
        tracks = [t for t in self._tracks[camera] if t.is_alive(stamp, number)]
        scene, shift, is_cut = self._compare(frame)
        self._scenes[camera], self._stamps[camera] = scene, stamp
        for track in tracks:
            track.box = track.box + np.append(shift, [0, 0])
            track.unseen_since_cut |= is_cut

        sides = np.tile(pixels.shape[1::-1], 2)
        patches = np.array([_patch(pixels[window(box * sides)]) for box in boxes])
        matches = _match(tracks, stamp, boxes, embeddings, patches, similarity)
        for row, observation in enumerate(zip(boxes, embeddings, patches, strict=True)):
            if row in matches:
                matches[row].extend(stamp, *observation)
            else:  # An id is a uint32, and never 0.
                matches[row] = Track(next(self._ids) % (2**32 - 1) + 1, stamp, *observation)
                tracks.append(matches[row])
            matches[row].key_frame = number
        self._tracks[camera] = tracks
        return [matches[row] for row in range(len(boxes))], is_cut

    def is_cut(self, frame: CameraFrame) -> bool:
        """Whether `update` will take this key frame for the first of its scene."""
        return not frame.motion and self._compare(frame)[2]

    def _compare(self, frame: CameraFrame) -> tuple[Array, Array, bool]:
        """A frame's small picture, its (2,) shift since the last key frame, and if it is a cut."""
        scene = resize(frame.pixels, C.scene_side, C.scene_side).astype(np.float32)
        before = self._scenes.get(frame.camera)
        shift, correlation = (np.zeros(2), 1.0) if before is None else align(before, scene)
        return scene, shift, correlation < C.cut_correlation or frame.camera not in self._scenes

    def _move(self, camera: str, stamp: int, warp: Warp) -> None:
        """Moves a camera's tracks by the optical flow since its last key frame.

        It also discounts the time in between, so that a long still period ends no track.
        """
        for track in self._tracks[camera]:
            track.stamp += max(stamp - self._stamps[camera] - C.max_watched_step, 0)
            track.box, track.velocity = warp.move(track.box[None])[0], np.zeros(2)
        self._scenes[camera] = None


def _match(
    tracks: list[Track],
    stamp: int,
    boxes: Array,
    embeddings: Array,
    patches: Array,
    similarity: float,
) -> dict[int, Track]:
    """The best one-to-one assignment, as the track for the index of each box that has one."""
    if not (tracks and len(boxes)):
        return {}
    # Both the last and the predicted box count: an occluded object may have moved on or stopped,
    # and jitter alone gives a still one a velocity.
    both = [np.stack([t.box for t in tracks]), np.stack([t.predicted_box(stamp) for t in tracks])]
    overlap = np.maximum(*(iou(boxes, each) for each in both))
    grown_overlap = np.maximum(*(iou(_grown(boxes), _grown(each)) for each in both))
    cosine = np.minimum(embeddings @ np.stack([track.embedding for track in tracks]).T, 1)
    correlation = patches @ np.stack([track.patch for track in tracks]).T
    unseen_since_cut = np.array([track.unseen_since_cut for track in tracks])
    identical = (correlation > C.identical_correlation) & (overlap > C.identical_iou)
    # A box that has stayed in place may look less like itself: part of it may be hidden.
    allowed = cosine > similarity - (1 - similarity) * overlap
    allowed &= (grown_overlap > C.min_grown_iou) & (identical | ~unseen_since_cut)
    unseen_for = np.array([min(stamp - track.stamp, C.max_occlusion) for track in tracks])
    recency = 1 - unseen_for / C.max_occlusion
    affinity = allowed * (overlap + grown_overlap + cosine + recency / 2)
    rows, columns = scipy.optimize.linear_sum_assignment(affinity, maximize=True)
    return {r: tracks[c] for r, c in zip(rows.tolist(), columns, strict=True) if allowed[r, c]}


def _grown(boxes: Array) -> Array:
    return around(centre(boxes), boxes[:, 2:] * (1 + C.growth))


def _patch(crop: Array) -> Array:
    small = cv2.resize(crop, (C.patch_side, C.patch_side), interpolation=cv2.INTER_AREA)
    return standardize(small.astype(float))
