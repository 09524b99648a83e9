"""The Extreme Value Machine (Rudd et al.), with the distance multiplier of TOWL §4.6.6.

For an embedding of a class, the margins m are the multiplier times the cosine distances to its
nearest negatives, the embeddings of other classes. With M = max m, a Weibull of shape k and scale λ
is fitted to 1 + M − m, and a query at cosine distance d is included with probability

    Ψ(d) = 1 − exp(−(max(0, 1 + M − d) / λ)^k)

This is the formula of the authors' code and of libMR. The paper's Eq. 9 and 10 differ from it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np

from owl_ros.arrays import Array, Arrays

INCLUSION_THRESHOLD = 0.5  # By Eq. 13, unknown wins below this Ψ.
_MAX_SHAPE = 1e4  # Equal margins have no finite estimate. At this shape, Ψ is already a step.
_MAX_DISTANCES = 4_000_000  # Matrix cells held in memory at once


@dataclass(frozen=True)
class Constants:
    """The EVM's tuning values.

    Attributes:
        tail_share: The nearest negatives that a Weibull is fitted to, as a fraction of the training
            set. It is the paper's 33,998 of ImageNet's.
        min_tail: The fewest such negatives. Set by hand.
        cover_threshold: The Ψ from which an extreme vector makes another embedding of its class
            redundant. It is that of the TOWL authors' code.
    """

    tail_share: float = 0.027
    min_tail: int = 20
    cover_threshold: float = 0.7


C = Constants()


@dataclass(frozen=True)
class ExtremeVectors:
    """A fitted EVM: the embeddings that it keeps, each with its Weibull, as parallel arrays.

    Attributes:
        class_id: (m,)
        vector: (m, d), of unit length.
        margin, shape, log_scale: (m,) M, k and log λ of the module's formula.
    """

    class_id: Array
    vector: Array
    margin: Array
    shape: Array
    log_scale: Array

    def __len__(self) -> int:
        return len(self.class_id)

    def __getitem__(self, rows: Array) -> "ExtremeVectors":
        return ExtremeVectors(**{name: array[rows] for name, array in vars(self).items()})

    @classmethod
    def join(cls, parts: Sequence["ExtremeVectors"]) -> "ExtremeVectors":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def log_hazard(self, queries: Array) -> Array:
        """Gives log(−log(1 − Ψ)), (n, m), for n unit-length queries and the m extreme vectors.

        It ranks as Ψ does, and still tells vectors apart where Ψ has rounded to 0 or 1.
        """
        z = queries @ self.vector.T + self.margin  # 1 + M − d, since d = 1 − cosine
        np.log(np.maximum(z, 1e-30, out=z), out=z)
        z -= self.log_scale
        z *= self.shape
        return z

    def best(self, queries: Array) -> tuple[Array, Array]:
        """Gives each query's class of the largest Ψ (Eq. 11), and that Ψ's log hazard."""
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
    """Fits each class against all others, and gives one EVM for each distance multiplier.

    The distances are the costly part, and are computed once for all multipliers.

    Args:
        embeddings: (n, d), of unit length.
        labels: (n,) class ids.
        tail: How many nearest negatives each Weibull is fitted to.
    """
    fits = []
    for label in np.unique(labels):
        own = labels == label
        distances = nearest_distances(embeddings[own], embeddings, tail, own)
        fits.append([fit_class(label, embeddings[own], distances, m) for m in multipliers])
    return [ExtremeVectors.join(classes) for classes in zip(*fits, strict=True)]


def fit_against(
    classes: Mapping[int, Array],
    changed: Sequence[int],
    negatives: Sequence[Array],
    tail: int,
    multiplier: float,
) -> dict[int, Arrays]:
    """Fits some classes, and gives the fields of each one's `ExtremeVectors`, by class id.

    Args:
        classes: By class id, (n, d) embeddings of unit length.
        changed: The ids of the classes to fit, each against all other `classes`.
        negatives: Further (n, d) embeddings to fit them against.
    """
    if not changed:
        return {}
    groups = [*classes.values(), *negatives]
    embeddings = np.concatenate(groups)
    labels = np.repeat([*classes, *[-1] * len(negatives)], [len(group) for group in groups])
    distances = {i: nearest_distances(classes[i], embeddings, tail, labels == i) for i in changed}
    return {i: vars(fit_class(i, classes[i], distances[i], multiplier)) for i in changed}


def best(learned: Arrays, queries: Array) -> tuple[Array, Array]:
    """Calls `ExtremeVectors.best` on an EVM's arrays. If there are none, every class is −1."""
    if not learned:
        return np.full(len(queries), -1), np.full(len(queries), -np.inf)
    return ExtremeVectors(**learned).best(queries)


def tail_for(training_rows: int) -> int:
    """The tail size, in negatives, for a training set of this many rows."""
    return max(C.min_tail, round(C.tail_share * training_rows))


def inclusion(log_hazard: Array) -> Array:
    """Converts a log hazard to the inclusion probability Ψ, from 0 to 1."""
    return -np.expm1(-np.exp(np.minimum(log_hazard, 30)))


def nearest_distances(embeddings: Array, others: Array, tail: int, own: Array) -> Array:
    """Gives the cosine distances to each embedding's nearest negatives: (n, ≤ `tail`), unsorted.

    Args:
        others: (m, d), of unit length like the embeddings.
        own: (m,) true for those of `others` that are of the embeddings' class, not negatives.
    """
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
    """Fits one class to its embeddings and their `nearest_distances`, and drops redundant ones."""
    margins = multiplier * distances.astype(np.float64)
    largest = margins.max(axis=1)
    shape, log_scale = fit_weibull(np.log1p(largest[:, None] - margins))
    weibulls = [array.astype(np.float32) for array in (largest, shape, log_scale)]
    candidates = ExtremeVectors(np.full(len(embeddings), class_id), embeddings, *weibulls)
    psi = inclusion(candidates.log_hazard(embeddings)).T
    return candidates[_set_cover(psi >= C.cover_threshold)]


def fit_weibull(logs: Array) -> tuple[Array, Array]:
    """Gives the maximum-likelihood Weibull shape and log scale for each row of log samples.

    It runs Newton's method on the shape's likelihood equation. Shapes near 50 are usual, so the
    powers are taken relative to each row's largest sample.
    """
    top = logs.max(axis=1)
    logs = logs - top[:, None]
    mean = logs.mean(axis=1)
    shape = np.pi / np.sqrt(6) / np.maximum(logs.std(axis=1), 1 / _MAX_SHAPE)
    for _ in range(50):
        weights = np.exp(shape[:, None] * logs)
        weights /= weights.sum(axis=1, keepdims=True)
        weighted_mean = np.einsum("ij,ij->i", weights, logs)
        variance = np.einsum("ij,ij,ij->i", weights, logs, logs) - weighted_mean**2
        step = (weighted_mean - mean - 1 / shape) / (variance + 1 / shape**2)
        previous, shape = shape, np.clip(shape - step, shape / 2, _MAX_SHAPE)
        if np.allclose(shape, previous, rtol=1e-6):
            break
    return shape, top + np.log(np.exp(shape[:, None] * logs).mean(axis=1)) / shape


def _set_cover(covers: Array) -> Array:
    """Greedily picks few rows of an (n, n) mask that cover every column. Row i covers column i."""
    covers = covers | np.eye(len(covers), dtype=bool)
    gain, uncovered, chosen = covers.sum(axis=1), np.ones(len(covers), bool), []
    while uncovered.any():
        chosen.append(gain.argmax())
        newly = covers[chosen[-1]] & uncovered
        gain -= covers[:, newly].sum(axis=1)
        uncovered &= ~newly
    return np.sort(chosen)


def _blocks(rows: int, columns: int) -> list[slice]:
    """Splits a matrix's rows into slices of about `_MAX_DISTANCES` cells at most."""
    height = max(1, _MAX_DISTANCES // columns)
    return [slice(start, start + height) for start in range(0, rows, height)]
