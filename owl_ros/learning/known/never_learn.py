"""The `never_learn` setting: finds the regions that may show a class that must not be stored."""

from collections.abc import Iterable, Sequence

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.learning.known.examples import Examples


class NeverLearn:
    """Tests regions against the `never_learn` classes, by label and by appearance.

    The second test catches, for example, a person who was labelled unknown.

    Attributes:
        names: The `never_learn` classes. They are compared without regard to case.
        unrecognised: Those of them that the profile cannot recognise.
    """

    def __init__(
        self, names: Sequence[str], examples: Examples, marked: bool = False, by_name: bool = False
    ) -> None:
        """Fits a mean and a threshold to each of the classes that has training examples.

        Args:
            marked: Whether a detector marks such regions itself. `is_withheld` then finds none.
            by_name: Whether the detector can find any class by its name, so that none is
                unrecognised.
        """
        self.names = tuple(names)
        known = [name.casefold() for name in examples.names]
        self._banned = banned = {name.casefold() for name in names}
        self.unrecognised = [] if by_name else [n for n in names if n.casefold() not in known]
        self._positions = [] if marked else [i for i, name in enumerate(known) if name in banned]
        own = [examples.names[position] for position in self._positions]
        self._prototypes = [_prototype(examples, name) for name in own if name in examples.train.y]

    def matches_name(self, labels: Iterable[str]) -> Array:
        """A mask of the labels that name a `never_learn` class."""
        return np.array([label.casefold() in self._banned for label in labels], bool)

    def is_withheld(self, embeddings: Array, head_scores: Array | None) -> Array:
        """An (n,) mask of the regions that resemble such a class, or whose best head class it is.

        Args:
            embeddings: (n, d), of any length.
            head_scores: (n, known classes) from the network's own head, if it has one.
        """
        withheld = np.zeros(len(embeddings), bool)
        if head_scores is not None:
            withheld |= np.isin(head_scores.argmax(axis=1), self._positions)
        for mean, threshold in self._prototypes:
            withheld |= unit(embeddings) @ mean >= threshold
        return withheld


def _prototype(examples: Examples, name: str) -> tuple[Array, float]:
    """Gives a class's unit-length mean, and the cosine to it from which a region resembles it.

    That is half way between the 5th percentile of its own examples and the median of the others.
    """
    rows = examples.train + examples.val
    embeddings, own = unit(rows.x), rows.of([name])
    mean = unit(embeddings[own].mean(axis=0))
    cosines = embeddings @ mean
    others = np.median(cosines[~own]) if not own.all() else 0.0
    return mean, float(np.quantile(cosines[own], 0.05) + others) / 2
