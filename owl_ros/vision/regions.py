"""The one value that travels from the extractor to the classifier, and the one that comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from owl_ros.arrays import Array


@dataclass(frozen=True)
class Queries:
    """What a detector is asked to find. A network for whole frames is asked nothing."""

    classes: tuple[str, ...] = ()
    never_learn: tuple[str, ...] = ()
    threshold: float = 0.0  # The raw score that a known box needs. 0: `min_score` decides.
    min_score: float = 0.0  # The lowest calibrated score that is wanted. 0: the profile's.


@dataclass(frozen=True, eq=False)
class Ranking:
    """Every box that may show a known class, however unlikely, as mAP needs them.

    Attributes:
        boxes: (n, 4) in shares of the frame's sides.
        classes: (n,) positions in the queries' classes.
        scores: (n,).
    """

    boxes: Array
    classes: Array
    scores: Array


@dataclass(frozen=True, eq=False)
class Regions:
    """One frame's regions, as parallel arrays. There may be none."""

    camera: str
    stamp: int  # Nanoseconds
    computed_at: int  # The stamp of the frame that the network ran on
    image_size: tuple[int, int]  # Width, height
    queries: Queries
    boxes: Array  # x, y, width, height in the frame's pixels
    places: Array  # Position and extent in metres, or six NaNs
    objectness: Array
    clear: Array  # False where it is too dark, bright or blurred to learn from
    private: Array  # True where it lies mostly inside a `never_learn` region
    track_ids: Array
    embeddings: Array
    known_scores: Array | None  # From the network's own head, if it has one
    suggested_names: Sequence[str]
    thumbnails: Sequence[bytes]  # JPEGs, each empty if thumbnails are off
    whole_frame: bytes = b""  # With `keep_frames`, a JPEG in which `never_learn` regions are blank
    ranking: Ranking | None = None  # From a calibrated detector. It is not sent to other nodes.

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def is_propagated(self) -> bool:
        """From an earlier frame. Nothing is carried to a frame whose stamp has not moved on."""
        return self.computed_at != self.stamp

    def select(self, chosen: Array) -> "Regions":
        rows: dict = {n: v[chosen] for n, v in vars(self).items() if isinstance(v, np.ndarray)}
        for name in ("suggested_names", "thumbnails"):
            rows[name] = list(compress(getattr(self, name), chosen))
        return replace(self, **rows)
