"""Keeps `never_learn` regions, such as people, out of everything that may be stored.

All boxes that it takes are (n, 4), in fractions of the frame's sides.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import around, centre, margin, window
from owl_ros.vision.image.pictures import thumbnail

_MAX_FRAMES = 60  # Key frames whose `never_learn` boxes are remembered
_BLANK = np.uint8(128)  # The grey level of blanked pixels
_FRAME_SIDE = 640  # The longer side of a kept frame, in pixels


@dataclass(frozen=True)
class Constants:
    """What counts as private. Set by hand.

    Attributes:
        max_covered: The fraction of a box inside `never_learn` boxes above which it is private.
        growth: The fraction by which their sides grow for blanking, since a box often cuts off a
            finger.
        hold_time: The nanoseconds for which a `never_learn` box stays in force, and for which a new
            track at the edge is private. The detector misses a person now and then, above all at
            the edge.
        edge: The distance within which a box touches the frame's edge, as a fraction of the frame's
            side.
    """

    max_covered: float = 0.5
    growth: float = 0.1
    hold_time: int = 10**9
    edge: float = 0.01


C = Constants()


def is_entering(boxes: Array, ages: Array) -> Array:
    """Which boxes are new at the frame's edge. `ages` are their tracks', in nanoseconds.

    Such a box may be a person coming in: the detector takes the top of a head for an object.
    """
    return (margin(boxes) < C.edge) & (ages < C.hold_time)


class PrivacyMask:
    """Remembers one camera's recent `never_learn` boxes, and blanks them in stored pictures."""

    def __init__(self) -> None:
        self._history: deque[tuple[int, Array]] = deque(maxlen=_MAX_FRAMES)

    def update(self, stamp: int, private_boxes: Array, is_cut: bool) -> None:
        """Adds a key frame's `never_learn` boxes, and forgets those that have expired.

        The previous key frame's stay however old it is, unless there was a cut or time went back.
        """
        if is_cut or (self._history and stamp < self._history[-1][0]):
            self._history.clear()
        while len(self._history) > 1 and stamp - self._history[0][0] > C.hold_time:
            self._history.popleft()
        self._history.append((stamp, private_boxes))

    def cut_out(
        self, pixels: Array, boxes: Array, entering: Array, with_thumbnails: bool
    ) -> tuple[Array, list[bytes]]:
        """Which of the boxes are private, (n,), and a JPEG thumbnail of each of the others.

        A box is private if it is mostly covered, or if the (n,) mask `entering` marks it. In the
        others the covered part is blanked: a table may be stored while somebody sits at it, but not
        the part that shows them. Private boxes get empty bytes, as all do without thumbnails.
        """
        sides = np.tile(pixels.shape[1::-1], 2)
        covered, blanked = _mask(pixels, self._private_boxes * sides), self._blanked(pixels)
        private, thumbnails = [], []
        for part, enters in zip(map(window, boxes * sides), entering, strict=True):
            private.append(enters or covered[part].mean() > C.max_covered)
            crop = np.where(blanked[part][..., None], _BLANK, pixels[part])
            thumbnails.append(thumbnail(crop) if with_thumbnails and not private[-1] else b"")
        return np.array(private, bool), thumbnails

    def whole_frame(self, pixels: Array, entering: Array, unknown: Array) -> bytes:
        """A JPEG of the frame, with the `never_learn` boxes and the `entering` boxes blanked.

        The frame is kept for its `unknown` boxes. The result is empty if all of those are mostly
        blanked, or if any is while something is entering.
        """
        sides = np.tile(pixels.shape[1::-1], 2)
        blanked = self._blanked(pixels) | _mask(pixels, entering * sides)
        hidden = [blanked[window(box)].mean() > C.max_covered for box in unknown * sides]
        if all(hidden) or (len(entering) and any(hidden)):
            return b""
        return thumbnail(np.where(blanked[..., None], _BLANK, pixels), _FRAME_SIDE)

    @property
    def _private_boxes(self) -> Array:
        return np.vstack([boxes for _, boxes in self._history])

    def _blanked(self, pixels: Array) -> Array:
        """The (height, width) mask of the pixels in the grown `never_learn` boxes."""
        boxes = self._private_boxes * np.tile(pixels.shape[1::-1], 2)
        return _mask(pixels, around(centre(boxes), boxes[:, 2:] * (1 + C.growth)))


def _mask(pixels: Array, boxes: Array) -> Array:
    """The (height, width) mask of the pixels in these boxes, which are in pixels."""
    mask = np.zeros(pixels.shape[:2], bool)
    for box in boxes:
        mask[window(box)] = True
    return mask
