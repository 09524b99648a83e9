"""What the agent says about a batch of regions."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from owl_ros.arrays import Array

UNKNOWN_ID = -1
UNKNOWN_NAME = "unknown"
FIRST_DISCOVERED_ID = 30_000


class Kind(IntEnum):
    """The values of `owl_ros/Label.kind`."""

    UNKNOWN = 0
    KNOWN = 1
    DISCOVERED = 2

    @classmethod
    def of(cls, class_id: int) -> "Kind":
        if class_id == UNKNOWN_ID:
            return cls.UNKNOWN
        return cls.KNOWN if class_id < FIRST_DISCOVERED_ID else cls.DISCOVERED


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Parallel arrays, one entry for each region."""

    class_id: Array
    score: Array  # Confidence in the verdict, unknown included
    novelty: Array  # 1 − the score of the best known class

    @classmethod
    def choose(
        cls,
        known_id: Array,
        known_score: Array,
        is_known: Array,
        new_id: Array,
        new_score: Array,
        is_new: Array,
    ) -> "Verdicts":
        """The discovered class where it `is_new`, else the known one, else unknown."""
        choice, doubt = [is_new, is_known], 1 - np.maximum(known_score, new_score)
        return cls(
            np.select(choice, [new_id, known_id], UNKNOWN_ID),
            np.select(choice, [new_score, known_score], doubt),
            1 - known_score,
        )

    @property
    def kind(self) -> Array:
        return np.array([Kind.of(class_id) for class_id in self.class_id], np.uint8)

    def select(self, rows: Array) -> "Verdicts":
        return Verdicts(self.class_id[rows], self.score[rows], self.novelty[rows])

    def row(self, index: int) -> tuple[int, float, float]:
        return int(self.class_id[index]), float(self.score[index]), float(self.novelty[index])

    def __len__(self) -> int:
        return len(self.class_id)
