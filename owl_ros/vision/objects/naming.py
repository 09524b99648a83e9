"""A guess at what a thing is called."""

from collections.abc import Iterable, Sequence

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.objects.text import Text
from owl_ros.vision.objects.words import THINGS, Entry, plain


class Namer:
    """Picks from the user's vocabulary, if there is one, or else from the built-in things."""

    def __init__(self, text: Text, vocabulary: Sequence[Entry]) -> None:
        entries = vocabulary or THINGS
        self._names = [entry[0] for entry in entries for _ in entry]
        self._plain = np.array([plain(name) for name in self._names])
        self._points = text.embed([word for entry in entries for word in entry])

    def suggest(self, points: Array, known: Iterable[str]) -> list[str]:
        """Never a known class's name: the thing has been found not to be that."""
        free = np.flatnonzero(~np.isin(self._plain, [plain(name) for name in known]))
        if not free.size:
            return [""] * len(points)
        return [self._names[i] for i in free[(points @ self._points.T)[:, free].argmax(axis=1)]]
