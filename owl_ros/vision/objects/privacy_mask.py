"""Keeps `never_learn` regions out of all that may be stored."""

from collections import deque

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import around, centre, margin, window
from owl_ros.vision.image.pictures import thumbnail

_MOSTLY = 0.5  # The share of a box inside such regions, from which it is private
_MARGIN = 0.1  # By which they grow to be blanked, since a box often cuts off a finger
_LINGER = 10**9  # Nanoseconds. The network loses a person now and then, above all at the edge.
_MOST_FRAMES = 60
_EDGE = 0.01
_BLANK = 128
_FRAME_SIDE = 640


def is_entering(boxes: Array, ages: Array) -> Array:
    """Which are still coming in over the frame's edge. The top of a head passes for a thing."""
    return (margin(boxes) < _EDGE) & (ages < _LINGER)


class PrivacyMask:
    """One camera's. Boxes are in shares of the frame's sides."""

    def __init__(self) -> None:
        self._seen: deque[tuple[int, Array]] = deque(maxlen=_MOST_FRAMES)

    def update(self, stamp: int, regions: Array, is_cut: bool) -> None:
        """Adds a key frame's regions. Those of the one before stay, however old it is."""
        if is_cut or (self._seen and stamp < self._seen[-1][0]):
            self._seen.clear()
        while len(self._seen) > 1 and stamp - self._seen[0][0] > _LINGER:
            self._seen.popleft()
        self._seen.append((stamp, regions))

    def cut_out(
        self, pixels: Array, boxes: Array, doubtful: Array, wanted: bool
    ) -> tuple[Array, list[bytes]]:
        """Which boxes are private, and the thumbnails of the others, if they are `wanted`.

        A table may be stored while somebody sits at it, but not the part of it that shows them.
        """
        sides = np.tile(pixels.shape[1::-1], 2)
        covered, blanked = _mask(pixels, self._regions * sides), self._blanked(pixels)
        private, thumbnails = [], []
        for place, is_doubtful in zip(map(window, boxes * sides), doubtful, strict=True):
            private.append(is_doubtful or covered[place].mean() > _MOSTLY)
            crop = np.where(blanked[place][..., None], np.uint8(_BLANK), pixels[place])
            thumbnails.append(thumbnail(crop) if wanted and not private[-1] else b"")
        return np.array(private, bool), thumbnails

    def whole_frame(self, pixels: Array, doubtful: Array, wanted: Array) -> bytes:
        """The frame, without these regions or the `doubtful` boxes. None if that hides too much."""
        sides = np.tile(pixels.shape[1::-1], 2)
        blanked = self._blanked(pixels) | _mask(pixels, doubtful * sides)
        hidden = [blanked[window(box)].mean() > _MOSTLY for box in wanted * sides]
        if all(hidden) or (len(doubtful) and any(hidden)):
            return b""
        return thumbnail(np.where(blanked[..., None], np.uint8(_BLANK), pixels), _FRAME_SIDE)

    @property
    def _regions(self) -> Array:
        return np.vstack([regions for _, regions in self._seen])

    def _blanked(self, pixels: Array) -> Array:
        regions = self._regions * np.tile(pixels.shape[1::-1], 2)
        return _mask(pixels, around(centre(regions), regions[:, 2:] * (1 + _MARGIN)))


def _mask(pixels: Array, boxes: Array) -> Array:
    mask = np.zeros(pixels.shape[:2], bool)
    for box in boxes:
        mask[window(box)] = True
    return mask
