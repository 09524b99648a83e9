"""Open-world detection's metrics, as ORE (Joseph et al.) defines them, all at IoU 0.5."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning.metrics import b_cubed
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID
from owl_ros.sources.boxed import Scene
from owl_ros.vision.boxes import inside, iou
from owl_ros.vision.objects.words import plain

IOU = 0.5
SCORE_FLOOR = 0.05
MOST_DETECTIONS = 50  # In one picture
LARGE = 32  # Pixels: the side of a square of the same area
_WI_RECALL = 0.8


@dataclass(frozen=True, eq=False)
class Truth:
    """One picture's objects, as parallel arrays."""

    boxes: Array
    names: Array  # In their plain spelling
    ignored: Array
    crowd: Array

    @classmethod
    def of(cls, scene: Scene, width: int, height: int) -> "Truth":
        things = scene.things
        boxes = np.array([thing.box for thing in things], float).reshape(-1, 4)
        return cls(
            boxes * ([width, height] * 2 if scene.relative else 1),
            np.array([plain(thing.name) for thing in things], str),
            np.array([thing.difficult or thing.crowd for thing in things], bool),
            np.array([thing.crowd for thing in things], bool),
        )

    @property
    def large(self) -> Array:
        return self.boxes[:, 2:].prod(axis=1) >= LARGE**2


@dataclass(frozen=True, eq=False)
class Found:
    """One picture's labels, as parallel arrays."""

    boxes: Array
    class_id: Array
    names: Sequence[str]
    score: Array  # For a box that is not known: its objectness

    @property
    def known(self) -> Array:
        return (self.class_id != UNKNOWN_ID) & (self.class_id < FIRST_DISCOVERED_ID)

    def counted(self) -> Array:
        """The rows that count, best first."""
        order = np.argsort(-self.score, kind="stable")
        return order[(self.score >= SCORE_FLOOR)[order] | ~self.known[order]][:MOST_DETECTIONS]


@dataclass(frozen=True)
class Scores:
    """None where the data set has nothing to measure it on."""

    pictures: int
    map: float | None
    ap: dict[str, float]
    known_recall_large: float | None
    a_ose: int
    wi: float | None
    u_recall: float | None
    u_recall_large: float | None
    unknown_boxes: float  # A picture, with the discovered ones
    b_cubed: float | None  # Of the unknown objects that were found. Plain unknowns are one group.
    discovered_classes: int  # That those were given

    def summary(self) -> list[tuple[str, str, str]]:
        """Each figure's name, value and meaning."""
        large = f"of {LARGE}×{LARGE} pixels or more"
        figures = [
            ("mAP", self.map, "{:.1%}", "Of the known classes, all-point at IoU 0.5"),
            ("Known recall", self.known_recall_large, "{:.3f}", f"Of known objects {large}"),
            ("A-OSE", self.a_ose, "{}", "Known labels on unknown objects"),
            ("WI", self.wi, "{:.4f}", "Their share of the known labels, at a recall of 0.8"),
            ("U-Recall", self.u_recall, "{:.3f}", "Unknown objects found as unknown or discovered"),
            ("U-Recall, large", self.u_recall_large, "{:.3f}", f"Those {large}"),
            ("Unknown boxes", self.unknown_boxes, "{:.1f}", "In a picture, with discovered ones"),
            ("B³", self.b_cubed, "{:.3f}", "How well the found unknown objects are grouped"),
            ("Classes", self.discovered_classes, "{}", "The discovered ones in that grouping"),
        ]
        return [(n, "-" if v is None else form.format(v), why) for n, v, form, why in figures]


def score(pictures: Sequence[tuple[Truth, Found]], known: Sequence[str]) -> Scores:
    names = {plain(name): name for name in known}
    ranked = defaultdict(list)  # By class: each detection's score, if right, if an open-set error
    recalled, groups, errors = [], [], 0  # Of each object: is it known, large, found?
    for truth, found in pictures:
        counted, hit = found.counted(), np.zeros(len(truth.boxes), bool)
        is_known = np.isin(truth.names, list(names))
        strangers = truth.boxes[~is_known & ~truth.ignored]
        is_error = iou(found.boxes, strangers).max(axis=1, initial=0) > IOU
        errors += int((is_error & found.known)[counted].sum())
        said = np.where(found.known, [plain(name) for name in found.names], "")
        for name in set(said[counted].tolist()):
            rows = counted[said[counted] == name]
            matches = _match(found.boxes[rows], truth, truth.names == name if name else ~is_known)
            for row, column in zip(rows, matches, strict=True):
                if column >= 0 and truth.ignored[column]:
                    continue
                ranked[name].append((found.score[row], column >= 0, is_error[row]))
                if column >= 0:
                    hit[column] = True
                    groups += [] if name else [(truth.names[column], found.class_id[row])]
        recalled.append(np.stack([is_known, truth.large, hit])[:, ~truth.ignored])

    is_known, large, hit = np.hstack(recalled)
    every = np.concatenate([truth.names[~truth.ignored] for truth, _ in pictures])
    curves = {n: _Curve(ranked[n], count) for n in names if (count := int((every == n).sum()))}
    ap = {names[name]: curve.average_precision() for name, curve in curves.items()}
    cut = np.concatenate([[], *(curve.errors_until(_WI_RECALL) for curve in curves.values())])
    classes = {class_id for _, class_id in groups} - {UNKNOWN_ID}
    return Scores(
        pictures=len(pictures),
        map=_mean(list(ap.values())),
        ap=ap,
        known_recall_large=_mean(hit[is_known & large]),
        a_ose=errors,
        wi=_mean(cut),
        u_recall=_mean(hit[~is_known]),
        u_recall_large=_mean(hit[~is_known & large]),
        unknown_boxes=sum(int((~found.known).sum()) for _, found in pictures) / len(pictures),
        b_cubed=b_cubed(*map(np.array, zip(*groups, strict=True))) if groups else None,
        discovered_classes=len(classes),
    )


class _Curve:
    """One class's detections, best first."""

    def __init__(self, detections: Iterable[tuple[float, bool, bool]], objects: int) -> None:
        ordered = np.array(sorted(detections, key=lambda d: -d[0])).reshape(-1, 3)
        right, self._errors = ordered[:, 1].cumsum(), ordered[:, 2]
        self.recall, self.precision = right / objects, right / np.arange(1, len(right) + 1)

    def average_precision(self) -> float:
        """All-point, as in VOC 2010. COCO reads the same curve at 101 points."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return float(np.diff(self.recall, prepend=0) @ envelope)

    def errors_until(self, recall: float) -> Array:
        """Which are open-set errors, down to the first with the recall that is nearest to this."""
        return self._errors[: np.abs(self.recall - recall).argmin() + 1 if self.recall.size else 0]


def _match(boxes: Array, truth: Truth, eligible: Array) -> list[int]:
    """Each box, best first, takes the free object that fits best, or −1. Ignored ones go last."""
    overlaps = np.where(truth.crowd, inside(boxes, truth.boxes), iou(boxes, truth.boxes))
    free, matches = eligible.copy(), []
    for overlap in overlaps:
        fits = free & (overlap >= IOU)
        matches.append(int(np.argmax(fits * (overlap + ~truth.ignored))) if fits.any() else -1)
        if fits.any() and not truth.ignored[matches[-1]]:
            free[matches[-1]] = False
    return matches


def _mean(values: Sequence[float] | Array) -> float | None:
    return float(np.mean(values)) if len(values) else None
