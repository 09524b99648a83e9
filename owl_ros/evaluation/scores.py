"""Scores one method's predictions on one stream."""

from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array, evenly
from owl_ros.learning.metrics import owm, owm_f1_nmi
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID

_POINTS = 25  # Of each curve


@dataclass(frozen=True)
class Scores:
    """The scores of one run.

    Unless stated, they cover the stream's last fifth, which in the paper is 1,000 predictions.

    Attributes:
        owm: The open-world metric, from 0 to 1.
        owm_f1_nmi: The OWM with macro F1 in place of accuracy, and NMI for B³ (TOWL §5.2).
        owm_lumped: The OWM with every discovered class taken as unknown.
        known_accuracy: The share of the pictures of known classes that got the right class.
        classes: The discovered classes that were predicted during the last tenth.
        classes_ever: Those that were predicted at any time.
        outcomes: The share of the pictures with each outcome. They add up to 1.
        seen: The positions in the stream at which the two curves are measured.
        owm_curve: The OWM over the fifth before each position.
        classes_curve: The discovered classes predicted in the tenth before each position.
        seconds: The time that the whole run took.
    """

    owm: float
    owm_f1_nmi: float
    owm_lumped: float
    known_accuracy: float
    classes: int
    classes_ever: int
    outcomes: dict[str, float]
    seen: list[int]
    owm_curve: list[float]
    classes_curve: list[int]
    seconds: float


def score(truth: Array, true_id: Array, class_id: Array, seconds: float) -> Scores:
    """Scores a stream of n predictions.

    Args:
        truth: (n,) the true classes' names.
        true_id: (n,) their ids, or −1 for classes that are not known.
        class_id: (n,) the predicted ids.
    """
    count = len(truth)
    fifth, tenth = -(-count // 5), -(-count // 10)

    def window(end: int) -> tuple[Array, Array, Array]:
        rows = slice(max(0, end - fifth), end)
        return truth[rows], true_id[rows], class_id[rows]

    def in_use(start: int, end: int) -> int:
        return int((np.unique(class_id[max(0, start) : end]) >= FIRST_DISCOVERED_ID).sum())

    names, expected, predicted = window(count)
    known, discovered = expected >= 0, predicted >= FIRST_DISCOVERED_ID
    called_known = (predicted >= 0) & ~discovered
    outcomes = {
        "known, right": known & (predicted == expected),
        "new, in a discovered class": ~known & discovered,
        "new, left unknown": ~known & (predicted == UNKNOWN_ID),
        "new, taken for known": ~known & called_known,
        "known, taken for new": known & ~called_known,
        "known, wrong class": known & called_known & (predicted != expected),
    }
    seen = [int(end) for end in evenly(count + 1, _POINTS + 1)[1:]]
    return Scores(
        owm=owm(names, expected, predicted),
        owm_f1_nmi=owm_f1_nmi(names, expected, predicted),
        owm_lumped=owm(names, expected, np.where(discovered, UNKNOWN_ID, predicted)),
        known_accuracy=float(outcomes["known, right"].sum() / max(known.sum(), 1)),
        classes=in_use(count - tenth, count),
        classes_ever=in_use(0, count),
        outcomes={name: float(rows.mean()) for name, rows in outcomes.items()},
        seen=seen,
        owm_curve=[round(owm(*window(end)), 4) for end in seen],
        classes_curve=[in_use(end - tenth, end) for end in seen],
        seconds=round(seconds, 2),
    )
