"""Algorithm 1's first step: which known class a point shows, and whether any (TOWL §4.1, §4.2).

Every detector's score runs from 0 to 1, and is higher for a known class.
"""

import numpy as np
from scipy.special import expit, logsumexp, softmax

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.learning.known import head_extension, linear
from owl_ros.learning.known.evm import ExtremeVectors
from owl_ros.learning.known.examples import Examples
from owl_ros.learning.known.variant import Variant

_EVM = "evm_"  # Before the names of the EVM's arrays


def calibrate(
    examples: Examples, variant: Variant, weights: Arrays, vectors: ExtremeVectors | None
) -> tuple[Arrays, float]:
    """The arrays for `classify`, and the score that 95% of the validation knowns reach."""
    arrays = dict(weights)
    if vectors is not None:
        arrays |= {_EVM + name: array for name, array in vars(vectors).items()}
    embeddings = unit(examples.val.x[examples.val.of(examples.names)])
    if variant.detector != "softmax":
        raw = _raw(arrays, variant, embeddings)[1]
        arrays["spread"] = np.array([raw.mean(), max(raw.std(), 1e-6)])
    return arrays, linear.threshold(classify(arrays, variant, embeddings, None)[1])


def classify(
    arrays: Arrays, variant: Variant, embeddings: Array, head_scores: Array | None
) -> tuple[Array, Array]:
    """Each point's best known class, and its score. A network's own head comes first."""
    if head_scores is not None:
        scores = (
            head_extension.extend(head_scores, arrays, embeddings)
            if "floor" in arrays
            else head_scores
        )
        return scores.argmax(axis=1), scores.max(axis=1)
    position, raw = _raw(arrays, variant, embeddings)
    if variant.detector == "softmax":
        return position, raw
    mean, deviation = arrays["spread"]
    return position, expit((raw - mean) / deviation)


def _raw(arrays: Arrays, variant: Variant, embeddings: Array) -> tuple[Array, Array]:
    logits = linear.logits(arrays, embeddings)
    positions = {"linear": logits.argmax(axis=1)}
    values = {"softmax": softmax(logits, axis=1).max(axis=1)}
    if variant.detector == "energy":  # Liu et al.'s free energy, negated
        values["energy"] = logsumexp(logits, axis=1)
    if variant.needs_evm:
        own = {name.removeprefix(_EVM): a for name, a in arrays.items() if name.startswith(_EVM)}
        positions["evm"], values["evm"] = ExtremeVectors(**own).best(embeddings)
    return positions[variant.classifier], values[variant.detector]
