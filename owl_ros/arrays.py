"""Array types, and small NumPy helpers that every layer shares."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = Mapping[str, Array]


def unit(rows: Array) -> Array:
    """Scales vectors, (..., d), to unit length, as float32. A vector of zeros stays zeros."""
    lengths = np.sqrt(np.einsum("...i,...i", rows, rows, dtype=np.float64))[..., None]
    divisors = np.where((lengths > 0) & np.isfinite(lengths), lengths, 1)
    return np.divide(rows, divisors, out=np.empty(rows.shape, np.float32))


def squared_distances(rows: Array, columns: Array) -> Array:
    """Gives the squared Euclidean distances, (n, m), between (n, d) and (m, d) vectors."""
    lengths = np.square(rows).sum(axis=1, keepdims=True) + np.square(columns).sum(axis=1)
    return np.maximum(lengths - 2 * rows @ columns.T, 0)


def usable(rows: Array) -> Array:
    """An (n,) mask of the rows that can be scaled to unit length: finite, and not all zeros."""
    return np.logical_and(np.isfinite(rows).all(axis=1), rows.any(axis=1))


def evenly(count: int, limit: int) -> Array:
    """Gives at most `limit` indices, spread evenly from 0 to `count` − 1."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(int)


def middle_of_best(scores: Sequence[float] | Array) -> int:
    """Gives the index of the best score, or the middle one of those within 0.001 of it.

    Easy data ties many candidates of a search, and the middle one is the safest.
    """
    best = np.flatnonzero(np.asarray(scores) >= max(scores) - 1e-3)
    return int(best[len(best) // 2])


# SciPy has the next two, but importing them would add a third to each node's start-up.


def expit(x: Any) -> Array:
    """The logistic function, 1 / (1 + exp(−x))."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(np.negative(x)))


def softmax(logits: Array, axis: int) -> Array:
    powers = np.exp(logits - logits.max(axis=axis, keepdims=True))
    return powers / powers.sum(axis=axis, keepdims=True)
