"""Linear boundaries around the classes that an operator has named, taught or corrected.

The nearest mean tells similar classes apart badly, and favours the one with the tighter examples.
So each such class gets a hyperplane against each similar one, known classes included, and against
its own counter-examples. It can take only what lies on its side of them all.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from owl_ros.arrays import Array, Arrays, evenly
from owl_ros.learning.learners.adaptive.constants import C
from owl_ros.learning.memory.records import MAX_EXEMPLARS
from owl_ros.learning.verdicts import UNKNOWN_ID

KEYS = ("boundary_planes", "boundary_sides")  # Of the fields of `Boundaries` in the learned arrays


class Boundaries(NamedTuple):
    """p hyperplanes between whitened embeddings.

    Attributes:
        planes: (p, d + 1) each one's normal, and then its offset.
        sides: (p, 2) the class id on its positive side, and that on its negative side. The second
            is −1 for counter-examples, and `profile_side(id)` for a profile's own examples.
    """

    planes: Array
    sides: Array

    @classmethod
    def of(cls, learned: Arrays, width: int) -> "Boundaries":
        if KEYS[0] in learned:
            return cls(*(learned[key] for key in KEYS))
        return cls(np.zeros((0, width + 1), np.float32), np.zeros((0, 2), np.int64))

    def excludes(self, whitened: Array, class_ids: Array) -> Array:
        """Whether a boundary keeps each of (n, d) embeddings from each of m classes, as (n, m)."""
        excluded = np.zeros((len(whitened), len(class_ids)), bool)
        if len(self.sides):
            losers = np.where(self._is_positive(whitened), self.sides[:, 1], self.sides[:, 0])
            excluded[:] = np.reshape([np.isin(class_ids, row) for row in losers], excluded.shape)
        return excluded

    def rejects(self, whitened: Array, class_ids: Array) -> Array:
        """Whether each of (n, d) embeddings is among the counter-examples of its class, (n,)."""
        own = (self.sides[:, 0] == class_ids[:, None]) & (self.sides[:, 1] == UNKNOWN_ID)
        return (own & ~self._is_positive(whitened)).any(axis=1)

    def separates(self, class_ids: Array, known_ids: Array) -> Array:
        """Whether each of n classes has a boundary with that known class's own examples, (n,)."""
        pairs = np.stack([class_ids, profile_side(known_ids)], axis=1)
        return (self.sides == pairs[:, None]).all(axis=2).any(axis=1)

    def _is_positive(self, whitened: Array) -> Array:
        return whitened @ self.planes[:, :-1].T + self.planes[:, -1] > 0


def profile_side(known_ids: Array) -> Array:
    """What stands for known classes' examples in a profile, as opposed to any that were taught."""
    return -2 - known_ids


def refit(
    old: Boundaries,
    means: Mapping[int, Array],
    min_cosine: float,
    examples: Callable[[int], Array],
    changed: Collection[int],
) -> list[tuple[Array, tuple[int, int]]]:
    """A plane and its sides for each pair of similar classes. Unchanged pairs keep their old one.

    Args:
        means: The (d,) unit mean of each of an operator's classes, and of each `profile_side`.
        min_cosine: Between two means, from which the classes are similar.
        examples: Gives the whitened examples, (n, d), for a key of `means`.
    """
    ids = np.array(list(means), np.int64)
    if not (owners := np.flatnonzero(ids >= 0)).size:
        return []
    stacked = np.stack(list(means.values()))
    cosines = stacked[owners] @ stacked.T
    cosines[(ids == ids[owners, None]) | (ids == profile_side(ids[owners, None]))] = -np.inf
    nearest = np.argsort(-cosines, axis=1, kind="stable")[:, : C.rivals]
    pairs = {
        (max(pair := (int(ids[owner]), int(ids[column]))), min(pair))
        for owner, row, columns in zip(owners, cosines, nearest, strict=True)
        for column in columns[row[columns] >= min_cosine]
    }
    planes = dict(zip(map(tuple, old.sides.tolist()), old.planes, strict=True))
    for pair in pairs:
        if pair not in planes or pair[0] in changed or pair[1] in changed:
            planes[pair] = fit(*map(examples, pair)).plane
            planes[pair][-1] -= C.known_shift * (pair[1] < 0)
    return [(planes[pair], pair) for pair in sorted(pairs)]


class Fit(NamedTuple):
    """A boundary between two groups of examples.

    Attributes:
        plane: (d + 1,) its normal and offset. The first group is on the positive side.
        accuracy: The mean of the two groups' shares of examples that are on the right side when
            each is left out of the fit.
    """

    plane: Array
    accuracy: float


def fit(first: Array, second: Array) -> Fit:
    """Fits a least-squares SVM, in which two groups of whitened embeddings weigh the same."""
    groups: Sequence[Array] = [g[evenly(len(g), 2 * MAX_EXEMPLARS)] for g in (first, second)]
    rows, counts = np.vstack(groups).astype(float), np.array(list(map(len, groups)))
    signs = np.repeat([1.0, -1.0], counts)
    ridge = np.diag(np.repeat(C.boundary_ridge * counts, counts))
    ones = np.ones((len(rows), 1))
    inverse = np.linalg.inv(np.block([[rows @ rows.T + ridge, ones], [ones.T, np.zeros((1, 1))]]))
    *_, offset = solution = inverse[:, :-1] @ signs
    left_out = signs - solution[:-1] / inverse.diagonal()[:-1]  # Cawley and Talbot (2004)
    accuracy = np.mean([(left_out * sign > 0)[signs == sign].mean() for sign in (1, -1)])
    return Fit(np.r_[solution[:-1] @ rows, offset].astype(np.float32), float(accuracy))
