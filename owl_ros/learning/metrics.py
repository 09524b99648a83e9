"""B³ and the open-world metric, OWM (TOWL §5). Each runs from 0 to 1, and higher is better."""

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID


def b_cubed(truth: Array, clusters: Array) -> float:
    """Scores a clustering by the harmonic mean of B³ precision and recall (Eq. 25 to 30).

    `truth` and `clusters` are each sample's true class and cluster, (n,). No samples score 0.
    """
    from sklearn.metrics.cluster import contingency_matrix

    if not len(truth):
        return 0.0
    counts = contingency_matrix(truth, clusters).astype(float)
    precision = (np.square(counts).sum(axis=0) / counts.sum(axis=0)).sum() / len(truth)
    recall = (np.square(counts).sum(axis=1) / counts.sum(axis=1)).sum() / len(truth)
    return float(2 * precision * recall / (precision + recall))


def owm(truth: Array, true_id: Array, class_id: Array) -> float:
    """Gives the open-world metric (Eq. 31).

    A sample of a known class earns 1 if its id is right. The others earn the B³ of their ids, if
    they were labelled unknown or discovered. Those labelled unknown form one cluster.

    Args:
        truth: (n,) each sample's true class name.
        true_id: (n,) the id of that class if it is known, or else −1.
        class_id: (n,) the id that the sample was given.
    """
    right = (true_id >= 0) & (class_id == true_id)
    both_unknown = (true_id < 0) & ~_is_known(class_id)
    grouped = both_unknown.sum() * b_cubed(truth[both_unknown], class_id[both_unknown])
    return float((right.sum() + grouped) / len(truth))


def owm_f1_nmi(truth: Array, true_id: Array, class_id: Array) -> float:
    """§5.2's variant of `owm`: macro F1 for accuracy, normalised mutual information for B³."""
    from sklearn.metrics import f1_score, normalized_mutual_info_score

    total = 0.0
    if (rows := (true_id >= 0) & _is_known(class_id)).any():
        total += rows.sum() * f1_score(true_id[rows], class_id[rows], average="macro")
    if (rows := (true_id < 0) & ~_is_known(class_id)).any():
        total += rows.sum() * normalized_mutual_info_score(truth[rows], class_id[rows])
    return float(total / len(truth))


def _is_known(class_id: Array) -> Array:
    return (class_id >= 0) & (class_id < FIRST_DISCOVERED_ID)
