"""The choices that TOWL's experiments vary, besides the learner. The defaults are its best."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from owl_ros.errors import SettingError

Classifier = Literal["linear", "evm"]
Detector = Literal["softmax", "energy", "evm"]
GateName = Literal["svm5", "svm1", "none"]


@dataclass(frozen=True)
class Variant:
    """The first two concern Algorithm 1's learners, and the gate all of the paper's."""

    classifier: Classifier = "linear"  # Names the known class
    detector: Detector = "softmax"  # Says whether it is a known class at all
    gate: GateName = "svm5"

    @classmethod
    def checked(cls, classifier: Any, detector: Any, gate: Any) -> "Variant":
        variant = cls(classifier, detector, gate)
        for name, value in vars(variant).items():
            if value not in (allowed := get_args(cls.__annotations__[name])):
                raise SettingError(f"--{name} cannot be {value!r}. There are: {', '.join(allowed)}")
        return variant

    @property
    def needs_evm(self) -> bool:
        return "evm" in (self.classifier, self.detector)
