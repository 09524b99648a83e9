"""The evaluation protocol of TOWL §6: streams of known and unknown images, and their score."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array
from owl_ros.errors import DataError
from owl_ros.learning.known.examples import MAX_EXAMPLES, balanced_rows
from owl_ros.learning.metrics import owm
from owl_ros.sources.dataset import read_dataset
from owl_ros.sources.folder import Picture, Pictures
from owl_ros.sources.frame import Warn

BATCH = 100  # Images between two rounds of learning
HALF = 2500  # Known images in a stream, and unknown ones
SCORED = 1000  # The predictions at a stream's end that are scored


def draw_stream(
    labels: Sequence[str] | Array, known: Collection[str], protocol: str, seed: int, warn: Warn
) -> Array:
    """Draws a shuffled stream, as indices into `labels`.

    It has 2,500 images of `known` classes, and 2,500 of unknown ones. `protocol` gives the number
    of unknown classes, from "U5" to "U50". A data set that is too small gives a shorter stream of
    the same proportions, and a warning.
    """
    rng, labels, wanted = np.random.default_rng(seed), np.asarray(labels), int(protocol[1:])
    is_known = np.isin(labels, list(known))
    names, sizes = np.unique(labels[~is_known], return_counts=True)
    if not is_known.any() or not len(names):
        lacking = "that the profile does not know" if is_known.any() else "that the profile knows"
        raise DataError(f"{protocol} needs classes {lacking}, and the data set has none")

    classes = min(wanted, len(names))
    per_class = min(HALF // wanted, np.sort(sizes)[-classes], max(1, is_known.sum() // classes))
    if classes * per_class < HALF:
        warn(
            f"the data set is too small for {protocol}, so the stream has {classes} unknown "
            f"classes of {per_class} images, not {wanted} of {HALF // wanted}"
        )
    rows = [rng.permutation(np.flatnonzero(is_known))[: classes * per_class]]
    for name in rng.choice(names[sizes >= per_class], classes, replace=False):
        rows.append(rng.choice(np.flatnonzero(labels == name), per_class, replace=False))
    return rng.permutation(np.concatenate(rows))


def stream_pictures(dataset: Path, warn: Warn) -> list[Picture]:
    """The pictures that streams are drawn from: the test split, or else val, or else train."""
    splits = read_dataset(dataset, warn)
    return splits.get("test") or splits.get("val") or splits["train"]


def needed_pictures(splits: Mapping[str, list[Picture]]) -> dict[str, list[Picture]]:
    """Limits each split to the pictures that a profile can keep or a stream can draw.

    This saves embedding the rest. ImageNet has forty times as many.
    """
    needed = {}
    for split, pictures in splits.items():
        labels = np.array([picture.truth for picture in pictures])
        rows = balanced_rows(labels, MAX_EXAMPLES)
        if split == "test":  # Whatever the total, a U5 class needs 500.
            firsts = [np.flatnonzero(labels == name)[: HALF // 5] for name in np.unique(labels)]
            rows = np.union1d(rows, np.concatenate(firsts))
        needed[split] = [pictures[row] for row in rows]
    return needed


def protocol_source(
    root: Path,
    pictures: Sequence[Picture],
    known: Collection[str],
    protocol: str,
    seed: int,
    warn: Warn,
) -> Pictures:
    """Draws a stream from `pictures`, as a source of frames to replay."""
    rows = draw_stream([picture.truth for picture in pictures], known, protocol, seed, warn)
    return Pictures(root, [pictures[row] for row in rows], warn)


def score_stream(
    truth: Sequence[str] | Array, class_ids: Sequence[int] | Array, known_ids: Mapping[str, int]
) -> float:
    """The OWM of the last 1,000 predictions. `known_ids` maps each known class to its id."""
    truth = np.asarray(truth)[-SCORED:]
    true_ids = np.array([known_ids.get(name, -1) for name in truth.tolist()])
    return owm(truth, true_ids, np.asarray(class_ids)[-SCORED:])
