"""Labelled embeddings, from which the known classes are fitted and calibrated."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from owl_ros.arrays import Array, evenly, unit, usable
from owl_ros.errors import DataError
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID

VALIDATION_SHARE = 0.25  # Of the training rows of a class that has no validation rows
MAX_EXAMPLES = 30_000  # The most training rows that a profile keeps, and the most validation rows


def as_embeddings(values: ArrayLike, what: str, width: int | None = None) -> Array:
    """Converts to an (n, `width`) float32 matrix, or raises a DataError that names `what`."""
    try:
        rows = np.asarray(values, np.float32)
    except (TypeError, ValueError) as error:
        raise DataError(f"{what} must be a matrix of numbers: {error}") from None
    if rows.shape == (0,):
        rows = rows.reshape(0, width or 0)
    if rows.ndim != 2 or rows.shape[1] != (width or rows.shape[1]):
        raise DataError(f"{what} must have the shape (n, {width or 'd'}), not {rows.shape}")
    return rows


def balanced_rows(labels: Array, limit: int) -> Array:
    """Picks at most `limit` row indices, in order, by thinning out the largest classes.

    Every class keeps at least one row, even if that exceeds the limit.
    """
    classes, counts = np.unique(labels, return_counts=True)
    quota = bisect(range(1, limit), limit, key=lambda q: np.minimum(counts, q + 1).sum()) + 1
    groups = [np.flatnonzero(labels == name) for name in classes]
    return np.sort(np.concatenate([rows[evenly(len(rows), quota)] for rows in groups]))


@dataclass(frozen=True, eq=False)
class Labelled:
    """Embeddings with their class names.

    Attributes:
        x: (n, d) float32, of any length.
        y: (n,) strings.
    """

    x: Array
    y: Array

    @classmethod
    def checked(cls, x: ArrayLike, y: ArrayLike, what: str, width: int | None = None) -> "Labelled":
        """Validates a user's arrays. Errors call them `what`_x and `what`_y."""
        rows, names = as_embeddings(x, f"{what}_x", width), np.asarray(y).astype(str)
        if names.shape != (len(rows),):
            raise DataError(f"{what}_y has the shape {names.shape}, but there are {len(rows)} rows")
        if not (good := usable(rows)).all():
            raise DataError(f"row {good.argmin()} of {what}_x is not finite, or is all zeros")
        return cls(rows, names)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array | slice) -> "Labelled":
        return Labelled(self.x[rows], self.y[rows])

    def __add__(self, other: "Labelled") -> "Labelled":
        return Labelled(np.concatenate([self.x, other.x]), np.concatenate([self.y, other.y]))

    def of(self, names: Sequence[str] | Array) -> Array:
        """An (n,) mask of the rows that belong to one of these classes."""
        return np.isin(self.y, np.array(names, str))

    def bounded(self, limit: int) -> "Labelled":
        """The rows that `balanced_rows` picks."""
        return self[balanced_rows(self.y, limit)] if len(self) > limit else self


@dataclass(frozen=True, eq=False)
class Examples:
    """The known classes' names, with the training and validation rows.

    Attributes:
        names: The known classes, in the order of a learner's class ids.
        val: Its rows of a class that is not in `names` are the *validation unknowns*. The others
            are the *validation knowns*.
        is_val_random: Whether all validation knowns were split off at random. Any other row can
            then stand for a new picture as well as they do. It is not saved.
    """

    names: tuple[str, ...]
    train: Labelled
    val: Labelled
    is_val_random: bool = False

    @classmethod
    def prepare(
        cls, train: Labelled, val: Labelled, rng: np.random.Generator, first: Sequence[str] = ()
    ) -> "Examples":
        """Makes examples whose known classes are `first`, then the rest of `train` by name.

        A class without validation rows gets some, split off at random from its training rows.
        """
        names = (*first, *sorted(set(train.y.tolist()) - set(first)))
        if not 2 <= len(names) <= FIRST_DISCOVERED_ID:
            raise DataError(
                f"there must be 2 to {FIRST_DISCOVERED_ID} known classes, not {len(names)}. "
                "A class is fitted against the others, so add one, even if only of backgrounds."
            )
        held_out = np.zeros(len(train), bool)
        for name in sorted(set(names) - set(val.y.tolist())):
            rows = rng.permutation(np.flatnonzero(train.y == name))
            held_out[rows[: min(int(np.ceil(len(rows) * VALIDATION_SHARE)), len(rows) - 1)]] = True
        is_val_random, val = not val.of(names).any(), val + train[held_out]
        if not val.of(names).any():
            raise DataError("calibration needs a second example of at least one known class")
        return cls(names, train[~held_out], val, is_val_random)

    def index(self, names: Array) -> Array:
        """The position of each name among the known classes, or −1."""
        positions = {name: position for position, name in enumerate(self.names)}
        return np.array([positions.get(name, -1) for name in names.tolist()], int)

    def embeddings(self, position: int) -> Array:
        """The (n, d) unit-length training and validation rows of one known class."""
        parts = (part.x[part.y == self.names[position]] for part in (self.train, self.val))
        return unit(np.concatenate(list(parts)))

    def bounded(self, limit: int) -> "Examples":
        """Limits the training and the validation set to `limit` rows each."""
        if max(len(self.train), len(self.val)) <= limit:
            return self
        return Examples(self.names, self.train.bounded(limit), self.val.bounded(limit))

    def with_unknowns(self, rng: np.random.Generator) -> "Examples":
        """Makes validation unknowns, if there are none, from a random quarter of the known classes.

        With fewer than three known classes, none can be spared.
        """
        if not self.val.of(self.names).all() or len(self.names) < 3:
            return self
        shuffled = rng.permutation(self.names).tolist()
        # A class that has validation rows comes last, so that one such class stays known.
        shuffled.sort(key=lambda name: name == self.val.y[0])
        hidden = shuffled[: max(1, len(shuffled) // 4)]
        moved = self.train.of(hidden)
        kept = tuple(name for name in self.names if name not in hidden)
        return Examples(kept, self.train[~moved], self.val + self.train[moved])
