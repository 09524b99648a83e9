"""The classifier's work: verdicts from the newest model, and evidence for the manager."""

from collections import deque

import numpy as np

from owl_ros.arrays import Array, usable
from owl_ros.errors import DataError, describe
from owl_ros.learning import Kind, Verdicts
from owl_ros.learning.known.never_learn import NeverLearn
from owl_ros.learning.memory.records import Evidence, KeptFrame, Sighting
from owl_ros.learning.model import Model, Snapshot
from owl_ros.learning.smoothing import TemporalSmoother
from owl_ros.pipeline.scoring import ProbabilityScoring, RawScoring
from owl_ros.settings import ClassifierSettings
from owl_ros.sources.frame import Warn
from owl_ros.storage.profile import Profile
from owl_ros.vision.regions import Queries, Regions

_KEPT = 8


class Labeller:
    """Starts with the profile's known classes alone. It never learns."""

    def __init__(self, profile: Profile, settings: ClassifierSettings, warn: Warn) -> None:
        self._profile, self._warn = profile, warn
        self._never_learn = NeverLearn((), profile.examples)
        self._smoother, self._smoothed = TemporalSmoother(), tuple[object, ...]()
        self._unmatched: list[str] = []
        self._models: deque[Model] = deque(maxlen=_KEPT)  # The newest for each list of classes
        self._uncounted = 0
        self._learner = profile.learner(settings.learner).name
        self.configure(settings)
        self.apply(
            Snapshot(self._learner, dict(enumerate(profile.known.initial(settings.classes))))
        )

    def configure(self, settings: ClassifierSettings) -> None:
        """Applies the live settings. Call it again after a model of another learner."""
        learner = self.model.snapshot.learner if self._models else self._learner
        calibrated = self._profile.calibrations[learner].constants.get("threshold", 0.0)
        min_score = self._profile.min_score
        self.scoring = (
            ProbabilityScoring(settings, min_score)
            if min_score
            else RawScoring(settings, calibrated)
        )
        if settings.never_learn != self._never_learn.names:
            self._never_learn = self._profile.known.never_learn(settings.never_learn)
            for name in self._never_learn.unrecognised:
                self._warn(
                    f"never_learn names {name!r}, which this profile cannot recognise, so such "
                    "frames may be stored. With thumbnails off, no pictures are."
                )

    @property
    def queries(self) -> Queries:
        """What the extractor should find."""
        classes = self._profile.known.queried(self.model.known_names)
        return self.scoring.queries(classes, self._never_learn.names) if classes else Queries()

    @property
    def model(self) -> Model:
        return self._models[-1]

    def apply_checked(self, snapshot: Snapshot) -> None:
        """`apply`, for one from the network or the disk, which must not fail on a later frame."""
        profile, model = self._profile, self._model_of(snapshot)
        head = len(profile.known.queried(snapshot.known_names)) or profile.head_classes
        try:
            model.classify(np.ones((1, profile.width)), np.zeros((1, head)) if head else None)
            for class_id in snapshot.learned.get("class_id", ()):
                model.name(class_id)
        except (KeyError, IndexError, ValueError, TypeError) as error:
            raise DataError(f"the model is damaged: {describe(error)}") from None
        self.apply(snapshot)

    def _model_of(self, snapshot: Snapshot) -> Model:
        profile = self._profile
        known = profile.known.scored(snapshot.known_names)
        return Model(profile.learner(snapshot.learner), known, snapshot)

    def apply(self, snapshot: Snapshot) -> None:
        model = self._model_of(snapshot)
        if self._models and self.model.known_names == model.known_names:
            self._models.pop()
        self._models.append(model)
        unmatched = self.scoring.min_scores.unmatched(snapshot.names.values()) * bool(
            snapshot.state_uuid
        )
        if unmatched and unmatched != self._unmatched:
            self._warn(f"min_score names {unmatched[0]!r}, and no class is called that")
        self._unmatched = unmatched

    def model_for(self, regions: Regions) -> Model:
        """A frame that was under way when the classes changed is labelled with the old ones."""
        if regions.queries.classes == self.queries.classes:
            return self.model
        for model in reversed(self._models):
            if model.known_names == regions.queries.classes:
                return model
        raise DataError("the extractor looked for other classes than the model has")

    def label(self, regions: Regions) -> Verdicts:
        """A verdict for every region. `select` picks those to publish.

        This is the one place where a region becomes known. A detector only selects the boxes that
        may be, frame by frame. Here their scores are averaged along each track, and then judged.
        """
        # A track's earlier scores are useless for other classes, or after a new raw threshold.
        scale = regions.queries.classes, regions.queries.threshold * bool(self._profile.min_score)
        if scale != self._smoothed:
            self._smoother, self._smoothed = TemporalSmoother(), scale
        verdicts = self._smoother.classify(
            self.model_for(regions),
            regions.embeddings,
            regions.track_ids,
            regions.known_scores,
            self.scoring.known_thresholds(regions.queries),
            regions.camera,
            regions.computed_at,
            regions.is_propagated,
        )
        return self.scoring.rescale(verdicts, regions.objectness)

    def select(self, regions: Regions, verdicts: Verdicts) -> tuple[Regions, Verdicts]:
        """Those that reach `min_score`. The extractor has applied the default already."""
        if not self.scoring.min_scores:
            return regions, verdicts
        shown = self.scoring.min_scores.passes(self.names(regions, verdicts), verdicts)
        return regions.select(shown), verdicts.select(shown)

    def names(self, regions: Regions, verdicts: Verdicts) -> list[str]:
        return list(map(self.model_for(regions).name, verdicts.class_id))

    def suggested_names(self, regions: Regions, verdicts: Verdicts) -> list[str]:
        """A discovered thing has its class's, or else its own. A known one has none."""
        by_class = self.model_for(regions).snapshot.suggested_names
        return [
            "" if Kind.of(class_id) is Kind.KNOWN else by_class.get(class_id, own)
            for class_id, own in zip(verdicts.class_id, regions.suggested_names, strict=True)
        ]

    def evidence(self, regions: Regions, verdicts: Verdicts, robot: str = "") -> Evidence | None:
        """None for a carried result. Its regions count with the next key frame's, to keep the
        rounds of learning at the camera's pace."""
        self._uncounted += len(regions)
        if regions.is_propagated:
            return None
        labelled, self._uncounted = self._uncounted, 0
        in_video = self._smoother.is_video(regions.track_ids, regions.camera)
        novel = self.model.learner.is_evidence(verdicts, in_video)
        novel &= is_learnable(regions) & ~self.withholds(regions, verdicts)
        frame = None
        # The extractor cannot blank a class that it does not know, such as a discovered one.
        exposed = self._never_learn.bans(self.names(regions, verdicts)) & ~regions.private
        if regions.whole_frame and novel.any() and not exposed.any():
            shares = regions.boxes[novel] / np.array(regions.image_size * 2, np.float32)
            frame = KeptFrame(regions.whole_frame, shares, regions.embeddings[novel])
        return Evidence(labelled, sightings(regions, novel, robot), frame)

    def withholds(self, regions: Regions, verdicts: Verdicts) -> Array:
        """Which regions `never_learn` keeps from being stored."""
        unchecked = regions.queries.never_learn != self.queries.never_learn  # It has just changed.
        banned = self._never_learn.bans(self.names(regions, verdicts))
        return unchecked | banned | is_private(regions, self._never_learn)


def is_private(regions: Regions, guard: NeverLearn) -> Array:
    return regions.private | guard.withholds(regions.embeddings, regions.known_scores)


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
