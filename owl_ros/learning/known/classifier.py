"""The first stage of TOWL's Algorithm 1: finds each embedding's best known class (§4.1, §4.2).

The variant's `classifier` picks the class. Its `detector`, an out-of-distribution detector, scores
whether the embedding is of any known class. Every score runs from 0 to 1, and is higher if it is.
"""

import numpy as np
import scipy

from owl_ros.arrays import Array, Arrays, expit, softmax, unit
from owl_ros.learning.known import head_extension, linear
from owl_ros.learning.known.evm import ExtremeVectors
from owl_ros.learning.known.examples import Examples
from owl_ros.learning.known.variant import Variant

_EVM = "evm_"  # The prefix of the EVM's keys among the calibration's arrays


def calibrate(
    examples: Examples, variant: Variant, weights: Arrays, vectors: ExtremeVectors | None
) -> tuple[Arrays, float]:
    """Gives the arrays for `classify`, and the threshold at the variant's true positive rate.

    Args:
        weights: The result of `linear.fit`.
        vectors: The known classes' EVM, if the variant needs one.
    """
    arrays = dict(weights)
    if vectors is not None:
        arrays |= {_EVM + name: array for name, array in vars(vectors).items()}
    embeddings = unit(examples.val.x[examples.val.of(examples.names)])
    if variant.detector != "softmax":
        raw = _raw_scores(arrays, variant, embeddings)[1]
        arrays["spread"] = np.array([raw.mean(), max(raw.std(), 1e-6)])
    scores = classify(arrays, variant, embeddings, None)[1]
    return arrays, linear.threshold(scores, variant.true_positive_rate)


def classify(
    arrays: Arrays, variant: Variant, embeddings: Array, head_scores: Array | None
) -> tuple[Array, Array]:
    """Gives each embedding's best known class, as a position among the known names, and its score.

    Energy and EVM scores have no bounds. They are standardised by their mean and standard deviation
    on the validation knowns, `arrays["spread"]`, and passed through a sigmoid.

    Args:
        embeddings: (n, d), of unit length.
        head_scores: (n, classes) from the network's own head. If given, they replace the variant.
    """
    if head_scores is not None:
        if "floor" in arrays:  # `owl fit` added classes to the head.
            head_scores = head_extension.extend(head_scores, arrays, embeddings)
        return head_scores.argmax(axis=1), head_scores.max(axis=1)
    position, raw = _raw_scores(arrays, variant, embeddings)
    if variant.detector == "softmax":
        return position, raw
    mean, deviation = arrays["spread"]
    return position, expit((raw - mean) / deviation)


def _raw_scores(arrays: Arrays, variant: Variant, embeddings: Array) -> tuple[Array, Array]:
    """Gives the classifier's class for each embedding, and the detector's unscaled score."""
    logits = linear.logits(arrays, embeddings)
    positions = {"linear": logits.argmax(axis=1)}
    values = {"softmax": softmax(logits, axis=1).max(axis=1)}
    if variant.detector == "energy":  # Liu et al.'s free energy, negated
        values["energy"] = scipy.special.logsumexp(logits, axis=1)
    if variant.needs_evm:
        evm = {k.removeprefix(_EVM): a for k, a in arrays.items() if k.startswith(_EVM)}
        positions["evm"], values["evm"] = ExtremeVectors(**evm).best(embeddings)
    return positions[variant.classifier], values[variant.detector]
