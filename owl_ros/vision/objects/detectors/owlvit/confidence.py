"""Calibrates OWL-ViT's scores: from a box's features to the probability that it is right."""

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from owl_ros.arrays import Array, expit

# A proposal's features, as `propose` computes them. Scores, sizes and counts enter as logarithms.
# A profile's weights depend on these, so neither their order nor their meaning may change.
FEATURES = (
    "score",  # The box's own: as its best known class, or as an unknown thing
    "rival",  # This and the next six are from `WordScores`, where this one is `competitor`.
    "runner_up",
    "anything",
    "scenery",
    "part",
    "body_or_clothing",
    "family",
    "side",  # The square root of its area
    "elongation",  # Its aspect ratio, either way round
    "touches_edge",
    "overlap_with_better",  # Better proposals of the same class, or better unknown ones
    "inside_better",
    "around_better",
    "inside_any_better",  # Better proposals of any class
    "around_any_better",
    "second_opinion",  # The best score of another box on the same object
    "holds_similar",  # The best score of a similar proposal inside it, as in a box around a group
    "best_similar",  # The best score of a similar box anywhere, over its own
    "support",  # How many of the network's boxes coincide with it
    "rank",  # How many distinct proposals are better
)


class Perceptron(BaseModel):
    """A network with one hidden layer of rectified units, and a logistic output.

    Attributes:
        hidden: (units, features + 1) weights, with the bias last.
        output: (units + 1,) likewise.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    hidden: list[list[float]]
    output: list[float]

    @model_validator(mode="after")
    def _check_shapes(self) -> "Perceptron":
        if np.shape(self.hidden) != (len(self.output) - 1, len(FEATURES) + 1):
            raise ValueError(f"its weights are not those of {len(FEATURES)} features")
        return self

    def __call__(self, features: Array) -> Array:
        """The (n,) probabilities for (n, features) features."""
        hidden, output = np.array(self.hidden), np.array(self.output)
        units = np.maximum(features @ hidden[:, :-1].T + hidden[:, -1], 0)
        return expit(units @ output[:-1] + output[-1])


class Confidence(BaseModel):
    """A profile's calibration.

    Attributes:
        known: The probability that a box shows an object of its best known class.
        unknown: The probability that a box shows one whole object.
        min_score: The probability that a label needs by default.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    known: Perceptron
    unknown: Perceptron
    min_score: float = Field(gt=0, lt=1)
