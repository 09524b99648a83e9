"""The scores that labels are published with, and which labels `min_score` lets through."""

from collections.abc import Iterable, Sequence

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning import Kind, Verdicts
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.settings import parse_min_score
from owl_ros.vision.text.words import name_key

_KINDS = [kind.name.lower() for kind in Kind]


class MinScores:
    """The `min_score` setting. A class takes its own value, else its kind's, else the general one.

    `default` is the profile's, for what the setting leaves out.
    """

    def __init__(self, setting: str, default: float) -> None:
        self._given = {name_key(name): value for name, value in parse_min_score(setting).items()}
        self._general = self._given.get("", default)

    def __bool__(self) -> bool:
        return bool(self._given)

    @property
    def lowest(self) -> float:
        return min([self._general, *self._given.values()])

    def of(self, name: str, kind: Kind) -> float:
        return self._given.get(name_key(name), self._given.get(kind.name.lower(), self._general))

    def passes(self, names: Sequence[str], verdicts: Verdicts) -> Array:
        needed = [
            self.of(name, Kind(kind)) for name, kind in zip(names, verdicts.kind, strict=True)
        ]
        return np.asarray(verdicts.score >= needed)

    def unmatched(self, class_names: Iterable[str]) -> list[str]:
        """The names in the setting that are neither a class nor a kind."""
        return sorted(self._given.keys() - {"", *_KINDS, *map(name_key, class_names)})


def as_probabilities(verdicts: Verdicts, objectness: Array, least: float) -> Verdicts:
    """Puts all three kinds on one scale: the probability that the label is right.

    An unknown label is right if its box shows an object. A discovered one must also be of that
    class, and is given as unknown if the two together are less likely than `least`.
    """
    kind, both = verdicts.kind, objectness * verdicts.score
    doubtful = (kind == Kind.DISCOVERED) & (both < least)
    score = np.select(
        [kind == Kind.KNOWN, (kind == Kind.UNKNOWN) | doubtful],
        [np.minimum(verdicts.score, objectness), objectness],
        both,
    )
    return Verdicts(np.where(doubtful, UNKNOWN_ID, verdicts.class_id), score, verdicts.novelty)
