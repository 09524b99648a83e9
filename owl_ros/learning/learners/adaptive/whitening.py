"""Whitening by the within-class covariance, as in linear discriminant analysis.

It shrinks the directions in which the members of one class differ, such as pose and light, so
that the cosine depends more on what an object is.
"""

from collections.abc import Sequence

import numpy as np

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.learning.learners.adaptive.constants import C


def fit(classes: Sequence[Array], shrinkage: float = C.shrinkage) -> Arrays:
    """Fits `centre`, (d,), and the matrix `whitening`, (d, d), to each class's unit embeddings.

    The matrix is symmetric (ZCA), so fits to similar examples give nearly the same coordinates.
    """
    count, width = sum(map(len, classes)), classes[0].shape[1]
    centre = sum(members.sum(axis=0) for members in classes) / count
    whitening = (_of_few if 2 * count < width else _of_many)(classes, width, shrinkage)
    return {"centre": np.asarray(centre, np.float32), "whitening": whitening.astype(np.float32)}


def _of_many(classes: Sequence[Array], width: int, shrinkage: float) -> Array:
    """The whitening matrix, from the eigenvectors of the (d, d) scatter."""
    scatter = np.zeros((width, width))
    for first in range(0, len(classes), 64):  # A product for each class would be slow.
        offsets = np.concatenate([m - m.mean(axis=0) for m in classes[first : first + 64]])
        scatter += offsets.T @ offsets
    variances, axes = np.linalg.eigh(scatter)
    relative = variances / variances.mean() if variances.mean() > 1e-9 else np.ones(width)
    return axes / np.sqrt((1 - shrinkage) * relative + shrinkage) @ axes.T


def _of_few(classes: Sequence[Array], width: int, shrinkage: float) -> Array:
    """The same, much faster, from the few directions that the rows span."""
    offsets = np.concatenate([members - members.mean(axis=0) for members in classes])
    _, lengths, axes = np.linalg.svd(offsets, full_matrices=False)
    if (mean_variance := np.square(lengths).sum() / width) <= 1e-9:
        return np.eye(width)
    scales = 1 / np.sqrt((1 - shrinkage) * lengths**2 / mean_variance + shrinkage)
    elsewhere = shrinkage**-0.5
    return elsewhere * np.eye(width) + axes.T * (scales - elsewhere).astype(np.float32) @ axes


def apply(arrays: Arrays, embeddings: Array) -> Array:
    """Whitens (n, d) embeddings with the arrays from `fit`, and scales them to unit length."""
    return unit((embeddings - arrays["centre"]) @ arrays["whitening"])


def means(arrays: Arrays, classes: Sequence[Array]) -> Array:
    """Each class's whitened mean at unit length, (classes, d)."""
    return unit(np.stack([apply(arrays, members).sum(axis=0) for members in classes]))
