"""What one key frame tells the map: its objects' points and looks, and where the camera was."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress

import numpy as np

from owl_ros.arrays import Array, squared_distances, unit, usable
from owl_ros.learning.memory.objects import MapKey
from owl_ros.mapping.constants import C
from owl_ros.vision.image.boxes import margin
from owl_ros.vision.regions import Regions, Viewpoint

Camera = tuple[str, str]  # A robot's name, and its image topic
Project = Callable[[Array], Array]  # A learner's `project`


@dataclass(frozen=True, eq=False)
class Observations:
    """The n regions of a key frame that may be mapped. n may be 0.

    Attributes:
        stamp: In nanoseconds.
        track_ids: (n,).
        points: (n, k, 3) on each object, in metres in the optical frame.
        embeddings: (n, d) of any length.
        objectness: (n,) from 0 to 1.
        is_whole: (n,) False where the frame's edge cuts the object off.
        is_clear: (n,) False where the region is too blurred or dark for its embedding to be kept.
        known_ids: (n,) each region's known class, or −1.
        thumbnails: A JPEG for each region, or an empty one.
    """

    camera: Camera
    stamp: int
    viewpoint: Viewpoint
    track_ids: Array
    points: Array
    embeddings: Array
    objectness: Array
    is_whole: Array
    is_clear: Array
    known_ids: Array
    thumbnails: Sequence[bytes]

    @property
    def map_key(self) -> MapKey:
        return MapKey(self.viewpoint.map_frame, self.viewpoint.map_id)

    @property
    def origin(self) -> Array:
        """The camera's (3,) position in the map."""
        return self.viewpoint.pose[:3, 3]

    @cached_property
    def map_points(self) -> Array:
        """The (n, k, 3) points in the map's frame."""
        return self.points @ self.viewpoint.pose[:3, :3].T + self.origin

    @cached_property
    def boxes(self) -> tuple[Array, Array]:
        """The (n, 3) centres and (n, 3) extents of the points along the map's axes.

        The outermost point on each side is left out, since depth has outliers at edges.
        """
        ordered = np.sort(self.map_points, axis=1)
        low, high = ordered[:, 1], ordered[:, -2]
        return (low + high) / 2, high - low

    @cached_property
    def is_view(self) -> Array:
        """Which regions show their object well enough to shape its entry."""
        return self.is_clear & (self.is_whole | (self.boxes[1].max(axis=1) >= C.large))

    def shared(self, row: int, other: int) -> float:
        """The fraction of one region's points that lie on another region's surface."""
        theirs = self.points[other]
        spacing = np.ptp(theirs, axis=0).max() / np.sqrt(len(theirs))
        return float(np.mean(squared_distances(self.points[row], theirs).min(axis=1) < spacing**2))

    def select(self, mask: Array) -> "Observations":
        """Those for which the (n,) boolean `mask` is true."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        rows: dict = {name: v[mask] for name, v in values.items() if isinstance(v, np.ndarray)}
        return replace(self, **rows, thumbnails=list(compress(self.thumbnails, mask)))

    @cached_property
    def unit_embeddings(self) -> Array:
        return unit(self.embeddings)

    def looks(self, project: Project) -> Array:
        """The embeddings in the learner's space."""
        return project(self.unit_embeddings)


def observe(regions: Regions, known_ids: Array, chosen: Array, robot: str) -> Observations | None:
    """The observations of a key frame with a viewpoint, and None for any other frame.

    Args:
        known_ids: (n,) each region's known class, or −1.
        chosen: (n,) the regions that may be mapped. Those without points, or far away, are not.
    """
    if not regions.viewpoint or regions.points is None or regions.is_propagated:
        return None
    chosen = chosen & (regions.positions[:, 2] < C.max_range) & usable(regions.embeddings)
    own = regions.select(chosen)
    return Observations(
        camera=(robot, regions.camera),
        stamp=regions.stamp,
        viewpoint=regions.viewpoint,
        track_ids=own.track_ids,
        points=regions.points[chosen],
        embeddings=own.embeddings,
        objectness=own.objectness,
        is_whole=margin(own.boxes / np.array(own.image_size * 2)) > C.edge,
        is_clear=own.is_clear,
        known_ids=known_ids[chosen],
        thumbnails=own.thumbnails,
    )
