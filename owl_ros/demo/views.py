"""Simulates a camera that pans and zooms over the bundled photos."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.image.pictures import resize

WIDTH, HEIGHT = 320, 240  # Pixels
_SPEEDS = np.array([0.13, 0.09, 0.17])  # Of the zoom and the two pans, in radians a frame
_PHOTOS = Path(__file__).with_name("photos")


@dataclass(frozen=True)
class View:
    """One frame of the simulated camera. `photo` names its source, which the agent never gets."""

    photo: str
    pixels: Array


def views(counts: Mapping[str, int], rng: np.random.Generator) -> list[View]:
    """Makes `counts[name]` frames of each named photo, one photo after another."""
    frames = []
    for name, count in counts.items():
        photo, phases = read_picture(_PHOTOS / f"{name}.jpg"), rng.uniform(0, 2 * np.pi, 3)
        poses = (1 + np.sin(phases + _SPEEDS * np.arange(count)[:, None])) / 2
        frames += [View(name, _crop(photo, *pose)) for pose in poses]
    return frames


def _crop(photo: Array, zoom: float, across: float, down: float) -> Array:
    """Cuts one frame out of a photo. `zoom`, `across` and `down` each run from 0 to 1."""
    scale = min(photo.shape[1] / WIDTH, photo.shape[0] / HEIGHT) * (1 - 0.3 * zoom)
    width, height = int(WIDTH * scale), int(HEIGHT * scale)
    left, top = int(across * (photo.shape[1] - width)), int(down * (photo.shape[0] - height))
    return resize(photo[top : top + height, left : left + width], WIDTH, HEIGHT)
