"""Open-world detection's metrics, as ORE (Joseph et al.) defines them, all at IoU 0.5."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from owl_ros.arrays import Array
from owl_ros.evaluation.matching import LARGE, Matching, Predictions, Truth
from owl_ros.learning.metrics import b_cubed
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.vision.text.words import name_key

_WI_RECALL = 0.8
_SCORE_BINS = (0.0, 0.3, 0.5, 0.7, 0.9, 1.0)


@dataclass(frozen=True)
class Share:
    """How many known labels of one sort there are, and the share of them that is right."""

    labels: int
    precision: float | None


@dataclass(frozen=True)
class Scores:
    """None where the data set has nothing to measure it on."""

    pictures: int
    map: float | None
    ap: dict[str, float]
    precision: dict[str, Share]  # By known class
    recall_large: dict[str, float | None]
    precision_by_score: dict[str, Share]
    known_precision: float | None
    known_recall_large: float | None
    a_ose: int
    wi: float | None
    u_precision: float | None  # A lower bound, where the data set does not label every object
    u_recall: float | None
    u_recall_large: float | None
    unknown_boxes: float  # A picture, with the discovered ones
    b_cubed: float | None  # Of the unknown objects that were found. Plain unknowns are one group.
    discovered_classes: int  # That those were given

    def summary(self) -> list[tuple[str, str, str]]:
        """Each figure's name, value and meaning."""
        large = f"of {LARGE}×{LARGE} pixels or more"
        figures = [
            ("mAP", self.map, "{:.1%}", "Of the known classes, down to a low score, at IoU 0.5"),
            ("Known precision", self.known_precision, "{:.3f}", "Known labels that are right"),
            ("Known recall", self.known_recall_large, "{:.3f}", f"Of known objects {large}"),
            ("A-OSE", self.a_ose, "{}", "Known labels on unknown objects"),
            ("WI", self.wi, "{:.4f}", "Their share of the known labels, at a recall of 0.8"),
            (
                "U-Precision",
                self.u_precision,
                "{:.3f}",
                "Other labels on a labelled unknown object",
            ),
            ("U-Recall", self.u_recall, "{:.3f}", "Unknown objects found as unknown or discovered"),
            ("U-Recall, large", self.u_recall_large, "{:.3f}", f"Those {large}"),
            ("Unknown boxes", self.unknown_boxes, "{:.1f}", "In a picture, with discovered ones"),
            ("B³", self.b_cubed, "{:.3f}", "How well the found unknown objects are grouped"),
            ("Classes", self.discovered_classes, "{}", "The discovered ones in that grouping"),
        ]
        return [(n, "-" if v is None else form.format(v), why) for n, v, form, why in figures]


def score(pictures: Sequence[tuple[Truth, Predictions]], known: Sequence[str]) -> Scores:
    """mAP and WI are of the ranking, if there is one. All else is of the published labels."""
    names = {name_key(name): name for name in known}
    matchings = [Matching.of(truth, found, names) for truth, found in pictures]
    ranked = [
        Matching.of(m.truth, m.found.ranking, names) if m.found.ranking else m for m in matchings
    ]

    def each_object(values: Callable[[Matching], Array]) -> Array:
        return np.concatenate([values(m)[~m.truth.ignored] for m in matchings])

    kinds, large = each_object(lambda m: m.truth.names), each_object(lambda m: m.truth.large)
    is_known, hit = each_object(lambda m: m.is_known), each_object(lambda m: m.is_found)
    said, right, scores, _ = _labels(matchings)
    ranked_said, *ranking = _labels(ranked)
    curves = {
        name: _Curve(count, *(column[ranked_said == name] for column in ranking))
        for name in names
        if (count := int((kinds == name).sum()))
    }
    ap = {names[name]: curve.average_precision() for name, curve in curves.items()}
    cut = np.concatenate([[], *(curve.errors_until(_WI_RECALL) for curve in curves.values())])
    groups = [
        (m.truth.names[thing], m.found.class_id[row])
        for m in matchings
        for row, name, thing in zip(m.rows, m.said, m.objects, strict=True)
        if thing >= 0 and not name
    ]
    bins = np.digitize(scores, _SCORE_BINS[1:-1])
    return Scores(
        pictures=len(pictures),
        map=_mean(list(ap.values())),
        ap=ap,
        precision={names[name]: _share(right[said == name]) for name in curves},
        recall_large={names[name]: _mean(hit[(kinds == name) & large]) for name in curves},
        precision_by_score={
            f"{low:g} to {high:g}": _share(right[(said != "") & (bins == number)])
            for number, (low, high) in enumerate(pairwise(_SCORE_BINS))
        },
        known_precision=_mean(right[said != ""]),
        known_recall_large=_mean(hit[is_known & large]),
        a_ose=sum(int(m.on_unknown_objects()[m.found.counted()].sum()) for m in matchings),
        wi=_mean(cut),
        u_precision=_mean(right[said == ""]),
        u_recall=_mean(hit[~is_known]),
        u_recall_large=_mean(hit[~is_known & large]),
        unknown_boxes=sum(int((~found.known).sum()) for _, found in pictures) / len(pictures),
        b_cubed=b_cubed(*map(np.array, zip(*groups, strict=True))) if groups else None,
        discovered_classes=len({class_id for _, class_id in groups} - {UNKNOWN_ID}),
    )


def _labels(matchings: Sequence[Matching]) -> list[Array]:
    """Of all the labels: the class, whether it is right, the score, whether it is on an unknown."""
    columns = [
        (m.said, m.is_right, m.found.score[m.rows], m.on_unknown_objects()[m.rows])
        for m in matchings
    ]
    return [np.concatenate(column) for column in zip(*columns, strict=True)]


def _share(right: Array) -> Share:
    return Share(len(right), _mean(right))


class _Curve:
    """One class's detections, best first."""

    def __init__(self, objects: int, is_right: Array, scores: Array, is_error: Array) -> None:
        order = np.argsort(-scores, kind="stable")
        right, self._errors = is_right[order].cumsum(), is_error[order]
        self.recall, self.precision = right / objects, right / np.arange(1, len(right) + 1)

    def average_precision(self) -> float:
        """All-point, as in VOC 2010. COCO reads the same curve at 101 points."""
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        return float(np.diff(self.recall, prepend=0) @ envelope)

    def errors_until(self, recall: float) -> Array:
        """Which are open-set errors, down to the first with the recall that is nearest to this."""
        return self._errors[: np.abs(self.recall - recall).argmin() + 1 if self.recall.size else 0]


def _mean(values: Sequence[float] | Array) -> float | None:
    return float(np.mean(values)) if len(values) else None
