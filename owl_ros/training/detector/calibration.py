"""The discovery learner's constants, for embeddings that are pooled in boxes."""

from collections.abc import Sequence

import numpy as np

from owl_ros.arrays import evenly, unit
from owl_ros.evaluation.matching import SCORE_FLOOR
from owl_ros.learning.learners import Calibration
from owl_ros.training.detector.data.feature_cache import FeatureCache
from owl_ros.training.detector.data.samples import Sample
from owl_ros.training.detector.model.geometry import corners
from owl_ros.training.detector.model.network import embed

MIN_OBJECTNESS = 0.08  # docs/benchmarks.md says how it is chosen.
# For a backbone in which unrelated things have a cosine of 0
_COSINES = {"known_reach": 0.8, "reach": 0.52, "link": 0.45, "merge": 0.85}
_GAPS = {"softness": 0.04, "clear": 0.12}
_PICTURES, _BOXES = 200, 2000


def calibrate(grids: FeatureCache, samples: Sequence[Sample]) -> Calibration:
    """The scale starts at the median cosine between boxes of different classes."""
    samples = grids.with_unknowns([samples[row] for row in evenly(len(samples), _PICTURES)])
    points = np.vstack([embed(grids([s])[0], corners(s.boxes)).numpy() for s in samples])
    rows = evenly(len(points), _BOXES)
    points, names = unit(points[rows]), np.concatenate([s.names for s in samples])[rows]
    unrelated = (points @ points.T)[names[:, None] != names]
    span = 1 - max(float(np.median(unrelated)), 0) if unrelated.size else 1
    return Calibration(
        {
            "threshold": SCORE_FLOOR,
            "sure": 0.0,
            **{name: 1 - span * (1 - cosine) for name, cosine in _COSINES.items()},
            **{name: span * gap for name, gap in _GAPS.items()},
        }
    )
