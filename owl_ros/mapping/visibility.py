"""Tells from a depth image whether a mapped object's place is in sight, and whether it is empty."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning.memory.objects import MappedObject
from owl_ros.mapping.constants import C
from owl_ros.mapping.observations import Observations
from owl_ros.vision.regions import Viewpoint

_MAX_CELLS = 200_000


def to_optical(points: Array, viewpoint: Viewpoint) -> Array:
    """Takes (..., 3) points from the map's frame to the camera's."""
    return (points - viewpoint.pose[:3, 3]) @ viewpoint.pose[:3, :3]


def is_in_frame(points: Array, viewpoint: Viewpoint) -> Array:
    """Which of (..., 3) points in the map project into the frame."""
    pixels = viewpoint.depth.project(to_optical(points, viewpoint))
    return np.abs(pixels - 0.5).max(axis=-1) < 0.5 - C.edge


def compare_depth(points: Array, extents: Array, viewpoint: Viewpoint) -> tuple[Array, Array]:
    """Which of n objects' (n, k, 3) surface points are visible, and which are seen through.

    A point is hidden if the depth is nearer by more than the object's size, or missing. It is seen
    through if the depth is further.
    """
    optical = to_optical(points, viewpoint)
    pixels, z = viewpoint.depth.project(optical), optical[..., 2]
    beyond = viewpoint.depth.at(pixels[..., 0], pixels[..., 1]) - z
    margin = C.margin + C.range_margin * z**2
    return beyond > -extents.max(axis=1, keepdims=True) - margin, beyond > margin


def inspect(
    entries: Sequence[MappedObject], viewpoint: Viewpoint, offset: Array
) -> tuple[Array, Array]:
    """Compares the depth with the surface points of n objects, after subtracting `offset`.

    Returns:
        (n,) whether each place is wholly in the frame, near enough and mostly not hidden, and (n,)
        whether the camera also sees through it.
    """
    points = np.stack([entry.centre + entry.surface for entry in entries]) - offset
    extents = np.stack([entry.extent for entry in entries])
    visible, through = (each.sum(axis=1) for each in compare_depth(points, extents, viewpoint))
    z = to_optical(points, viewpoint)[..., 2]
    in_sight = is_in_frame(points, viewpoint).all(axis=1) & (visible >= C.min_visible * z.shape[1])
    best_ranges = [np.linalg.norm(entry.seen_from - entry.centre) for entry in entries]
    in_sight &= z.min(axis=1) < C.range_factor * np.array(best_ranges)
    return in_sight, in_sight & (through >= C.min_through * visible)


class ExploredSpace:
    """When each cell of a coarse grid was first seen from nearby. It is not saved."""

    def __init__(self) -> None:
        self._stamps: dict[tuple[int, ...], int] = {}  # Oldest first

    def add(self, seen: Observations) -> None:
        points = seen.viewpoint.depth.grid(np.array([0, 0, 1, 1]), (12, 16)).reshape(-1, 3)
        points = points[points[:, 2] < C.explored_range] @ seen.viewpoint.pose[:3, :3].T
        for cell in ((points + seen.origin) // C.cell).astype(int).tolist():
            self._stamps.setdefault(tuple(cell), seen.stamp)
        for cell in list(islice(self._stamps, max(len(self._stamps) - _MAX_CELLS, 0))):
            del self._stamps[cell]

    def first_seen(self, point: Array, now: int) -> int:
        """The stamp at which a (3,) point's cell, or the one under it, was first seen, or `now`."""
        x, y, z = (point // C.cell).astype(int).tolist()
        return min(self._stamps.get((x, y, level), now) for level in (z, z - 1))
