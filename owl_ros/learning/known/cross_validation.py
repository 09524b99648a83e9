"""Cross-validation, for classes that have too few examples to spare a validation set."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array


@dataclass(frozen=True)
class Constants:
    """When and how examples are cross-validated. Set by hand.

    Attributes:
        few: The examples of the median class below which they are. A quarter of them is then under
            five, too few to measure on, and the rest too few to fit on.
        folds: The groups that are held out in turn.
    """

    few: int = 20
    folds: int = 5


C = Constants()


def are_few(labels: Array) -> bool:
    """Whether the examples with these (n,) labels are to be cross-validated."""
    return bool(np.median(np.unique(labels, return_counts=True)[1]) < C.few)


def folds(labels: Array) -> Iterator[Array]:
    """Yields an (n,) mask of each fold's rows, none of them empty.

    A fold has about the same share of every class. The only row of a class is in no fold, so no
    class is ever held out whole.
    """
    fold = np.full(len(labels), -1)
    for position, label in enumerate(np.unique(labels)):
        if (count := len(rows := np.flatnonzero(labels == label))) > 1:
            fold[rows] = (np.arange(count) * C.folds // count + position) % C.folds
    return (fold == number for number in np.unique(fold[fold >= 0]))
