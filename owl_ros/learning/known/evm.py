"""The Extreme Value Machine (Rudd et al.), with the distance multiplier of TOWL §4.6.6.

For a point of a class, the margins m are the multiplier times the cosine distances to its nearest
negatives. With M = max m, a Weibull of shape k and scale λ is fitted to 1 + M − m, and a query at
cosine distance d is included with probability

    Ψ(d) = 1 − exp(−(max(0, 1 + M − d) / λ)^k)

This is the formula of the authors' code and of libMR. The paper's Eq. 9 and 10 differ from it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from owl_ros.arrays import Array, Arrays

INCLUDED = 0.5  # By Eq. 13, unknown wins below this Ψ.
TAIL_SHARE = 0.027  # The paper's 33,998 of ImageNet's training set
MIN_TAIL = 20
COVERED = 0.7  # A point that an extreme vector includes this surely is redundant.
_MAX_SHAPE = 1e4  # Equal margins have no finite estimate. This is already a step.
_CELLS = 4_000_000  # Distances held at once


@dataclass(frozen=True)
class ExtremeVectors:
    """Parallel arrays, one row for each extreme vector."""

    class_id: Array
    vector: Array  # Of unit length
    margin: Array  # M
    shape: Array
    log_scale: Array

    def __len__(self) -> int:
        return len(self.class_id)

    def __getitem__(self, rows: Array) -> "ExtremeVectors":
        return ExtremeVectors(**{name: array[rows] for name, array in vars(self).items()})

    @classmethod
    def join(cls, parts: Iterable["ExtremeVectors"]) -> "ExtremeVectors":
        parts = list(parts)
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def log_hazard(self, queries: Array) -> Array:
        """log(−log(1 − Ψ)) of each query (row) and vector (column).

        It ranks as Ψ does, and still tells vectors apart where Ψ has rounded to 0 or 1.
        """
        z = queries @ self.vector.T + self.margin  # 1 + M − d, since d = 1 − cosine
        np.log(np.maximum(z, 1e-30, out=z), out=z)
        z -= self.log_scale
        z *= self.shape
        return z

    def best(self, queries: Array) -> tuple[Array, Array]:
        """Eq. 11: the class of the largest Ψ for each query, and its log hazard."""
        class_id, hazard = np.full(len(queries), -1), np.full(len(queries), -np.inf)
        if len(self):
            for rows in _blocks(len(queries), len(self)):
                hazards = self.log_hazard(queries[rows])
                class_id[rows] = self.class_id[hazards.argmax(axis=1)]
                hazard[rows] = hazards.max(axis=1)
        return class_id, hazard


def fit(
    embeddings: Array, labels: Array, tail: int, multipliers: Sequence[float]
) -> list[ExtremeVectors]:
    """All classes against each other, at each multiplier. The costly distances are shared."""
    fits = []
    for label in np.unique(labels):
        own = labels == label
        distances = nearest_distances(embeddings[own], embeddings, tail, own)
        fits.append([fit_class(label, embeddings[own], distances, m) for m in multipliers])
    return [ExtremeVectors.join(classes) for classes in zip(*fits, strict=True)]


def fit_against(
    classes: Mapping[int, Array],
    fresh: Sequence[int],
    negatives: Sequence[Array],
    tail: int,
    multiplier: float,
) -> dict[int, Arrays]:
    """Each fresh class, against the other classes and the further negatives."""
    if not fresh:
        return {}
    embeddings = np.concatenate([*classes.values(), *negatives])
    labels = np.repeat(
        [*classes, *[-1] * len(negatives)], [*map(len, [*classes.values(), *negatives])]
    )
    distances = {i: nearest_distances(classes[i], embeddings, tail, labels == i) for i in fresh}
    return {i: vars(fit_class(i, classes[i], distances[i], multiplier)) for i in fresh}


def best(learned: Arrays, queries: Array) -> tuple[Array, Array]:
    """As ExtremeVectors.best, from their arrays, or from none."""
    if not learned:
        return np.full(len(queries), -1), np.full(len(queries), -np.inf)
    return ExtremeVectors(**learned).best(queries)


def tail_for(training_rows: int) -> int:
    return max(MIN_TAIL, round(TAIL_SHARE * training_rows))


def inclusion(log_hazard: Array) -> Array:
    """Ψ."""
    return -np.expm1(-np.exp(np.minimum(log_hazard, 30)))


def nearest_distances(embeddings: Array, others: Array, tail: int, own: Array) -> Array:
    """Each point's cosine distances to the `tail` nearest others outside its `own` class."""
    tail, parts = min(tail, int((~own).sum())), []
    for rows in _blocks(len(embeddings), len(others)):
        distances = 1 - embeddings[rows] @ others.T
        distances[:, own] = np.inf
        distances.partition(tail - 1, axis=1)
        parts.append(distances[:, :tail].copy())
    return np.concatenate(parts)


def fit_class(
    class_id: int, embeddings: Array, distances: Array, multiplier: float
) -> ExtremeVectors:
    """One class, from its unit-length points and their `nearest_distances`."""
    margins = multiplier * distances.astype(np.float64)
    largest = margins.max(axis=1)
    shape, log_scale = fit_weibull(np.log1p(largest[:, None] - margins))
    every = ExtremeVectors(
        np.full(len(embeddings), class_id),
        embeddings,
        *(array.astype(np.float32) for array in (largest, shape, log_scale)),
    )
    return every[_set_cover(inclusion(every.log_hazard(embeddings)).T >= COVERED)]


def fit_weibull(logs: Array) -> tuple[Array, Array]:
    """The maximum-likelihood shape and log scale for each row, given the samples' logarithms.

    Newton's method on the shape's likelihood equation. Shapes near 50 are usual, so the powers
    are taken relative to each row's largest sample.
    """
    top = logs.max(axis=1)
    logs = logs - top[:, None]
    mean = logs.mean(axis=1)
    shape = np.pi / np.sqrt(6) / np.maximum(logs.std(axis=1), 1 / _MAX_SHAPE)
    for _ in range(50):
        weights = np.exp(shape[:, None] * logs)
        weights /= weights.sum(axis=1, keepdims=True)
        first = np.einsum("ij,ij->i", weights, logs)
        variance = np.einsum("ij,ij,ij->i", weights, logs, logs) - first**2
        step = (first - mean - 1 / shape) / (variance + 1 / shape**2)
        previous, shape = shape, np.clip(shape - step, shape / 2, _MAX_SHAPE)
        if np.allclose(shape, previous, rtol=1e-6):
            break
    return shape, top + np.log(np.exp(shape[:, None] * logs).mean(axis=1)) / shape


def _set_cover(covers: Array) -> Array:
    """Greedily, few rows that together cover every column. Each point covers itself."""
    covers = covers | np.eye(len(covers), dtype=bool)
    gain, uncovered, chosen = covers.sum(axis=1), np.ones(len(covers), bool), []
    while uncovered.any():
        chosen.append(gain.argmax())
        newly = covers[chosen[-1]] & uncovered
        gain -= covers[:, newly].sum(axis=1)
        uncovered &= ~newly
    return np.sort(chosen)


def _blocks(rows: int, columns: int) -> list[slice]:
    height = max(1, _CELLS // columns)
    return [slice(start, start + height) for start in range(0, rows, height)]
