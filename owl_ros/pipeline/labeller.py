"""The classifier's work: verdicts from the newest model, and evidence for the manager."""

import numpy as np

from owl_ros.arrays import Array, usable
from owl_ros.learning import Verdicts
from owl_ros.learning.memory import Evidence, Sighting
from owl_ros.learning.model import Model, Snapshot
from owl_ros.learning.privacy import NeverLearn
from owl_ros.learning.steadying import Steadier
from owl_ros.settings import ClassifierSettings
from owl_ros.sources.frame import Warn
from owl_ros.storage.profile import Profile
from owl_ros.vision.regions import Regions


class Labeller:
    """Starts with the profile's known classes alone. It never learns."""

    def __init__(self, profile: Profile, settings: ClassifierSettings, warn: Warn) -> None:
        self._profile, self._warn = profile, warn
        self._never_learn = NeverLearn((), profile.examples)
        self._steadier = Steadier()
        self.configure(settings)
        learner = profile.learner(settings.learner).name
        self.apply(Snapshot(learner, dict(enumerate(profile.examples.names))))

    def configure(self, settings: ClassifierSettings) -> None:
        self._threshold = settings.known_threshold
        if settings.never_learn != self._never_learn.names:
            self._never_learn = NeverLearn(settings.never_learn, self._profile.examples)
            for name in self._never_learn.unrecognised:
                self._warn(
                    f"never_learn names {name!r}, which this profile cannot recognise, so such "
                    "frames may be stored. With thumbnails off, no pictures are."
                )

    @property
    def threshold(self) -> float:
        """The score that a known verdict needs."""
        calibration = self._profile.calibrations[self.model.snapshot.learner]
        return self._threshold or calibration.constants["threshold"]

    def apply(self, snapshot: Snapshot) -> None:
        learner = self._profile.learner(snapshot.learner)
        self.model = Model(learner, self._profile.examples.names, snapshot)

    def label(self, regions: Regions) -> Verdicts:
        return self._steadier.classify(
            self.model,
            regions.embeddings,
            regions.track_ids,
            regions.known_scores,
            self._threshold,
            regions.camera,
            regions.stamp,
        )

    def evidence(self, regions: Regions, verdicts: Verdicts, robot: str = "") -> Evidence:
        in_video = self._steadier.is_video(regions.track_ids, regions.camera)
        novel = self.model.learner.is_evidence(verdicts, in_video)
        novel &= is_learnable(regions) & ~self.withholds(regions, verdicts)
        return Evidence(len(regions), sightings(regions, novel, robot))

    def withholds(self, regions: Regions, verdicts: Verdicts) -> Array:
        """Which regions `never_learn` keeps from being stored."""
        banned = self._never_learn.bans(map(self.model.name, verdicts.class_id))
        return banned | self._never_learn.withholds(regions.embeddings, regions.known_scores)


def is_learnable(regions: Regions) -> Array:
    sound = regions.clear & usable(regions.embeddings)
    if regions.known_scores is not None:
        sound &= np.isfinite(regions.known_scores).all(axis=1)
    return sound


def sightings(regions: Regions, chosen: Array, robot: str) -> list[Sighting]:
    return [
        Sighting(
            regions.embeddings[row],
            regions.stamp,
            int(regions.track_ids[row]),
            robot,
            regions.camera,
            regions.thumbnails[row],
        )
        for row in np.flatnonzero(chosen).tolist()
    ]
