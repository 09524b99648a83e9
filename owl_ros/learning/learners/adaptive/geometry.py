"""Statistics and partitions of a group of embeddings, which are (n, d) and of unit length."""

import numpy as np

from owl_ros.arrays import Array, unit


def coherence(embeddings: Array) -> float:
    """The mean cosine between two members. Unlike their mean's length, it does not depend on n."""
    count = len(embeddings)
    if count < 2:
        return 1.0
    return max(float(np.square(embeddings.sum(axis=0)).sum() - count) / (count * (count - 1)), 1e-3)


def corrected_mean(embeddings: Array) -> Array:
    """The mean, (d,), scaled so that the dot product of two estimates the true means' cosine.

    The plain cosine between two means of a few noisy embeddings is too low, even within one class.
    """
    return embeddings.mean(axis=0) / np.float32(np.sqrt(coherence(embeddings)))


def leave_one_out_cosines(embeddings: Array) -> Array:
    """Each member's cosine to the mean of the others, (n,)."""
    return np.einsum("ij,ij->i", unit(embeddings.sum(axis=0) - embeddings), embeddings)


def bisect(embeddings: Array) -> Array:
    """Splits the group by 2-means, from its first principal axis. Gives the smaller part's mask."""
    offsets = embeddings - embeddings.mean(axis=0)
    mask = np.linalg.eigh(offsets @ offsets.T)[1][:, -1] > 0
    for _ in range(3):
        if mask.all() or not mask.any():
            break
        first, second = (unit(embeddings[part].sum(axis=0)) for part in (mask, ~mask))
        mask = embeddings @ first > embeddings @ second
    return mask if mask.sum() < len(mask) / 2 else ~mask


def sub_clusters(embeddings: Array, min_cosine: float, max_parts: int = 8) -> list[Array]:
    """Bisects the loosest part until every member has `min_cosine` to its own part's mean.

    Gives each part's embeddings, or no parts if the whole group is that tight already.
    """

    def tightness(part: Array) -> float:
        return float((part @ unit(part.sum(axis=0))).min())

    parts = [embeddings]
    while len(parts) < max_parts:
        parts.sort(key=tightness)
        if tightness(parts[0]) >= min_cosine or not (mask := bisect(parts[0])).any():
            break
        parts[:1] = parts[0][mask], parts[0][~mask]
    return parts if len(parts) > 1 else []


def average_linkage(embeddings: Array, min_cosine: float) -> list[Array]:
    """Clusters by average linkage, down to a mean cosine of `min_cosine`. Gives each one's rows."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    if len(embeddings) < 2:
        return []
    distances = np.clip(1 - squareform(embeddings @ embeddings.T, checks=False), 0, 2)
    labels = fcluster(linkage(distances, "average"), 1 - min_cosine, "distance")
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]
