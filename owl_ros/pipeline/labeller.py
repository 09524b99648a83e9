"""The classifier's work without ROS: regions in, verdicts and evidence for the manager out."""

import math
from collections import deque
from dataclasses import replace
from itertools import compress

import numpy as np

from owl_ros.arrays import Array, usable
from owl_ros.errors import DataError, describe
from owl_ros.learning import Kind, Verdicts
from owl_ros.learning.known.never_learn import NeverLearn
from owl_ros.learning.memory.records import Evidence, KeptFrame, Sighting
from owl_ros.learning.model import Model, Snapshot
from owl_ros.learning.smoothing import TemporalSmoother
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.mapping.observations import Observations, observe
from owl_ros.pipeline.map.recognition import PlaceRecognition
from owl_ros.pipeline.scoring import ProbabilityScoring, RawScoring
from owl_ros.settings import ClassifierSettings
from owl_ros.sources.frame import Warn
from owl_ros.storage.profile import Profile
from owl_ros.vision.regions import Queries, Regions

_MAX_MODELS = 8  # Kept for frames that were extracted with an earlier list of known classes
_MAP_INTERVAL = 9 * 10**7  # Nanoseconds, so that every frame of a camera at 10 Hz is mapped


class Labeller:
    """Classifies each frame's regions, and picks out what the manager may learn from.

    A frame takes these calls:

    1. `locate` matches the regions with the map, if there is one.
    2. `label` gives a verdict for each region.
    3. `select` drops the ignored ones, and those below `min_score`. The caller publishes the rest.
    4. `evidence` and `observations` take all regions and verdicts, and give what goes to the
       manager.

    A labeller never learns. It starts with the profile's known classes alone, and gets each newer
    model through `apply`.

    Attributes:
        places: Links tracks to the objects of a map.
        scoring: The scale of the published scores, and their thresholds.
    """

    def __init__(self, profile: Profile, settings: ClassifierSettings, warn: Warn) -> None:
        self._profile, self._warn = profile, warn
        self._never_learn = NeverLearn((), profile.examples)
        self._smoother = TemporalSmoother()
        self._smoother_key: object = None  # What the scores in the smoother depend on
        self._models: deque[Model] = deque(maxlen=_MAX_MODELS)  # The newest for each class list
        self._unmatched: list[str] = []  # The names in `min_score` that were last warned of
        self.places = PlaceRecognition()
        self._mapped_at: dict[str, float] = {}  # By camera, the stamp of its last observations
        self._uncounted = 0  # Regions that were labelled since the last evidence
        learner = profile.learner(settings.learner).name
        self.apply(Snapshot(learner, dict(enumerate(profile.known.initial(settings.classes)))))
        self.configure(settings)

    # Each frame

    def locate(self, regions: Regions) -> Regions:
        """The regions to label, once the map has confirmed weak ones and added its own."""
        return self.places.locate(regions, self.model.learner.project)

    def label(self, regions: Regions) -> Verdicts:
        """A verdict for every region, with its score on the published scale.

        This is the one place where a region becomes known. A detector only selects the boxes that
        may be, frame by frame. Here their scores are averaged along each track, and then judged.
        """
        # A track's earlier scores are useless for other classes, or after a calibrated detector
        # has got a new raw threshold.
        key = regions.queries.classes, regions.queries.threshold if self._profile.min_score else 0.0
        if key != self._smoother_key:
            self._smoother, self._smoother_key = TemporalSmoother(), key
        model, thresholds = self.model_for(regions), self.scoring.known_thresholds(regions.queries)
        rows = self.places.embeddings(regions), regions.track_ids, regions.known_scores
        frame = regions.camera, regions.computed_at, regions.is_propagated
        verdicts = self._smoother.classify(model, *rows, thresholds, *frame)
        verdicts = self.places.with_classes(regions, verdicts, model.snapshot)
        rescaled = self.scoring.rescale(verdicts, regions.objectness)
        # A doubtful verdict has become unknown, which would report what is to be ignored.
        class_ids = np.where(self._is_ignored(verdicts), verdicts.class_id, rescaled.class_id)
        return replace(rescaled, class_id=class_ids)

    def select(self, regions: Regions, verdicts: Verdicts) -> tuple[Regions, Verdicts]:
        """The regions to publish, and their verdicts: not ignored, and up to `min_score`."""
        shown = ~self._is_ignored(verdicts)
        if self.scoring.min_scores:  # Otherwise the extractor has applied the default already.
            shown &= self.scoring.min_scores.passes(self.names(regions, verdicts), verdicts)
        if shown.all():
            return regions, verdicts
        return regions.select(shown), verdicts.select(shown)

    def evidence(self, regions: Regions, verdicts: Verdicts, robot: str = "") -> Evidence | None:
        """What the manager may learn from a frame. Call it once for each, after `label`.

        A propagated frame gives None. Its regions are counted with the next key frame's, to keep
        the rounds of learning at the camera's pace.
        """
        self._uncounted += len(regions)
        if regions.is_propagated:
            return None
        labelled, self._uncounted = self._uncounted, 0
        in_video = self._smoother.is_video(regions.track_ids, regions.camera)
        chosen = self.model.learner.is_evidence(verdicts, in_video) & ~self._is_ignored(verdicts)
        chosen &= is_learnable(regions) & ~self.is_withheld(regions, verdicts)
        frame = None
        # The extractor cannot blank a class that it does not know, such as a discovered one.
        is_banned = self._never_learn.matches_name(self.names(regions, verdicts))
        exposed = is_banned & ~regions.is_private
        if regions.whole_frame and chosen.any() and not exposed.any():
            fractions = regions.boxes[chosen] / np.array(regions.image_size * 2, np.float32)
            frame = KeptFrame(regions.whole_frame, fractions, regions.embeddings[chosen])
        return Evidence(labelled, to_sightings(regions, chosen, robot), frame)

    def observations(
        self, regions: Regions, verdicts: Verdicts, robot: str = ""
    ) -> Observations | None:
        """What the manager may map of a frame. None unless it is a key frame with a viewpoint.

        It is also None within `_MAP_INTERVAL` of the last, which bounds the manager's load.
        """
        last = self._mapped_at.get(regions.camera, -math.inf)
        if (
            regions.is_propagated
            or not regions.viewpoint
            or 0 <= regions.stamp - last < _MAP_INTERVAL
        ):
            return None
        self._mapped_at[regions.camera] = regions.stamp
        is_known = (verdicts.kind == Kind.KNOWN) & ~regions.is_weak  # The map does not vote.
        known_ids = np.where(is_known, verdicts.class_id, UNKNOWN_ID)
        mapped = ~self.is_withheld(regions, verdicts) & ~self._is_ignored(verdicts)
        return observe(regions, known_ids, mapped, robot)

    def _is_ignored(self, verdicts: Verdicts) -> Array:
        return np.isin(verdicts.class_id, self.model.snapshot.ignored)

    def is_withheld(self, regions: Regions, verdicts: Verdicts) -> Array:
        """Which regions `never_learn` keeps from being stored, as (n,) booleans.

        It is all of them if the setting has changed since the extractor searched the frame.
        """
        is_outdated = regions.queries.never_learn != self.queries.never_learn
        banned = self._never_learn.matches_name(self.names(regions, verdicts))
        return is_outdated | banned | is_private(regions, self._never_learn)

    def names(self, regions: Regions, verdicts: Verdicts) -> list[str]:
        """Each region's class name."""
        return list(map(self.model_for(regions).name, verdicts.class_id))

    def suggested_names(self, regions: Regions, verdicts: Verdicts) -> list[str]:
        """Each region's suggested name: its class's, or else its own. A known region has none."""
        by_class = self.model_for(regions).snapshot.suggested_names
        return [
            "" if Kind.of(class_id) is Kind.KNOWN else by_class.get(class_id, own)
            for class_id, own in zip(verdicts.class_id, regions.suggested_names, strict=True)
        ]

    # The model and the settings

    @property
    def model(self) -> Model:
        """The newest model."""
        return self._models[-1]

    @property
    def queries(self) -> Queries:
        """What the extractor should find, under the newest model and settings."""
        classes = self._profile.known.queried(self.model.known_names)
        return self.scoring.queries(classes, self._never_learn.names) if classes else Queries()

    def model_for(self, regions: Regions) -> Model:
        """The newest model with the known classes that the extractor looked for in this frame.

        So a frame that was under way when the classes changed is labelled with the old ones.
        """
        if regions.queries.classes == self.queries.classes:
            return self.model
        for model in reversed(self._models):
            if model.known_names == regions.queries.classes:
                return model
        raise DataError("the extractor looked for other classes than the model has")

    def configure(self, settings: ClassifierSettings) -> None:
        """Applies the live settings. Call it again after applying a model of another learner."""
        if self._profile.min_score:
            self.scoring: RawScoring = ProbabilityScoring(settings, self._profile.min_score)
        else:
            constants = self._profile.calibrations[self.model.snapshot.learner].constants
            self.scoring = RawScoring(settings, constants.get("threshold", 0.0))
        if settings.never_learn != self._never_learn.names:
            self._never_learn = self._profile.known.never_learn(settings.never_learn)
            for name in self._never_learn.unrecognised:
                self._warn(
                    f"never_learn names {name!r}, which this profile cannot recognise, so such "
                    "frames may be stored. With thumbnails off, no pictures are."
                )

    def apply(self, snapshot: Snapshot) -> None:
        """Makes the snapshot the newest model. Warns if `min_score` names a class that it lacks."""
        model = self._build_model(snapshot)
        if self._models and self.model.known_names == model.known_names:
            self._models.pop()
        self._models.append(model)
        names = snapshot.names.values()  # Only a manager's model has the discovered classes.
        unmatched = self.scoring.min_scores.unmatched(names) if snapshot.state_uuid else []
        if unmatched and unmatched != self._unmatched:
            self._warn(f"min_score names {unmatched[0]!r}, and no class is called that")
        self._unmatched = unmatched

    def apply_checked(self, snapshot: Snapshot) -> None:
        """Applies a snapshot from the network or the disk, after trying it on a dummy region.

        A damaged one raises DataError here, instead of failing on a later frame.
        """
        profile, model = self._profile, self._build_model(snapshot)
        head = len(profile.known.queried(snapshot.known_names)) or profile.head_classes
        try:
            model.classify(np.ones((1, profile.width)), np.zeros((1, head)) if head else None)
            for class_id in snapshot.learned.get("class_id", ()):
                model.name(class_id)
        except (KeyError, IndexError, ValueError, TypeError) as error:
            raise DataError(f"the model is damaged: {describe(error)}") from None
        self.apply(snapshot)

    def _build_model(self, snapshot: Snapshot) -> Model:
        known_names = self._profile.known.scored(snapshot.known_names)
        return Model(self._profile.learner(snapshot.learner), known_names, snapshot)


def is_private(regions: Regions, never_learn: NeverLearn) -> Array:
    """Which regions lie in a `never_learn` region or resemble such a class, whatever the label."""
    return regions.is_private | never_learn.is_withheld(regions.embeddings, regions.known_scores)


def is_learnable(regions: Regions) -> Array:
    """Which regions are sharp and well exposed, and have a usable embedding and finite scores."""
    learnable = regions.is_clear & usable(regions.embeddings)
    if regions.known_scores is not None:
        learnable &= np.isfinite(regions.known_scores).all(axis=1)
    return learnable


def to_sightings(regions: Regions, chosen: Array, robot: str) -> list[Sighting]:
    """A sighting for each region where the (n,) mask `chosen` is true."""
    rows = zip(regions.embeddings, regions.track_ids.tolist(), regions.thumbnails, strict=True)
    return [
        Sighting(embedding, regions.stamp, track_id, robot, regions.camera, thumbnail)
        for embedding, track_id, thumbnail in compress(rows, chosen)
    ]
