"""The whole open-world loop on plain embeddings."""

import numpy as np
from numpy.typing import ArrayLike

from owl_ros.arrays import usable
from owl_ros.errors import DataError
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.known.examples import Examples, Labelled, as_embeddings
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners import learner_type
from owl_ros.learning.memory.records import Sighting
from owl_ros.learning.smoothing import TemporalSmoother
from owl_ros.learning.verdicts import Verdicts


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
        """Fits the known classes, and calibrates the learner.

        `train_y` and `val_y` hold class names, and known ids follow the sorted training names.
        Names that only `val_y` has are validation unknowns; there may be none. Validation rows are
        split off from any class that has none.
        """
        chosen = learner_type(learner)
        train = Labelled.checked(train_x, train_y, "train")
        val = Labelled.checked(
            [] if val_x is None else val_x, [] if val_y is None else val_y, "val", train.x.shape[1]
        )
        first = [str(name) for name in np.unique(np.asarray(train_y))]  # Numbers sort as numbers.
        examples = Examples.prepare(train, val, np.random.default_rng(seed), first)
        return cls(
            NoveltyManager.blank(
                chosen.load(examples, chosen.calibrate(Fitting(examples, seed), Variant()))
            )
        )

    def step(self, batch: ArrayLike, tracks: ArrayLike | None = None) -> Verdicts:
        """Labels the batch, and then learns from it.

        Rows with one number in `tracks` are consecutive views of one thing, in this batch and the
        next. Without `tracks`, or with a negative number, a row is an independent sighting.
        """
        learner = self._manager.learner
        rows = as_embeddings(batch, "the batch", learner.examples.train.x.shape[1])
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
