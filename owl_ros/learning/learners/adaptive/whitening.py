"""A space in which the ways that one class varies count for little, and all else for more."""

from collections.abc import Sequence

import numpy as np

from owl_ros.arrays import Array, Arrays, unit

SHRINKAGE = 0.3  # Towards a sphere: new classes vary in ways that the known ones do not.


def fit(classes: Sequence[Array], shrinkage: float = SHRINKAGE) -> Arrays:
    """From each class's unit-length points: their centre, and their within-class covariance."""
    width = classes[0].shape[1]
    scatter = np.zeros((width, width))
    for first in range(0, len(classes), 64):  # A product for each class would be slow.
        offsets = np.concatenate([p - p.mean(axis=0) for p in classes[first : first + 64]])
        scatter += offsets.T @ offsets
    variances, axes = np.linalg.eigh(scatter)
    relative = variances / variances.mean() if variances.mean() > 1e-9 else np.ones(width)
    centre = sum(embeddings.sum(axis=0) for embeddings in classes) / sum(map(len, classes))
    whitening = axes / np.sqrt((1 - shrinkage) * relative + shrinkage)
    return {"centre": np.asarray(centre, np.float32), "whitening": whitening.astype(np.float32)}


def apply(arrays: Arrays, embeddings: Array) -> Array:
    return unit((embeddings - arrays["centre"]) @ arrays["whitening"])


def means(arrays: Arrays, classes: Sequence[Array]) -> Array:
    """Each class's direction in the whitened space."""
    return unit(np.stack([apply(arrays, embeddings).sum(axis=0) for embeddings in classes]))
