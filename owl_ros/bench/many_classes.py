"""The time to classify one region once the robot has discovered all the classes that it may."""

import time
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from owl_ros.arrays import unit
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.memory.records import Memory, Sighting
from owl_ros.settings import DiscoverySettings
from owl_ros.storage.profile import Profile

CLASSES = 1000
_SIDES, _VIEWS = 3, 2  # With its mean, a class then has four rows: 32 MB in all at 2,048 numbers.
_TRIALS = 300


def classify_seconds(profile: Profile) -> float:
    """On one thread, as in the classifier. The classes are random, and each is from a track."""
    rng, memory = np.random.default_rng(0), Memory()
    for sides in unit(rng.standard_normal((CLASSES, _SIDES, profile.width))):
        memory.create_class([Sighting(side, track_id=1) for side in sides for _ in range(_VIEWS)])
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
