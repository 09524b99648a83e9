"""Measures how well a fitted profile for frames mode names pictures that it was not fitted on."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass, replace

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.errors import DataError
from owl_ros.learning.known import cross_validation, head_extension
from owl_ros.learning.known.examples import Examples, Labelled
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners import Learner
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.storage.profile import Profile

_Split = tuple[Labelled, Labelled]  # The rows to fit on, and those to score


@dataclass(frozen=True)
class Confusion:
    """Two classes, how many of their pictures were scored, and how many got the other's name."""

    first: str
    second: str
    mistaken: int
    pictures: int


@dataclass(frozen=True, eq=False)
class Answers:
    """What the default learner said of n held-out pictures, as (n,) arrays.

    Attributes:
        truth, named: Each one's true name, and the given one. That is "" for unknown.
        score: The score of its best known class, from 0 to 1.
    """

    truth: Array
    named: Array
    score: Array

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def is_right(self) -> Array:
        return np.asarray(self.named == self.truth)

    @property
    def is_named(self) -> Array:
        return np.asarray(self.named != "")

    def at(self, threshold: float) -> "Answers":
        """The answers with a `known_threshold` that is higher than the calibrated one."""
        return replace(self, named=np.where(self.score >= threshold, self.named, ""))

    def confusions(self) -> list[Confusion]:
        """Each pair of classes of which one was taken for the other, the worst share first."""
        pictures = Counter(self.truth.tolist())
        wrong = self.is_named & ~self.is_right
        pairs = zip(self.truth[wrong].tolist(), self.named[wrong].tolist(), strict=True)
        mistakes = Counter((min(pair), max(pair)) for pair in pairs)
        found = [Confusion(a, b, n, pictures[a] + pictures[b]) for (a, b), n in mistakes.items()]
        return sorted(found, key=lambda c: (-c.mistaken / c.pictures, c.first, c.second))


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """The answers for held-out pictures of known classes, and for those of classes not known.

    Attributes:
        method: How the former were held out, in words.
    """

    method: str
    known: Answers
    others: Answers


def score(profile: Profile, test: Labelled, has_val: bool, seed: int = 0) -> HeldOutScores | None:
    """Scores the classes that have examples, or gives None if they have too few for that.

    The profile itself names the rows of `test`. Whatever those lack, known classes or other ones,
    is held out of its examples, and named by a learner that is fitted and calibrated without it.

    Args:
        has_val: Whether the user chose the validation rows. If so, exactly those are held out.
    """
    examples = profile.examples
    known_val = examples.val[examples.val.of(examples.names)]
    rows, other_val = examples.train + known_val, examples.val[~examples.val.of(examples.names)]
    known_test, other_test = test[test.of(rows.y)], test[~test.of(examples.names)]
    is_few = cross_validation.are_few(rows.y)

    def refitted(splits: Iterable[_Split]) -> Answers:
        parts = [_answers(profile.learner(), profile.head_classes, rows[:0])]
        for fitted, scored in splits:
            with suppress(DataError):  # Too little is left to calibrate on.
                learner = _refit(profile, fitted, other_val, seed)
                parts.append(_answers(learner, profile.head_classes, scored))
        return Answers(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))

    if len(known_test):
        method = "the test split"
        known = _answers(profile.learner(), profile.head_classes, known_test)
    elif is_few and not has_val:
        method = "cross-validated"
        known = refitted((rows[~fold], rows[fold]) for fold in cross_validation.folds(rows.y))
    else:
        method = "the val split" if has_val else "a random quarter"
        known = refitted([(examples.train, known_val)])
    if not len(known):
        return None
    if len(other_test):
        others = _answers(profile.learner(), profile.head_classes, other_test)
    else:
        others = refitted(_without_classes(rows, is_few, seed))
    return HeldOutScores(method, known, others)


def _without_classes(rows: Labelled, in_turn: bool, seed: int) -> Iterator[_Split]:
    """Holds out a fifth of the classes, whole. With `in_turn`, each fifth has its turn."""
    names = np.random.default_rng(seed).permutation(np.unique(rows.y))
    folds = cross_validation.C.folds
    for first in range(min(folds if in_turn else 1, len(names))):
        if not (is_hidden := rows.of(names[first::folds])).all():
            yield rows[~is_hidden], rows[is_hidden]


def _refit(profile: Profile, rows: Labelled, other_val: Labelled, seed: int) -> Learner:
    """The profile's default learner, fitted on these rows as `owl fit` would fit it."""
    learner, head = profile.learner(), profile.examples.names[: profile.head_classes]
    examples = Examples.prepare(rows, other_val, np.random.default_rng(seed), head)
    if head:
        calibration = replace(learner.calibration, arrays=head_extension.fit(examples))
    else:
        calibration = learner.calibrate(Fitting(examples, seed), Variant())
    return learner.load(examples, calibration)


def _answers(learner: Learner, head_classes: int, rows: Labelled) -> Answers:
    """Classifies each row alone. The `head_classes` of a network's own head do not compete."""
    scores = np.zeros((len(rows), head_classes), np.float32) if head_classes else None
    verdicts = learner.classify({}, unit(rows.x), scores, 0.0)
    names = np.array(learner.examples.names)[verdicts.class_id]
    named = np.where(verdicts.class_id == UNKNOWN_ID, "", names)
    return Answers(rows.y, named, 1 - verdicts.novelty)
