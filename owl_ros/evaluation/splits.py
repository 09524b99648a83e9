"""Reads a features file, and divides it into data for fitting and data for streams."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array, usable
from owl_ros.documents import read_arrays
from owl_ros.errors import DataError, describe
from owl_ros.learning.known.examples import MAX_EXAMPLES, Examples, Labelled, as_embeddings
from owl_ros.sources.dataset import SPLITS
from owl_ros.sources.frame import Warn


@dataclass(frozen=True, eq=False)
class Splits:
    """A data set's embeddings, divided for evaluation.

    Attributes:
        examples: The train and val rows, which learners are fitted and calibrated on.
        test: The rows that streams are drawn from.
        paths: Each test row's picture, or "" if the file names none.
    """

    examples: Examples
    test: Labelled
    paths: Array


def read_splits(file: Path, warn: Warn) -> Splits:
    """Reads an .npz with `features` and `label`, and optionally `split` and `path`.

    Streams need test rows of both known and unknown classes. What the file lacks is held out from
    its other splits, with a warning.
    """
    rows, split, paths = _read(file)
    rng = np.random.default_rng(0)
    if not (split == "train").any():
        raise DataError(f"{file} has no rows in the split `train`")
    if not (split == "test").any() and (split == "val").any():
        warn("there is no test split, so streams are drawn from val")
        split[split == "val"] = "test"

    names = np.unique(rows.y[split == "train"])
    if not (~rows.of(names) & (split == "test")).any():
        if len(names) < 3:
            raise DataError(
                f"{file} has only {len(names)} of the 3 classes that a stream needs: "
                "two known, and one to be discovered"
            )
        hidden = rng.permutation(names)[: min(len(names) // 2, len(names) - 2)]
        warn(f"the test split has no unknown class, so {len(hidden)} classes play the unknowns")
        split[rows.of(hidden)] = "test"
        names = np.setdiff1d(names, hidden)
    if not (rows.of(names) & (split == "test")).any():
        warn("the test split has no known class, so half of each one's training rows move there")
        for name in names:
            own = rng.permutation(np.flatnonzero((rows.y == name) & (split == "train")))
            split[own[: len(own) // 2]] = "test"

    leaked = (split == "val") & ~rows.of(names) & rows.of(np.unique(rows.y[split == "test"]))
    if leaked.any():
        warn("unknown classes that are in both val and test are left out of calibration")
    examples = Examples.prepare(rows[split == "train"], rows[(split == "val") & ~leaked], rng)
    return Splits(examples.bounded(MAX_EXAMPLES), rows[split == "test"], paths[split == "test"])


def _read(file: Path) -> tuple[Labelled, Array, Array]:
    """Validates the file, and returns its rows, each row's split, and each row's path."""
    try:
        arrays = read_arrays(file)
    except (OSError, ValueError) as error:
        raise DataError(
            f"{file} cannot be read as an .npz of numbers and texts: {describe(error)}"
        ) from None
    if missing := [name for name in ("features", "label") if name not in arrays]:
        raise DataError(f"{file} has no array `{missing[0]}`, only: {', '.join(arrays) or 'none'}")
    features = as_embeddings(arrays["features"], f"`features` in {file}")
    if not (good := usable(features)).all():
        raise DataError(f"row {good.argmin()} of `features` in {file} is not finite, or all zeros")

    def column(name: str, default: str = "") -> Array:
        values = arrays.get(name, np.full(len(features), default))
        if values.shape != (len(features),):
            raise DataError(
                f"`{name}` in {file} has the shape {values.shape}, for {len(features)} rows"
            )
        return np.char.decode(values, errors="replace") if values.dtype.kind == "S" else values

    splits = [str(split).strip().lower() for split in column("split", "train")]
    if invalid := set(splits) - SPLITS.keys():
        raise DataError(f"{file} has the split {min(invalid)!r}. There are: train, val, test")
    split = np.array([SPLITS[name] for name in splits], "U5")
    return Labelled(features, column("label").astype(str)), split, column("path").astype(str)
