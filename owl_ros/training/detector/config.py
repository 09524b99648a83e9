"""What can be chosen about a detector. The defaults are those of `owl fit`."""

from dataclasses import dataclass
from typing import Literal

Source = Literal["clip", "bert", "random"]

MAX_CLASSES = 250


@dataclass(frozen=True)
class DetectorConfig:
    anchors: Source = "clip"
    epochs: int = 4
    seed: int = 0
    # The paper's ablations (Table 4). Eq. 2 gives L_sa no weight.
    anchor_weight: float = 0.05
    unknown_class: bool = True
    unknown_anchor: bool = True
    semantic_classifier: bool = True
    roi_classifier: bool = True
    # How old classes are kept. The paper has the first alone.
    stabilise: bool = True
    rehearse: bool = True
