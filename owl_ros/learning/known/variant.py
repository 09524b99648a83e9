"""The choices that TOWL's experiments vary, besides the learner. The defaults are its best."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from owl_ros.errors import SettingError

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
    """

    classifier: Classifier = "linear"
    detector: Detector = "softmax"
    gate: GateName = "svm5"

    @classmethod
    def checked(cls, classifier: Any, detector: Any, gate: Any) -> "Variant":
        """Validates the command line's values. Raises SettingError for one that is not allowed."""
        variant = cls(classifier, detector, gate)
        for name, value in vars(variant).items():
            if value not in (allowed := get_args(cls.__annotations__[name])):
                raise SettingError(f"--{name} cannot be {value!r}. There are: {', '.join(allowed)}")
        return variant

    @property
    def needs_evm(self) -> bool:
        return "evm" in (self.classifier, self.detector)
