"""Which regions must never be stored: those that show, or may show, a `never_learn` class."""

from collections.abc import Iterable, Sequence

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.learning.known.examples import Examples


class NeverLearn:
    """It catches the person who is labelled as one, and the person who came out as unknown."""

    def __init__(
        self, names: Sequence[str], examples: Examples, marked: bool = False, by_name: bool = False
    ) -> None:
        """A detector has `marked` such regions itself. One that finds classes `by_name` has all."""
        self.names = tuple(names)
        known = [name.casefold() for name in examples.names]
        self._banned = banned = {name.casefold() for name in names}
        self.unrecognised = [] if by_name else [n for n in names if n.casefold() not in known]
        self._positions = [] if marked else [i for i, name in enumerate(known) if name in banned]
        self._lookalikes = [
            _lookalike(examples, examples.names[position])
            for position in self._positions
            if examples.names[position] in examples.train.y
        ]

    def bans(self, labels: Iterable[str]) -> Array:
        return np.array([label.casefold() in self._banned for label in labels], bool)

    def withholds(self, embeddings: Array, head_scores: Array | None) -> Array:
        """True where the head's best guess is such a class, or the region resembles one."""
        withheld = np.zeros(len(embeddings), bool)
        if head_scores is not None:
            withheld |= np.isin(head_scores.argmax(axis=1), self._positions)
        for mean, floor in self._lookalikes:
            withheld |= unit(embeddings) @ mean >= floor
        return withheld


def _lookalike(examples: Examples, name: str) -> tuple[Array, float]:
    """The class's mean, and a cosine half way from its own outliers to the other classes."""
    rows = examples.train + examples.val
    embeddings, own = unit(rows.x), rows.of([name])
    mean = unit(embeddings[own].mean(axis=0))
    cosines = embeddings @ mean
    others = np.median(cosines[~own]) if not own.all() else 0.0
    return mean, float(np.quantile(cosines[own], 0.05) + others) / 2
