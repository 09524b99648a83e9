"""The slow fits of the known classes, made once however many learners are calibrated on them."""

from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from owl_ros.arrays import Array, Arrays, middle_of_best, unit
from owl_ros.learning.known import evm, linear
from owl_ros.learning.known.evm import ExtremeVectors
from owl_ros.learning.known.examples import Examples

T = TypeVar("T")

# The EVM distance multipliers to search, from 0.3 to 1
MULTIPLIERS = [round(0.3 + 0.05 * step, 2) for step in range(15)]
_TRIAL_ROWS = 10_000  # The most training rows in `Fitting.trial`, and the most validation rows


class Fits(Generic[T]):
    """One classifier, fitted twice.

    Attributes:
        trial: Fitted on `Fitting.trial`, to search a learner's constants with.
        final: Fitted on all examples, to store in the profile.
    """

    def __init__(self, trial: T, final: T) -> None:
        self.trial, self.final = trial, final


class Fitting:
    """Fits the known classes' linear classifier and EVM on first use, and caches them."""

    def __init__(self, examples: Examples, seed: int) -> None:
        self.examples, self._seed = examples, seed

    def rng(self) -> np.random.Generator:
        """A freshly seeded generator, so that no learner depends on those calibrated before it."""
        return np.random.default_rng(self._seed)

    @cached_property
    def trial(self) -> Examples:
        """The examples for searching constants: a bounded subset, with validation unknowns."""
        return self.examples.with_unknowns(self.rng()).bounded(_TRIAL_ROWS)

    @cached_property
    def linear(self) -> Fits[Arrays]:
        trial = _fit_linear(self.trial)
        return Fits(trial, trial if self.trial is self.examples else _fit_linear(self.examples))

    @cached_property
    def evm(self) -> Fits[ExtremeVectors]:
        multiplier, trial = self._best_evm
        same = self.trial is self.examples
        return Fits(trial, trial if same else _fit_evm(self.examples, [multiplier])[0])

    @property
    def evm_multiplier(self) -> float:
        """The best distance multiplier on `trial`. The paper's 0.45 suits only its own features."""
        return self._best_evm[0]

    @cached_property
    def _best_evm(self) -> tuple[float, ExtremeVectors]:
        fits = _fit_evm(self.trial, MULTIPLIERS)
        embeddings, true_id = unit(self.trial.val.x), self.trial.index(self.trial.val.y)
        best = middle_of_best([_open_set_score(fit, embeddings, true_id) for fit in fits])
        return MULTIPLIERS[best], fits[best]


def _fit_linear(examples: Examples) -> Arrays:
    return linear.fit(unit(examples.train.x), examples.index(examples.train.y))


def _fit_evm(examples: Examples, multipliers: list[float]) -> list[ExtremeVectors]:
    embeddings, labels = unit(examples.train.x), examples.index(examples.train.y)
    return evm.fit(embeddings, labels, evm.tail_for(len(embeddings)), multipliers)


def _open_set_score(vectors: ExtremeVectors, embeddings: Array, true_id: Array) -> float:
    """Scores an EVM: its accuracy on knowns, plus half the fraction of unknowns that it rejects.

    This predicts the OWM: a rejected unknown earns the B³ of its future class, not a full point.
    `true_id` is −1 for an unknown.
    """
    class_id, hazard = vectors.best(embeddings)
    right = np.where(evm.inclusion(hazard) >= evm.INCLUSION_THRESHOLD, class_id, -1) == true_id
    is_known = true_id >= 0
    accuracy, rejected = (right[rows].sum() / max(rows.sum(), 1) for rows in (is_known, ~is_known))
    return float(accuracy + rejected / 2)
