"""Times the classifier with as many discovered classes as the default settings allow."""

import time
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from owl_ros.arrays import unit
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.records import Sighting
from owl_ros.settings import DiscoverySettings
from owl_ros.storage.profile import Profile

CLASSES = 1000
# A class has 3 sub-centroids of 2 sightings each. With its mean, that is four rows of the model,
# and 32 MB for all classes at 2,048 dimensions.
_SUB_CENTROIDS, _VIEWS = 3, 2
_TRIALS = 300


def classify_seconds(profile: Profile) -> float:
    """The median seconds to classify one region among the known and `CLASSES` discovered classes.

    It runs on one thread, as in the classifier node. The classes are random, each from a track.
    """
    rng, memory = np.random.default_rng(0), Memory()
    for centroids in unit(rng.standard_normal((CLASSES, _SUB_CENTROIDS, profile.width))):
        memory.create_class([Sighting(c, track_id=1) for c in centroids for _ in range(_VIEWS)])
    names = profile.examples.names
    model = NoveltyManager(profile.learner(), names, memory, DiscoverySettings.parse({})).model
    scores = np.zeros((1, profile.head_classes), np.float32) if profile.head_classes else None
    seconds = []
    with threadpool_limits(1, "blas"):
        for region in rng.standard_normal((_TRIALS, 1, profile.width), np.float32):
            started = time.perf_counter()
            model.classify(region, scores)
            seconds.append(time.perf_counter() - started)
    return median(seconds)
