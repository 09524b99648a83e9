"""The options for training a detector."""

from dataclasses import dataclass
from typing import Literal

Source = Literal["clip", "bert", "random"]

MAX_CLASSES = 250


@dataclass(frozen=True)
class DetectorConfig:
    """How a detector is trained. The defaults are those of `owl fit`.

    `anchor_weight` and the four switches after it are for the paper's ablations (Table 4).

    Attributes:
        anchors: Where the semantic anchors come from: a language model, or random numbers.
        epochs: The head's passes over the training views.
        seed: For the initial weights, the batches and the choice of exemplars.
        anchor_weight: The weight of the anchor loss L_sa. Eq. 2 leaves it unweighted.
        unknown_class: Whether "unknown" is a class. If not, its examples are background.
        unknown_anchor: Whether unknown examples are pulled towards an anchor too.
        semantic_classifier: Whether the semantic features f̂ are classified.
        roi_classifier: Whether the RoI features f are classified.
        stabilise: Whether adding classes ends with fine-tuning on the exemplars (§3.4.3).
        rehearse: Whether new classes are trained together with the old exemplars, and with
            pseudo-labels of the old classes in the new pictures. The paper only stabilises.
    """

    anchors: Source = "clip"
    epochs: int = 4
    seed: int = 0
    anchor_weight: float = 0.05
    unknown_class: bool = True
    unknown_anchor: bool = True
    semantic_classifier: bool = True
    roi_classifier: bool = True
    stabilise: bool = True
    rehearse: bool = True
