"""Open-world detection metrics, as ORE (Joseph et al.) defines them, all at IoU 0.5.

A known label is a predicted box of a known class. An unknown object is a true box of any other
class.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from owl_ros.arrays import Array
from owl_ros.evaluation.matching import LARGE, Matching, Predictions, Truth
from owl_ros.learning.metrics import b_cubed
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.vision.text.words import name_key

_WI_RECALL = 0.8  # The known recall at which wilderness impact is measured
_SCORE_BINS = (0.0, 0.3, 0.5, 0.7, 0.9, 1.0)


@dataclass(frozen=True)
class Precision:
    """A number of known labels, and the share of them that is right, or None if there are none."""

    labels: int
    precision: float | None


@dataclass(frozen=True)
class Scores:
    """A detector's scores on a data set. A score is None if there is nothing to measure it on.

    Shares run from 0 to 1. A large object has an area of at least `LARGE`² pixels.

    Attributes:
        pictures: The number of pictures.
        map: The mean of `ap`.
        ap, precision, recall_large: By known class, for those that the data set has boxes of.
        precision_by_score: The precision of the known labels in each range of scores.
        known_precision: The share of all known labels that is right.
        known_recall_large: The share of the large known objects that has a right label.
        a_ose: Absolute open-set error: the number of known labels on unknown objects.
        wi: Wilderness impact: their share of the known labels, with each class at a recall of 0.8.
        u_precision: The share of the unknown and discovered labels that matches an unknown object.
            It is a lower bound if the data set does not label every object.
        u_recall, u_recall_large: The share of the unknown objects that such a label matches.
        unknown_boxes: The mean number of unknown and discovered labels in a picture.
        b_cubed: The B³ of the matched unknown objects. Those labelled unknown are one cluster.
        discovered_classes: The number of discovered classes among those objects' labels.
    """

    pictures: int
    map: float | None
    ap: dict[str, float]
    precision: dict[str, Precision]
    recall_large: dict[str, float | None]
    precision_by_score: dict[str, Precision]
    known_precision: float | None
    known_recall_large: float | None
    a_ose: int
    wi: float | None
    u_precision: float | None
    u_recall: float | None
    u_recall_large: float | None
    unknown_boxes: float
    b_cubed: float | None
    discovered_classes: int

    def summary(self) -> list[tuple[str, str, str]]:
        """Returns each headline figure's name, formatted value and meaning."""
        large = f"of {LARGE}×{LARGE} pixels or more"
        figures = [
            ("mAP", self.map, ".1%", "Of the known classes, down to a low score, at IoU 0.5"),
            ("Known precision", self.known_precision, ".3f", "Known labels that are right"),
            ("Known recall", self.known_recall_large, ".3f", f"Of known objects {large}"),
            ("A-OSE", self.a_ose, "", "Known labels on unknown objects"),
            ("WI", self.wi, ".4f", "Their share of the known labels, at a recall of 0.8"),
            ("U-Precision", self.u_precision, ".3f", "Other labels on a labelled unknown object"),
            ("U-Recall", self.u_recall, ".3f", "Unknown objects found as unknown or discovered"),
            ("U-Recall, large", self.u_recall_large, ".3f", f"Those {large}"),
            ("Unknown boxes", self.unknown_boxes, ".1f", "In a picture, with discovered ones"),
            ("B³", self.b_cubed, ".3f", "How well the found unknown objects are grouped"),
            ("Classes", self.discovered_classes, "", "The discovered ones in that grouping"),
        ]
        return [(n, "-" if v is None else format(v, spec), why) for n, v, spec, why in figures]


def score(pictures: Sequence[tuple[Truth, Predictions]], known: Sequence[str]) -> Scores:
    """Scores each picture's predictions against its truth, given the known classes' names.

    mAP and WI use `Predictions.ranking` if there is one. All else uses the published labels.
    """
    names = {name_key(name): name for name in known}
    matchings = [Matching.of(truth, predicted, names) for truth, predicted in pictures]
    ranked = [Matching.of(truth, p.ranking or p, names) for truth, p in pictures]

    def each_object(values: Callable[[Matching], Array]) -> Array:
        return np.concatenate([values(m)[~m.truth.ignored] for m in matchings])

    truths, large = each_object(lambda m: m.truth.names), each_object(lambda m: m.truth.large)
    is_known, hit = each_object(lambda m: m.is_known), each_object(lambda m: m.is_found)
    classes, right, scores, _ = _label_columns(matchings)
    ranked_classes, *ranking = _label_columns(ranked)
    curves = {
        name: _Curve(count, *(column[ranked_classes == name] for column in ranking))
        for name in names
        if (count := int((truths == name).sum()))
    }
    ap = {names[name]: curve.average_precision() for name, curve in curves.items()}
    errors = np.concatenate([[], *(curve.errors_until(_WI_RECALL) for curve in curves.values())])
    groups = [
        (m.truth.names[thing], m.predicted.class_id[row])
        for m in matchings
        for row, name, thing in zip(m.rows, m.said, m.objects, strict=True)
        if thing >= 0 and not name
    ]
    bins = np.digitize(scores, _SCORE_BINS[1:-1])
    return Scores(
        pictures=len(pictures),
        map=_mean(list(ap.values())),
        ap=ap,
        precision={names[name]: _precision(right[classes == name]) for name in curves},
        recall_large={names[name]: _mean(hit[(truths == name) & large]) for name in curves},
        precision_by_score={
            f"{low:g} to {high:g}": _precision(right[(classes != "") & (bins == number)])
            for number, (low, high) in enumerate(pairwise(_SCORE_BINS))
        },
        known_precision=_mean(right[classes != ""]),
        known_recall_large=_mean(hit[is_known & large]),
        a_ose=sum(int(m.on_unknown_objects()[m.predicted.counted()].sum()) for m in matchings),
        wi=_mean(errors),
        u_precision=_mean(right[classes == ""]),
        u_recall=_mean(hit[~is_known]),
        u_recall_large=_mean(hit[~is_known & large]),
        unknown_boxes=sum(int((~m.predicted.known).sum()) for m in matchings) / len(pictures),
        b_cubed=b_cubed(*map(np.array, zip(*groups, strict=True))) if groups else None,
        discovered_classes=len({class_id for _, class_id in groups} - {UNKNOWN_ID}),
    )


def _label_columns(matchings: Sequence[Matching]) -> list[Array]:
    """Concatenates the labels' classes, correctness, scores, and open-set error flags."""
    columns = [
        (m.said, m.is_right, m.predicted.score[m.rows], m.on_unknown_objects()[m.rows])
        for m in matchings
    ]
    return [np.concatenate(column) for column in zip(*columns, strict=True)]


def _precision(right: Array) -> Precision:
    return Precision(len(right), _mean(right))


class _Curve:
    """One class's precision-recall curve, over its detections from the highest score down."""

    def __init__(self, objects: int, is_right: Array, scores: Array, is_error: Array) -> None:
        order = np.argsort(-scores, kind="stable")
        right, self._errors = is_right[order].cumsum(), is_error[order]
        self.recall, self.precision = right / objects, right / np.arange(1, len(right) + 1)

    def average_precision(self) -> float:
        """The all-point AP, as in VOC 2010. COCO reads the same curve at 101 points."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return float(np.diff(self.recall, prepend=0) @ envelope)

    def errors_until(self, recall: float) -> Array:
        """Flags the open-set errors, down to the first detection with the nearest recall."""
        return self._errors[: np.abs(self.recall - recall).argmin() + 1 if self.recall.size else 0]


def _mean(values: Sequence[float] | Array) -> float | None:
    return float(np.mean(values)) if len(values) else None
