"""Clustering with FINCH, and the choice among its partitions (TOWL §4.3 and §4.4)."""

import warnings

import numpy as np

from owl_ros.arrays import Array


def cluster(embeddings: Array, partition: int | None = None) -> list[Array]:
    """Clusters (n, d) embeddings by cosine distance, and gives each cluster's row indices.

    Equal rows are clustered as one. They are each other's nearest neighbours, so they would
    otherwise take up a level of the hierarchy.

    Args:
        partition: The level of FINCH's hierarchy, from 0 for the finest, or its last if it has
            fewer. The default is the second level, or the first if there are at most two.
    """
    with warnings.catch_warnings():
        # FINCH needs pynndescent only for more rows than the residual memory can hold.
        warnings.filterwarnings("ignore", "pynndescent")
        from finch import FINCH

    numbers: dict[bytes, int] = {}
    distinct = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in embeddings])
    if len(numbers) < 2:
        return [np.arange(len(embeddings))] if numbers else []
    first_rows = np.unique(distinct, return_index=True)[1]
    partitions = FINCH(embeddings[first_rows], distance="cosine")[0]
    if partition is None:
        partition = 1 if partitions.shape[1] > 2 else 0
    labels = partitions[distinct, min(partition, partitions.shape[1] - 1)]
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]
