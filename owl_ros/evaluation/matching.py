"""Matches one picture's predicted boxes to its true objects, at IoU 0.5."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID
from owl_ros.sources.boxed import Scene
from owl_ros.vision.image.boxes import inside, iou
from owl_ros.vision.text.words import name_key

IOU = 0.5
SCORE_FLOOR = 0.05  # The lowest score of a known label that is counted, as in ORE
MAX_DETECTIONS = 50  # In one picture
LARGE = 32  # Pixels: the side of a square of the same area


@dataclass(frozen=True, eq=False)
class Truth:
    """One picture's true objects, as parallel arrays.

    Attributes:
        boxes: (n, 4) x, y, width and height, in pixels.
        names: (n,) the classes, normalised by `name_key`.
        ignored: (n,) whether it is difficult or a crowd, so that neither a hit nor a miss counts.
        crowd: (n,) whether the box holds a group of objects.
    """

    boxes: Array
    names: Array
    ignored: Array
    crowd: Array

    @classmethod
    def of(cls, scene: Scene, width: int, height: int) -> "Truth":
        """Reads the objects of a scene whose picture has this size in pixels."""
        things = scene.things
        boxes = np.array([thing.box for thing in things], float).reshape(-1, 4)
        return cls(
            boxes * ([width, height] * 2 if scene.relative else 1),
            np.array([name_key(thing.name) for thing in things], str),
            np.array([thing.difficult or thing.crowd for thing in things], bool),
            np.array([thing.crowd for thing in things], bool),
        )

    @property
    def large(self) -> Array:
        return self.boxes[:, 2:].prod(axis=1) >= LARGE**2


@dataclass(frozen=True, eq=False)
class Predictions:
    """One picture's predicted labels, as parallel arrays.

    Attributes:
        boxes: (n, 4) x, y, width and height, in pixels.
        class_id: (n,) known, discovered or unknown.
        names: (n,) the classes' names.
        score: (n,) from 0 to 1. For a box that is not known, it is the objectness.
        ranking: From a calibrated detector, the boxes of known classes down to a low score.
        floor: The score that a known box needs to be counted.
    """

    boxes: Array
    class_id: Array
    names: Sequence[str]
    score: Array
    ranking: "Predictions | None" = None
    floor: float = SCORE_FLOOR

    @property
    def known(self) -> Array:
        return (self.class_id != UNKNOWN_ID) & (self.class_id < FIRST_DISCOVERED_ID)

    def counted(self) -> Array:
        """The rows that are scored, best first: at most `MAX_DETECTIONS` that pass `floor`."""
        order = np.argsort(-self.score, kind="stable")
        return order[(self.score >= self.floor)[order] | ~self.known[order]][:MAX_DETECTIONS]


@dataclass(frozen=True, eq=False)
class Matching:
    """A picture's counted labels, best first, each with the true object that it matches.

    Labels that match an ignored object are left out.

    Attributes:
        rows: (n,) each label's row in `predicted`.
        said: (n,) its predicted class as a `name_key`, or "" if that is not a known one.
        objects: (n,) the row in `truth` that it matches, or −1 if it is a false positive.
        is_known: (objects,) whether each true object is of a known class.
    """

    truth: Truth
    predicted: Predictions
    rows: Array
    said: Array
    objects: Array
    is_known: Array

    @classmethod
    def of(cls, truth: Truth, predicted: Predictions, known: Collection[str]) -> "Matching":
        """Matches class by class. `known` holds the `name_key` of each known class.

        An unknown or discovered label can match any object that is not of a known class.
        """
        rows, is_known = predicted.counted(), np.isin(truth.names, list(known))
        keys = [name_key(name) for name in predicted.names]
        said = np.where(predicted.known, keys, "").astype(str)[rows]
        objects = np.full(len(rows), -1)
        for name in set(said.tolist()):
            eligible = truth.names == name if name else ~is_known
            objects[said == name] = _match(predicted.boxes[rows[said == name]], truth, eligible)
        scored = ~np.append(truth.ignored, False)[objects]
        return cls(truth, predicted, rows[scored], said[scored], objects[scored], is_known)

    @property
    def is_right(self) -> Array:
        return self.objects >= 0

    @property
    def is_found(self) -> Array:
        """Whether a label matches each true object, (objects,)."""
        return np.isin(np.arange(len(self.truth.boxes)), self.objects)

    def on_unknown_objects(self) -> Array:
        """Whether each row of `predicted` is a known label on an unknown object."""
        unknown = self.truth.boxes[~self.is_known & ~self.truth.ignored]
        overlaps = iou(self.predicted.boxes, unknown).max(axis=1, initial=0)
        return self.predicted.known & (overlaps > IOU)


def _match(boxes: Array, truth: Truth, eligible: Array) -> list[int]:
    """Greedily gives each box, best first, the free eligible object of highest IoU, or −1.

    An ignored object is matched only if no other fits, and can be matched many times. For a crowd,
    the share of the box inside it takes the place of the IoU.
    """
    overlaps = np.where(truth.crowd, inside(boxes, truth.boxes), iou(boxes, truth.boxes))
    free, matches = eligible.copy(), []
    for overlap in overlaps:
        fits = free & (overlap >= IOU)
        matches.append(int(np.argmax(fits * (overlap + ~truth.ignored))) if fits.any() else -1)
        if fits.any() and not truth.ignored[matches[-1]]:
            free[matches[-1]] = False
    return matches
