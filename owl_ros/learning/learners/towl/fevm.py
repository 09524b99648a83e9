"""`fevm`: one Extreme Value Machine for known and discovered classes (TOWL Algorithm 2)."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.learning.known import evm
from owl_ros.learning.known.evm import INCLUSION_THRESHOLD, ExtremeVectors
from owl_ros.learning.known.fitting import MULTIPLIERS, Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners.base import Calibration, updated
from owl_ros.learning.learners.towl.management import TowlLearner
from owl_ros.learning.learners.towl.tuning import tune
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.learning.verdicts import UNKNOWN_ID, Verdicts


class FullEvm(TowlLearner):
    """Models the known and the discovered classes by extreme vectors, which compete directly.

    An embedding gets the class of the largest inclusion probability Ψ, or is unknown if that is
    below 0.5 (Eq. 11 and 13). A new class is fitted against all known and discovered examples.
    Older classes stay as they are.
    """

    name = "fevm"
    constants = ("known_multiplier", "discovered_multiplier", "threshold")

    @classmethod
    def calibrate(cls, fitting: Fitting, variant: Variant) -> Calibration:
        def candidate(multiplier: float) -> FullEvm:
            constants = {"discovered_multiplier": multiplier, "threshold": INCLUSION_THRESHOLD}
            return cls(fitting.trial, Calibration(constants, arrays=vars(fitting.evm.trial)))

        tuned = tune([candidate(m) for m in MULTIPLIERS], variant.gate, fitting.rng())
        constants = {"known_multiplier": fitting.evm_multiplier, **tuned.constants}
        arrays = vars(fitting.evm.final)
        return Calibration(constants, tuned.gate, arrays, Variant(gate=variant.gate))

    def classify(
        self, learned: Arrays, embeddings: Array, known_scores: Array | None, threshold: float
    ) -> Verdicts:
        known_id, known_hazard = ExtremeVectors(**self.calibration.arrays).best(embeddings)
        known_score = evm.inclusion(known_hazard)
        is_known = known_score >= (threshold or self.calibration.constants["threshold"])
        new_id, new_hazard = evm.best(learned, embeddings)
        new_score = evm.inclusion(new_hazard)
        is_new = (new_score >= INCLUSION_THRESHOLD) & (~is_known | (new_hazard > known_hazard))
        return Verdicts.choose(known_id, known_score, is_known, new_id, new_score, is_new)

    def recognise(self, learned: Arrays, embeddings: Array) -> Array:
        class_id, hazard = evm.best(learned, embeddings)
        return np.where(evm.inclusion(hazard) >= INCLUSION_THRESHOLD, class_id, UNKNOWN_ID)

    def learn(
        self, learned: Arrays, classes: Mapping[int, Array], changed: Sequence[ClassRecord]
    ) -> Arrays:
        multiplier = self.calibration.constants["discovered_multiplier"]
        ids = [record.class_id for record in changed]
        tail = evm.tail_for(len(self.examples.train))
        fitted = evm.fit_against(classes, ids, [self._known_embeddings], tail, multiplier)
        return updated(learned, classes, fitted)

    @cached_property
    def _known_embeddings(self) -> Array:
        return unit(self.examples.train.x)
