"""Simulates the benchmark's camera, hand-held or on a tripod, in front of any source."""

from pathlib import Path

import cv2
import numpy as np

from owl_ros.arrays import Array
from owl_ros.errors import SourceError
from owl_ros.sources import open_source
from owl_ros.terminal import warn

WIDTH, HEIGHT, RATE = 640, 480, 30  # Pixels, pixels and Hz
PERIOD = 10  # Seconds after which the camera's path repeats
_VIEW = 0.72  # The fraction of the picture's height or width in view, whichever is the larger
_NOISE = 3  # Standard deviation, in grey levels


def handheld(picture: Array, index: int) -> Array:
    """Frame `index` of a camera that pans across the picture, tilts, zooms, rolls and shakes."""

    def wave(cycles: int, phase: float = 0.0) -> float:
        return float(np.sin(2 * np.pi * cycles * index / (RATE * PERIOD) + phase))

    sides, size = np.array(picture.shape[1::-1]), np.array([WIDTH, HEIGHT])
    scale = (size / sides).max() / _VIEW
    room = (sides - size / scale) / 2
    shake = 2 / scale * np.array([wave(31), wave(43, 1)])
    middle = sides / 2 + room * [0.8 * wave(2), 0.5 * wave(3, 1)] + shake
    view = cv2.getRotationMatrix2D(middle.tolist(), 3 * wave(1, 2), scale * (1.1 + 0.1 * wave(1)))
    view[:, 2] += size / 2 - middle
    return cv2.warpAffine(picture, view, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)


def noisy(frame: Array, index: int) -> Array:
    """Adds sensor noise, seeded by `index`, so that no two frames are equal."""
    noise = np.random.default_rng(index).standard_normal(frame.shape, np.float32)
    return np.clip(frame + _NOISE * noise, 0, 255).astype(np.uint8)


def moving(source: Path, seconds: float = PERIOD, start: float = 0.0) -> list[Array]:
    """The frames of a hand-held camera that looks at a source from `start` seconds on.

    If the source ends sooner, as a single picture does, its last frame stays in view.
    """
    frames: list[Array] = []
    pictures = iter(open_source(source, warn))
    if (shown := next(pictures, None)) is None:
        raise SourceError(f"{source} has no frame that can be read")
    first, upcoming = shown.time, next(pictures, None)
    for index in range(round(seconds * RATE)):
        while upcoming and (upcoming.time - first) / 1e9 <= start + index / RATE:
            shown, upcoming = upcoming, next(pictures, None)
        frames.append(noisy(handheld(shown.pixels, index), index))
    return frames


def still(source: Path) -> list[Array]:
    """One second of frames from a camera on a tripod that looks at a source's first frame."""
    view = handheld(next(iter(open_source(source, warn))).pixels, 0)
    return [noisy(view, index) for index in range(RATE)]
