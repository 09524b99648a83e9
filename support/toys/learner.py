"""A toy learner that revises its classes: each sighting joins the nearest mean, or starts one."""

import numpy as np

from owl_ros.arrays import unit
from owl_ros.learning.discovery.policy import DiscoveryPolicy
from owl_ros.learning.learners.base import Calibration, Learner, updated
from owl_ros.learning.verdicts import UNKNOWN_ID, Verdicts


class JoinNearest(DiscoveryPolicy):
    """Adds every sighting to its class, and makes one class of what is left, if that is enough."""

    def observe(self, state, sightings):
        state.add_residuals(sightings)

    def learn(self, state, tracks):
        memory, unknown = state.memory, []
        for sighting, class_id in zip(
            memory.residuals, state.classes_of(memory.residuals), strict=True
        ):
            if class_id == UNKNOWN_ID:
                unknown.append(sighting)
            else:
                memory.add_exemplars(class_id, [sighting])
        memory.residuals = unknown if len(unknown) < 5 else []
        return [] if len(unknown) < 5 else [memory.create_class(unknown)]


class NearestMean(Learner):
    name = "toy"
    constants = ("threshold",)

    @classmethod
    def calibrate(cls, fitting, variant):
        names, train = fitting.examples.names, fitting.examples.train
        means = unit(np.stack([train.x[train.y == name].mean(axis=0) for name in names]))
        return Calibration({"threshold": 0.8}, arrays={"known": means})

    def policy(self):
        return JoinNearest()

    def learn(self, learned, classes, changed):
        means = {r.class_id: {"mean": unit(classes[r.class_id].sum(axis=0))[None]} for r in changed}
        return updated(learned, classes, means)

    def classify(self, learned, embeddings, known_scores, threshold):
        cosines = embeddings @ self.calibration.arrays["known"].T
        score, new_id = cosines.max(axis=1).clip(0, 1), self.recognise(learned, embeddings)
        is_known = score >= (threshold or self.calibration.constants["threshold"])
        is_new = (new_id != UNKNOWN_ID) & ~is_known
        return Verdicts.choose(
            cosines.argmax(axis=1), score, is_known, new_id, 1.0 * is_new, is_new
        )

    def recognise(self, learned, embeddings):
        if not learned:
            return np.full(len(embeddings), UNKNOWN_ID)
        cosines = embeddings @ learned["mean"].T
        is_close = cosines.max(axis=1) >= self.calibration.constants["threshold"]
        return np.where(is_close, learned["class_id"][cosines.argmax(axis=1)], UNKNOWN_ID)
