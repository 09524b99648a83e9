"""`Agent`: the whole open-world loop on plain embeddings, without ROS."""

import numpy as np
from numpy.typing import ArrayLike

from owl_ros.arrays import Array, usable
from owl_ros.errors import DataError
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.known.examples import Examples, Labelled, as_embeddings
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners import learner_type
from owl_ros.learning.memory.records import Sighting
from owl_ros.learning.smoothing import TemporalSmoother
from owl_ros.learning.verdicts import UNKNOWN_ID, UNKNOWN_NAME, Verdicts


class Agent:
    """Labels batches of embeddings, and forms classes from those that it does not know.

    Make one with `from_features`. It runs the same learner and manager as the nodes.
    """

    def __init__(self, manager: NoveltyManager) -> None:
        self._manager = manager
        self._smoother = TemporalSmoother()

    @classmethod
    def from_features(
        cls,
        train_x: ArrayLike,
        train_y: ArrayLike,
        val_x: ArrayLike | None = None,
        val_y: ArrayLike | None = None,
        learner: str | None = None,
        seed: int = 0,
    ) -> "Agent":
        """Makes an agent: fits the known classes, and calibrates the learner.

        Args:
            train_x, train_y: (n, d) embeddings, and their (n,) class names. The known ids follow
                the sorted names.
            val_x, val_y: The same for validation. Names that only `val_y` has stand for unknown
                classes, and are optional. A class without validation rows has some split off.
            learner: The name of a learner. The default is `adaptive`.
        """
        learner_class = learner_type(learner)
        train = Labelled.checked(train_x, train_y, "train")
        val_x, val_y = [] if val_x is None else val_x, [] if val_y is None else val_y
        val = Labelled.checked(val_x, val_y, "val", train.x.shape[1])
        first = [str(name) for name in np.unique(np.asarray(train_y))]  # Numbers sort as numbers.
        examples = Examples.prepare(train, val, np.random.default_rng(seed), first)
        calibration = learner_class.calibrate(Fitting(examples, seed), Variant())
        return cls(NoveltyManager.blank(learner_class.load(examples, calibration)))

    @property
    def class_names(self) -> dict[int, str]:
        """The name of each class in use by its id, and `unknown` for −1.

        A step may merge or retire a class, so read the names before the step that they are for.
        """
        return {UNKNOWN_ID: UNKNOWN_NAME, **self._manager.model.snapshot.names}

    def predict(self, batch: ArrayLike) -> Verdicts:
        """Labels each of (n, d) embeddings by itself. It learns nothing, and changes no track."""
        return self._manager.model.classify(self._rows(batch))

    def step(self, batch: ArrayLike, tracks: ArrayLike | None = None) -> Verdicts:
        """Labels a batch, and then learns from it.

        Args:
            batch: (n, d) embeddings.
            tracks: (n,) integers. Rows with the same one are consecutive views of one object, in
                this batch and the next. Without `tracks`, or with a negative number, a row is an
                independent sighting.
        """
        learner, rows = self._manager.learner, self._rows(batch)
        track_ids = np.full(len(rows), -1) if tracks is None else np.asarray(tracks)
        if track_ids.shape != (len(rows),) or (len(rows) and track_ids.dtype.kind not in "iu"):
            raise DataError(f"tracks must hold one integer for each of the {len(rows)} rows")

        track_ids = np.maximum(track_ids.astype(np.int64) + 1, 0)  # From here on, 0 is no track.
        verdicts = self._smoother.classify(self._manager.model, rows, track_ids)
        in_video = self._smoother.is_video(track_ids)
        novel = np.flatnonzero(learner.is_evidence(verdicts, in_video) & usable(rows))
        sightings = [Sighting(rows[row].copy(), track_id=int(track_ids[row])) for row in novel]
        self._manager.observe(sightings)
        self._manager.learn()
        return verdicts

    def _rows(self, batch: ArrayLike) -> Array:
        return as_embeddings(batch, "the batch", self._manager.learner.examples.train.x.shape[1])
