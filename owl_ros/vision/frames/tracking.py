"""Tracks in `frames` mode: runs of frames that show the same thing."""

from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.vision.image.alignment import align

MAX_GAP = 15 * 10**9  # Nanoseconds. Key frames may be far apart, so the pictures decide until then.
_SIDE = 32
_MOST_PAN = 0.5  # Of the frame. What was in its middle has then left it.
_MOST_DRIFT = 0.6  # The least cosine to the track's mean, which stops a slow change of subject


@dataclass(frozen=True)
class FrameSignature:
    """All that is compared of a frame."""

    stamp: int
    embedding: Array
    picture: Array

    @classmethod
    def of(cls, stamp: int, embedding: Array, miniature: Array) -> "FrameSignature":
        picture = cv2.resize(miniature, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        return cls(stamp, unit(embedding), picture)


@dataclass(eq=False)
class _Track:
    track_id: int
    last: FrameSignature
    total: Array  # Of its points
    pan: Array

    def takes(self, signature: FrameSignature, similarity: float) -> bool:
        if not 0 <= signature.stamp - self.last.stamp <= MAX_GAP:
            return False
        if not signature.embedding @ unit(self.total) > _MOST_DRIFT:
            return False
        shift, correlation = align(self.last.picture, signature.picture)
        pan = self.pan + shift
        likeness = min((signature.embedding @ self.last.embedding + correlation) / 2, 1)
        if likeness <= similarity or abs(pan).max() >= _MOST_PAN:
            return False
        self.last, self.total, self.pan = signature, self.total + signature.embedding, pan
        return True


class FrameTracker:
    """A track ends at a cut, after a pan, or when the stamps jump ahead or go back.

    Two things of one kind can have nearly the same embedding, so the pictures must agree too.
    A track resumes after a moment of darkness or blur.
    """

    def __init__(self) -> None:
        self._ids = count()
        self._open: dict[str, list[_Track]] = {}  # The last clear frame's, then the last frame's

    def follow(self, camera: str, signature: FrameSignature, clear: bool, similarity: float) -> int:
        candidates = self._open.get(camera, [])
        track = next((track for track in candidates if track.takes(signature, similarity)), None)
        if track is None:
            track = _Track(
                next(self._ids) % (2**32 - 1) + 1, signature, signature.embedding, np.zeros(2)
            )
        self._open[camera] = [track] if clear else list(dict.fromkeys([*candidates[:1], track]))
        return track.track_id
