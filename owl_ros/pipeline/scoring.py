"""The scale of the published scores, and the thresholds that apply to them."""

from collections.abc import Iterable, Sequence

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning import Kind, Verdicts
from owl_ros.learning.model import Threshold
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.settings import ClassifierSettings
from owl_ros.settings_base import parse_min_score
from owl_ros.vision.regions import Queries
from owl_ros.vision.text.words import name_key

_ANY_SCORE = 1e-6  # The lowest threshold, since 0 would mean the default
_KINDS = [kind.name.lower() for kind in Kind]


class MinScores:
    """The `min_score` setting: the score that a label needs to be published.

    A class takes its own value, else its kind's, else the general one. `default` is the profile's,
    for what the setting leaves out. The object is false if the setting is empty.
    """

    def __init__(self, setting: str, default: float) -> None:
        self._given = {name_key(name): value for name, value in parse_min_score(setting).items()}
        self._general = self._given.get("", default)

    def __bool__(self) -> bool:
        return bool(self._given)

    @property
    def lowest(self) -> float:
        """The lowest score that any label needs."""
        return min([self._general, *self._given.values()])

    def of(self, name: str, kind: Kind) -> float:
        """The score that a label of this class needs."""
        return self._given.get(name_key(name), self._given.get(kind.name.lower(), self._general))

    def passes(self, names: Sequence[str], verdicts: Verdicts) -> Array:
        """Which verdicts reach their class's minimum, as (n,) booleans."""
        needed = list(map(self.of, names, map(Kind, verdicts.kind)))
        return np.asarray(verdicts.score >= needed)

    def unmatched(self, class_names: Iterable[str]) -> list[str]:
        """The names in the setting that are neither a class nor a kind."""
        return sorted(self._given.keys() - {"", *_KINDS, *map(name_key, class_names)})


class RawScoring:
    """Publishes the scores as the learner gives them.

    Args:
        calibrated: The learner's own threshold for a known verdict.
        default: The profile's default for the `min_score` setting. It is 0 for raw scores.

    Attributes:
        threshold: The lowest score of a published known label, or 0 if that is not known. It is
            reported on `label_info`. What is known is decided by `known_thresholds`.
    """

    def __init__(
        self, settings: ClassifierSettings, calibrated: float, default: float = 0.0
    ) -> None:
        self.min_scores = MinScores(settings.min_score, default)
        self._known_threshold, self._default = settings.known_threshold, default
        self.threshold = settings.known_threshold or calibrated

    def queries(self, classes: tuple[str, ...], never_learn: tuple[str, ...]) -> Queries:
        """What a detector is asked to find."""
        return Queries(classes, never_learn, self.threshold)

    def known_thresholds(self, queries: Queries) -> Threshold:
        """The score that makes a region known. 0 means the learner's own threshold."""
        return self._known_threshold

    def rescale(self, verdicts: Verdicts, objectness: Array) -> Verdicts:
        """The verdicts with the scores that are published."""
        return verdicts


class ProbabilityScoring(RawScoring):
    """For a calibrated detector: each score is the probability that its label is right."""

    def __init__(self, settings: ClassifierSettings, default: float) -> None:
        super().__init__(settings, 0.0, default)
        self.threshold = 0.0 if settings.known_threshold else self.min_scores.lowest

    def queries(self, classes: tuple[str, ...], never_learn: tuple[str, ...]) -> Queries:
        """Asks for weaker boxes only if the user's `min_score` is below the default.

        Otherwise the queries' `min_score` is 0, for the default. A higher one only hides labels.
        """
        lowest = max(self.min_scores.lowest, _ANY_SCORE)
        lowest = lowest if lowest < self._default else 0.0
        return Queries(classes, never_learn, self._known_threshold, lowest)

    def known_thresholds(self, queries: Queries) -> Threshold:
        """The probability that makes a region known, for all classes or for each.

        A `min_score` below the default lowers it. A higher one does not raise it, or known objects
        would be learned as new.
        """
        if queries.threshold:  # The detector has dropped the scores below that raw threshold.
            return _ANY_SCORE
        if not queries.min_score:
            return self._default
        wanted = [self.min_scores.of(name, Kind.KNOWN) for name in queries.classes]
        return tuple(np.clip(wanted, _ANY_SCORE, self._default).tolist())

    def rescale(self, verdicts: Verdicts, objectness: Array) -> Verdicts:
        """The verdicts with each score combined with its box's objectness.

        A known label's score is at most the objectness. An unknown label is right if its box shows
        an object. A discovered one must also be of that class, and becomes unknown if the two
        together are less likely than the default.
        """
        kind, joint = verdicts.kind, objectness * verdicts.score
        doubtful = (kind == Kind.DISCOVERED) & (joint < self._default)
        score = np.where((kind == Kind.UNKNOWN) | doubtful, objectness, joint)
        score = np.where(kind == Kind.KNOWN, np.minimum(verdicts.score, objectness), score)
        return Verdicts(np.where(doubtful, UNKNOWN_ID, verdicts.class_id), score, verdicts.novelty)
