"""`adaptive` for a network that scores the known classes itself, as the built-in profiles do."""

from owl_ros.arrays import Array, Arrays
from owl_ros.learning.known import classifier
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners.adaptive.learner import Adaptive
from owl_ros.learning.learners.adaptive.policy import AdaptivePolicy
from owl_ros.learning.verdicts import Kind, Verdicts


class HeadAdaptive(Adaptive):
    """Gives the known class if the network's head is confident, and else tries the discovered ones.

    This is the order of TOWL's Algorithm 1, with one exception: an embedding that is very close to
    a named or taught class gets that class, whatever the head says.
    """

    def policy(self) -> AdaptivePolicy:
        return AdaptivePolicy(self)

    def classify(
        self, learned: Arrays, embeddings: Array, known_scores: Array | None, threshold: float
    ) -> Verdicts:
        limits, arrays = self.thresholds, self.calibration.arrays
        known_id, score = classifier.classify(arrays, Variant(), embeddings, known_scores)
        is_known = score >= (threshold or limits.known_score)

        new = self.nearest(learned, whitened := self.project(embeddings))
        overrides = new.is_protected & (new.cosine > self.override_cosine)
        return self.verdicts(learned, whitened, (known_id, score, is_known), new, overrides)

    def is_evidence(self, verdicts: Verdicts, in_video: Array) -> Array:
        return (verdicts.kind != Kind.KNOWN) | (verdicts.score < self.thresholds.evidence_score)
