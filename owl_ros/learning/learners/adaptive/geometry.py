"""What `adaptive` measures about a group of unit-length points."""

import numpy as np

from owl_ros.arrays import Array, unit

_TINY = 1e-3


def coherence(embeddings: Array) -> float:
    """The mean cosine between two of them. Unlike their mean's length, it ignores their number."""
    count = len(embeddings)
    if count < 2:
        return 1.0
    return max(
        float(np.square(embeddings.sum(axis=0)).sum() - count) / (count * (count - 1)), _TINY
    )


def corrected_mean(embeddings: Array) -> Array:
    """Their mean, scaled so that the product of two centres estimates the true means' cosine.

    The plain cosine of two means of a few noisy points reads low, even within one class.
    """
    return embeddings.mean(axis=0) / np.float32(np.sqrt(coherence(embeddings)))


def leave_one_out_cosines(embeddings: Array) -> Array:
    """Each point's cosine to the mean of the others, as if it had not been seen before."""
    return np.einsum("ij,ij->i", unit(embeddings.sum(axis=0) - embeddings), embeddings)


def bisect(embeddings: Array) -> Array:
    """Which points are in the smaller part of 2-means, started along their longest axis."""
    offsets = embeddings - embeddings.mean(axis=0)
    side = np.linalg.eigh(offsets @ offsets.T)[1][:, -1] > 0
    for _ in range(3):
        if side.all() or not side.any():
            break
        side = embeddings @ unit(embeddings[side].sum(axis=0)) > embeddings @ unit(
            embeddings[~side].sum(axis=0)
        )
    return side if side.sum() < len(side) / 2 else ~side


def sub_clusters(embeddings: Array, least: float, most: int = 8) -> list[Array]:
    """Halves the loosest part until each point has a cosine of `least` to its own part's mean.

    If the whole is that tight already, it has no sides.
    """

    def tightness(part: Array) -> float:
        return float((part @ unit(part.sum(axis=0))).min())

    parts = [embeddings]
    while len(parts) < most:
        parts.sort(key=tightness)
        if tightness(parts[0]) >= least or not (side := bisect(parts[0])).any():
            break
        parts[:1] = parts[0][side], parts[0][~side]
    return parts if len(parts) > 1 else []


def average_linkage(embeddings: Array, least: float) -> list[Array]:
    """The row numbers of each cluster, by average linkage down to a mean cosine of `least`."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(embeddings) < 2:
        return []
    distances = np.clip(1 - squareform(embeddings @ embeddings.T, checks=False), 0, 2)
    labels = fcluster(linkage(distances, "average"), 1 - least, "distance")
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]
