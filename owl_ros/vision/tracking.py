"""Tracks in `frames` mode: runs of frames that show the same thing."""

from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np

from owl_ros.arrays import Array, unit

MAX_GAP = 2_000_000_000  # Nanoseconds
_SIDE = 32
_MOST_PAN = 0.5  # Of the frame. What was in its middle has then left it.
_MOST_DRIFT = 0.6  # The least cosine to the track's mean, which stops a slow change of subject
_WINDOW = cv2.createHanningWindow((_SIDE, _SIDE), cv2.CV_32F)


@dataclass(frozen=True)
class Glance:
    """All that is compared of a frame."""

    stamp: int
    point: Array
    picture: Array

    @classmethod
    def of(cls, stamp: int, embedding: Array, miniature: Array) -> "Glance":
        picture = cv2.resize(miniature, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        return cls(stamp, unit(embedding), picture)


@dataclass(eq=False)
class _Track:
    track_id: int
    last: Glance
    total: Array  # Of its points
    pan: Array

    def takes(self, glance: Glance, similarity: float) -> bool:
        if not 0 <= glance.stamp - self.last.stamp <= MAX_GAP:
            return False
        if not glance.point @ unit(self.total) > _MOST_DRIFT:
            return False
        shift, correlation = _align(self.last.picture, glance.picture)
        pan = self.pan + shift / _SIDE
        likeness = min((glance.point @ self.last.point + correlation) / 2, 1)
        if likeness <= similarity or abs(pan).max() >= _MOST_PAN:
            return False
        self.last, self.total, self.pan = glance, self.total + glance.point, pan
        return True


class FrameTracker:
    """A track ends at a cut, after a pan, or when the stamps jump ahead or go back.

    Two things of one kind can have nearly the same embedding, so the pictures must agree too.
    A track resumes after a moment of darkness or blur.
    """

    def __init__(self) -> None:
        self._ids = count()
        self._open: dict[str, list[_Track]] = {}  # The last clear frame's, then the last frame's

    def follow(self, camera: str, glance: Glance, clear: bool, similarity: float) -> int:
        candidates = self._open.get(camera, [])
        track = next((track for track in candidates if track.takes(glance, similarity)), None)
        if track is None:
            track = _Track(next(self._ids) % (2**32 - 1) + 1, glance, glance.point, np.zeros(2))
        self._open[camera] = [track] if clear else list(dict.fromkeys([*candidates[:1], track]))
        return track.track_id


def _align(before: Array, after: Array) -> tuple[Array, float]:
    """How far the picture moved, and how well the two correlate where they overlap."""
    shift = np.array(cv2.phaseCorrelate(before.mean(axis=2), after.mean(axis=2), _WINDOW)[0])
    still = _correlation(before, after)
    if not abs(shift).max() < _SIDE / 4:
        return np.zeros(2), still
    x, y = shift.round().astype(int)
    moved = _correlation(_without(before, -x, -y), _without(after, x, y))
    return (shift, moved) if moved >= still else (np.zeros(2), still)


def _without(picture: Array, x: int, y: int) -> Array:
    """Less the margins that a shift by x and y brought into view."""
    return picture[max(y, 0) : _SIDE + min(y, 0), max(x, 0) : _SIDE + min(x, 0)]


def _correlation(one: Array, other: Array) -> float:
    return float(unit((one - one.mean()).ravel()) @ unit((other - other.mean()).ravel()))
