"""`Regions`, which the extractor sends to the classifier, and `Queries`, which come back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.image.depth import DepthImage

SAMPLE_POINTS = 64  # Of each object, for the map


@dataclass(frozen=True)
class Queries:
    """What the classifier asks a detector to find. Frames mode's networks ignore it.

    Attributes:
        classes: The names of the known classes.
        never_learn: The names of the classes that must not be stored.
        threshold: The raw score that a known box needs. With 0, `min_score` decides.
        min_score: The lowest calibrated score that is wanted. With 0, it is the profile's.
    """

    classes: tuple[str, ...] = ()
    never_learn: tuple[str, ...] = ()
    threshold: float = 0.0
    min_score: float = 0.0


@dataclass(frozen=True, eq=False)
class Ranking:
    """Every box that may show a known class, however unlikely, as mAP needs them.

    Attributes:
        boxes: (n, 4) in fractions of the frame's sides.
        classes: (n,) positions in the queries' classes.
        scores: (n,) from 0 to 1.
    """

    boxes: Array
    classes: Array
    scores: Array


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """Where the camera was in a map at a frame, and how far it could see.

    Attributes:
        map_frame, map_id: The settings of those names.
        pose: (4, 4) from the optical frame to the map's.
        depth: At a low resolution.
    """

    map_frame: str
    map_id: str
    pose: Array
    depth: DepthImage


@dataclass(frozen=True, eq=False)
class Regions:
    """The n regions of one frame, as parallel arrays. n may be 0.

    Attributes:
        stamp: The frame's, in nanoseconds.
        computed_at: The stamp of the last key frame that the network ran on.
        image_size: The frame's width and height, in pixels.
        queries: Those that were in force when the regions were computed.
        boxes: (n, 4) x, y, width and height, in pixels.
        positions: (n, 6) position and extent in metres, in the camera's optical frame, or NaNs.
        objectness: (n,) from 0 to 1.
        is_clear: (n,) False where the region is too dark, bright or blurred to learn from.
        is_private: (n,) True where it lies mostly inside a `never_learn` region, or may be one.
        is_weak: (n,) True for a box that is too uncertain to report, unless the map has an object
            at its place. It has no embedding or thumbnail. There are none without a map.
        track_ids: (n,) from 1.
        embeddings: (n, d).
        known_scores: (n, classes) from the network's own head, if it has one.
        suggested_names: A name for each region, or an empty one.
        thumbnails: A JPEG for each region. It is empty if thumbnails are off, or the region is
            private.
        whole_frame: With `keep_frames`, a JPEG in which `never_learn` regions are blank.
        ranking: From a calibrated detector. It is not sent to other nodes.
        masks: For each region, a boolean array of any shape that is stretched over its box. None
            without depth or a network for masks.
        cloud: (m,) all the objects' own points, if they are wanted. See `masks/points.py`.
        points: (n, SAMPLE_POINTS, 3) some of each object's own points in the optical frame, or
            NaNs. None without depth.
        viewpoint: Only for a frame that has depth and a pose in a map.
    """

    camera: str
    stamp: int
    computed_at: int
    image_size: tuple[int, int]
    queries: Queries
    boxes: Array
    positions: Array
    objectness: Array
    is_clear: Array
    is_private: Array
    is_weak: Array
    track_ids: Array
    embeddings: Array
    known_scores: Array | None
    suggested_names: Sequence[str]
    thumbnails: Sequence[bytes]
    whole_frame: bytes = b""
    ranking: Ranking | None = None
    masks: Sequence[Array] | None = None
    cloud: Array | None = None
    points: Array | None = None
    viewpoint: Viewpoint | None = None

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def is_propagated(self) -> bool:
        """Whether these regions were moved here from an earlier key frame.

        The stamps are enough to tell, since nothing is propagated to a frame with the same stamp.
        """
        return self.computed_at != self.stamp

    def joined(self, others: "Regions") -> "Regions":
        """These regions and then others of the same frame, which add nothing to the `cloud`."""
        arrays = {n: v for n, v in vars(self).items() if isinstance(v, np.ndarray) and n != "cloud"}
        rows: dict = {n: np.concatenate([v, getattr(others, n)]) for n, v in arrays.items()}
        for name in ("suggested_names", "thumbnails", "masks"):
            if (values := getattr(self, name)) is not None:
                rows[name] = [*values, *getattr(others, name)]
        return replace(self, **rows)

    def select(self, mask: Array) -> "Regions":
        """The regions for which the (n,) boolean `mask` is true."""
        arrays = {n: v for n, v in vars(self).items() if isinstance(v, np.ndarray) and n != "cloud"}
        rows: dict = {name: values[mask] for name, values in arrays.items()}
        for name in ("suggested_names", "thumbnails", "masks"):
            rows[name] = (values := getattr(self, name)) and list(compress(values, mask))
        if self.cloud is not None:
            rows["cloud"] = cloud = self.cloud[mask[self.cloud["row"]]]
            cloud["row"] = (np.cumsum(mask) - 1)[cloud["row"]]
        return replace(self, **rows)
