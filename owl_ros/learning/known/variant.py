"""The choices that TOWL's experiments vary, besides the learner. The defaults are its best."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from owl_ros.errors import SettingError
from owl_ros.learning.known.linear import TRUE_POSITIVE_RATE

Classifier = Literal["linear", "evm"]
Detector = Literal["softmax", "energy", "evm"]
GateName = Literal["svm5", "svm1", "none"]


@dataclass(frozen=True)
class Variant:
    """The options of TOWL's learners that `owl fit` sets.

    Attributes:
        classifier: What picks the known class. Only Algorithm 1's learners use it.
        detector: What scores whether it is a known class at all. Likewise.
        gate: The quality gate of all seven learners: an SVM trained with the five purest clusters
            as positives, or with the purest one, or no gate.
        true_positive_rate: The share of the validation knowns that the detector passes. A profile
            keeps only the threshold that follows from it.
    """

    classifier: Classifier = "linear"
    detector: Detector = "softmax"
    gate: GateName = "svm5"
    true_positive_rate: float = TRUE_POSITIVE_RATE

    @classmethod
    def checked(cls, classifier: Any, detector: Any, gate: Any, rate: float) -> "Variant":
        """Validates the command line's values. Raises SettingError for one that is not allowed."""
        if not 0 < rate <= 1:
            raise SettingError(f"--true-positive-rate must be over 0 and at most 1, not {rate:g}")
        for name, value in {"classifier": classifier, "detector": detector, "gate": gate}.items():
            if value not in (allowed := get_args(cls.__annotations__[name])):
                raise SettingError(f"--{name} cannot be {value!r}. There are: {', '.join(allowed)}")
        return cls(classifier, detector, gate, rate)

    @property
    def needs_evm(self) -> bool:
        return "evm" in (self.classifier, self.detector)
