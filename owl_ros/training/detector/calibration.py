"""Calibrates the `adaptive` learner for embeddings that are pooled from a detector's backbone."""

from collections.abc import Sequence

import numpy as np

from owl_ros.arrays import evenly, unit
from owl_ros.evaluation.matching import SCORE_FLOOR
from owl_ros.learning.learners import Calibration
from owl_ros.training.detector.data.feature_cache import FeatureCache
from owl_ros.training.detector.data.samples import Sample
from owl_ros.training.detector.model.geometry import corners
from owl_ros.training.detector.model.network import embed

MIN_OBJECTNESS = 0.08  # A raw score, chosen on training pictures.
# Thresholds under their keys in a profile, for a backbone whose unrelated boxes have a cosine of 0
_COSINES = {"known_reach": 0.8, "reach": 0.52, "link": 0.45, "merge": 0.85}
_GAPS = {"softness": 0.04, "clear": 0.12}
_PICTURES, _BOXES = 200, 2000  # The most that are measured


def calibrate(cache: FeatureCache, samples: Sequence[Sample]) -> Calibration:
    """Scales the default thresholds to this backbone's range of cosines.

    That range runs from the median cosine between boxes of different classes to 1. The samples'
    features must be in the cache.
    """
    samples = cache.with_unknowns([samples[row] for row in evenly(len(samples), _PICTURES)])
    pooled = np.vstack([embed(cache([s])[0], corners(s.boxes)).numpy() for s in samples])
    rows = evenly(len(pooled), _BOXES)
    embeddings, names = unit(pooled[rows]), np.concatenate([s.names for s in samples])[rows]
    unrelated = (embeddings @ embeddings.T)[names[:, None] != names]
    span = 1 - max(float(np.median(unrelated)), 0) if unrelated.size else 1
    cosines = {name: 1 - span * (1 - cosine) for name, cosine in _COSINES.items()}
    gaps = {name: span * gap for name, gap in _GAPS.items()}
    return Calibration({"threshold": SCORE_FLOOR, "sure": 0.0, **cosines, **gaps})
