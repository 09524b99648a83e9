"""The one value that travels from the extractor to the classifier."""

from collections.abc import Sequence
from dataclasses import dataclass

from owl_ros.arrays import Array


@dataclass(frozen=True, eq=False)
class Regions:
    """One frame's regions, as parallel arrays. There may be none."""

    camera: str
    stamp: int  # Nanoseconds
    computed_at: int  # The stamp of the frame that the network ran on
    image_size: tuple[int, int]  # Width, height
    boxes: Array  # x, y, width, height in the frame's pixels
    objectness: Array
    clear: Array  # False where it is too dark, bright or blurred to learn from
    track_ids: Array
    embeddings: Array
    known_scores: Array | None  # From the network's own head, if it has one
    thumbnails: Sequence[bytes]  # JPEGs, each empty if thumbnails are off

    def __len__(self) -> int:
        return len(self.boxes)
