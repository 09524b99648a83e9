"""What a detector finds in one frame."""

from dataclasses import dataclass, replace

from owl_ros.arrays import Array
from owl_ros.vision.regions import Ranking


@dataclass(frozen=True, eq=False)
class Detections:
    """Parallel arrays for n boxes, which are in shares of the frame's sides.

    Attributes:
        embeddings: (n, d) the detector's own, which the tracker compares.
        known_scores: (n, classes).
        certain: (n,) True where a raw threshold has selected the box, so no track must confirm it.
        private_boxes: (m, 4) wherever a `never_learn` class may be, whether reported or not.
        ranking: The known classes' boxes down to a low floor, if there are more than these.
    """

    boxes: Array
    embeddings: Array
    known_scores: Array
    objectness: Array
    certain: Array
    private_boxes: Array
    ranking: Ranking | None = None

    def select(self, rows: Array) -> "Detections":
        names = ("boxes", "embeddings", "known_scores", "objectness", "certain")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})
