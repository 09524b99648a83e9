"""The part of `adaptive` that models the discovered classes."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from owl_ros.arrays import Array, Arrays, expit, unit
from owl_ros.learning.known.examples import Examples
from owl_ros.learning.learners.adaptive import boundaries, whitening
from owl_ros.learning.learners.adaptive.boundaries import Boundaries
from owl_ros.learning.learners.adaptive.constants import KEYS, OPTIONAL_KEYS, C, Thresholds
from owl_ros.learning.learners.adaptive.geometry import corrected_mean, sub_clusters
from owl_ros.learning.learners.adaptive.hard_examples import HardKnownExamples
from owl_ros.learning.learners.adaptive.merging import MergeTest
from owl_ros.learning.learners.base import Calibration, Learner, Separation, updated
from owl_ros.learning.memory.records import ClassRecord, unit_embeddings
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID, UNKNOWN_ID, Kind, Verdicts

# Keys of the learned arrays. A model that is cached on a robot's disk has them too.
_MULTI_VIEW, _PROTECTED, _BIAS = "many_sided", "vouched", "favour"


class Nearest(NamedTuple):
    """The nearest discovered class of each of n embeddings. Every array has the shape (n,).

    Attributes:
        class_id: −1 if no class has been discovered.
        cosine: To the class's nearest centroid.
        bias: What is added to `cosine` when the class competes with a known class's mean.
        is_protected: Whether an operator has named or taught the class.
    """

    class_id: Array
    cosine: Array
    bias: Array
    is_protected: Array


class Adaptive(Learner):
    """Gives an embedding the discovered class with the nearest centroid, by cosine.

    A class's centroids are its mean and, if it came from a track or an operator, the means of
    some sub-clusters, since one object looks different from different sides. The learned arrays
    have a row for each centroid, a class's mean first: `class_id`, the unit-length `mean`, and
    the `length` that turns it into a `corrected_mean`. Examples that an operator has added to a
    known class have rows too, under its id. The `Boundaries` go with them.

    A subclass weighs this against the known classes: `FittedAdaptive` or `HeadAdaptive`.

    Attributes:
        known_means: (known classes, d) whitened, of unit length. It has no rows with a head.
    """

    name = "adaptive"
    constants, optional_constants = KEYS, OPTIONAL_KEYS
    incremental, takes_corrections = False, True

    def __init__(self, examples: Examples, calibration: Calibration) -> None:
        super().__init__(examples, calibration)
        self.thresholds = Thresholds.read(calibration.constants)
        self.known_means: Array = np.zeros((0, examples.train.x.shape[1]), np.float32)
        self.hard_examples = HardKnownExamples(self.known_means, np.zeros(0), np.zeros(0))
        kinds = {"class_id": np.int64, "length": np.float32, _MULTI_VIEW: bool, _PROTECTED: bool}
        self._no_rows: Arrays = {"mean": self.known_means} | {
            n: np.zeros(0, k) for n, k in kinds.items()
        }

    @cached_property
    def merge_test(self) -> MergeTest:
        return MergeTest(self.known_means, self.thresholds)

    def project(self, embeddings: Array) -> Array:
        arrays = self.calibration.arrays
        return whitening.apply(arrays, embeddings) if "whitening" in arrays else embeddings

    def learn(
        self, learned: Arrays, classes: Mapping[int, Array], changed: Sequence[ClassRecord]
    ) -> Arrays:
        def rows_of(record: ClassRecord) -> Arrays:
            means = self._centroids(classes[record.class_id], record.is_multi_view)
            return {
                "mean": unit(means),
                "length": np.linalg.norm(means, axis=1),
                _MULTI_VIEW: np.full(len(means), record.is_multi_view),
                _PROTECTED: np.full(len(means), record.protected),
            }

        old = {name: learned[name] for name in self._no_rows if name in learned}
        fresh = {r.class_id: rows_of(r) for r in changed if r.class_id in classes}
        rows = updated(old, classes, fresh)
        planes = self._fit_boundaries(learned, rows or self._no_rows, classes, changed)
        if not (rows or planes):
            return {}
        rows, margin = rows or self._no_rows, self.thresholds.margin
        bias = self.hard_examples.max_bias(rows["mean"], self.thresholds.accept)
        # The hard examples may have none of a tight known class, so its mean limits the bias too.
        distances = 1 - (rows["mean"] @ self.known_means.T).max(axis=1, initial=-1)
        lead = distances * (self.thresholds.accept + margin)  # Of a typical member of that class
        highest = np.minimum(margin / 2, C.lead_share * lead)
        return {**rows, **planes, _BIAS: np.clip(bias, -margin / 4, highest)}

    def _centroids(self, embeddings: Array, is_multi_view: bool) -> Array:
        """The (m, d) corrected means of a group of embeddings, and then of its sub-clusters."""
        groups, limits = [self.project(embeddings)], self.thresholds
        if is_multi_view:
            groups += sub_clusters(groups[0], limits.accept + C.centroid_margin * limits.margin)
        return np.stack([corrected_mean(group) for group in groups])

    def _fit_boundaries(
        self,
        learned: Arrays,
        rows: Arrays,
        classes: Mapping[int, Array],
        changed: Sequence[ClassRecord],
    ) -> Arrays:
        """The arrays of `Boundaries`, or none. Those of `learned` that still hold are kept."""
        old, changed_ids = self.boundaries(learned), {record.class_id for record in changed}
        ids, firsts = np.unique(rows["class_id"], return_index=True)
        means = {
            i: rows["mean"][r]
            for i, r in zip(ids.tolist(), firsts, strict=True)
            if rows[_PROTECTED][r]
        }
        in_use = {*means, *self.known_ids.tolist()}
        sides = boundaries.profile_side(self.known_ids[: len(self.known_means)]).tolist()
        means |= dict(zip(sides, self.known_means, strict=True))

        @cache
        def examples(side: int) -> Array:
            return self.project(
                classes[side] if side >= 0 else self.examples.embeddings(sides.index(side))
            )

        found = boundaries.refit(old, means, self.thresholds.link, examples, changed_ids)
        for plane, (owner, other) in zip(old.planes, old.sides.tolist(), strict=True):
            if other == UNKNOWN_ID and owner in in_use and owner not in changed_ids:
                found.append((plane, (owner, other)))
        for record in (record for record in changed if record.counter_examples):
            own = [examples(record.class_id)] if record.class_id in classes else []
            if (side := int(boundaries.profile_side(np.array(record.class_id)))) in means:
                own.append(examples(side))
            elif record.kind is Kind.KNOWN:  # A few examples say little of what a head knows.
                own = []
            planes = self._counter_planes(own, unit_embeddings(record.counter_examples))
            found += [(plane, (record.class_id, UNKNOWN_ID)) for plane in planes]
        if not found:
            return {}
        return dict(zip(boundaries.KEYS, map(np.array, zip(*found, strict=True)), strict=True))

    def _counter_planes(self, own: Sequence[Array], counter_examples: Array) -> Array:
        """The (p, d + 1) planes that keep counter-examples from a class with `own` examples.

        Without any, each plane cuts off what is close to one centroid of the counter-examples.
        """
        if own:
            return boundaries.fit(np.vstack(own), self.project(counter_examples)).plane[None]
        centroids = unit(self._centroids(counter_examples, is_multi_view=True))
        return np.c_[-centroids, np.full(len(centroids), self.override_cosine, np.float32)]

    def boundaries(self, learned: Arrays) -> Boundaries:
        return Boundaries.of(learned, self.known_means.shape[1])

    def separation(self, first: Array, second: Array) -> Separation:
        groups = self.project(first), self.project(second)
        cosine = corrected_mean(groups[0]) @ corrected_mean(groups[1])
        return Separation(boundaries.fit(*groups).accuracy, bool(cosine >= self.thresholds.merge))

    @property
    def match_cosine(self) -> float:
        return self.thresholds.match

    @property
    def override_cosine(self) -> float:
        """The cosine to an operator's examples from which they count for more than a head does."""
        return max(self.thresholds.known, self.thresholds.accept)

    @property
    def priority(self) -> float:
        """What is added to the cosine of an operator's class, to rank it among the learner's."""
        return C.priority * self.thresholds.margin

    def nearest(self, learned: Arrays, whitened: Array) -> Nearest:
        """The best class for each row of `whitened`, (n, d), of those that no boundary excludes."""
        if not learned or not len(learned["mean"]):
            return Nearest(*(np.full(len(whitened), v) for v in (UNKNOWN_ID, -np.inf, 0, False)))
        cosines = whitened @ learned["mean"].T
        cosines[self.boundaries(learned).excludes(whitened, learned["class_id"])] = -np.inf
        is_favoured = learned[_PROTECTED] & (cosines >= self.thresholds.match)
        rows = (cosines + self.priority * is_favoured).argmax(axis=1)
        # A cached model may have one bias for all its rows.
        own = np.broadcast_to(learned[_BIAS], len(learned["mean"]))[rows]
        bias = np.select(
            [learned[_PROTECTED][rows], learned[_MULTI_VIEW][rows]],
            [np.maximum(own, 0), -C.track_penalty * self.thresholds.margin],
            own,
        )
        class_id, is_protected = learned["class_id"][rows], learned[_PROTECTED][rows]
        return Nearest(class_id, cosines[np.arange(len(rows)), rows], bias, is_protected)

    def verdicts(
        self,
        learned: Arrays,
        whitened: Array,
        known: tuple[Array, Array, Array],
        new: Nearest,
        wins: Array,
    ) -> Verdicts:
        """Chooses between each embedding's best known class and its `nearest` one.

        Args:
            known: (n,) each: the best known class's position, its score, and whether that passes.
            wins: (n,) whether the nearest class beats it, unless a boundary between them decides.
        """
        position, score, is_known = known
        planes, known_id = self.boundaries(learned), self.known_ids[position]
        is_rejected = planes.rejects(whitened, known_id)
        score, is_known = score * ~is_rejected, is_known & ~is_rejected
        wins = wins | ~is_known | planes.separates(new.class_id, known_id)
        is_new = (new.cosine > self.thresholds.accept) & wins
        new_score, new_id = self.score(new.cosine, self.thresholds.accept), new.class_id.copy()
        for row in np.flatnonzero(is_new & (new_id < FIRST_DISCOVERED_ID)):  # Taught to a known one
            positions = np.flatnonzero(self.known_ids == new_id[row])
            is_new[row], new_id[row] = len(positions) > 0, positions.max(initial=0)
        return Verdicts.choose(position, score, is_known, new_id, new_score, is_new)

    def recognise(self, learned: Arrays, embeddings: Array) -> Array:
        whitened, planes = self.project(embeddings), self.boundaries(learned)
        new, (known_id, cosine) = self.nearest(learned, whitened), self._known(planes, whitened)
        wins = (new.cosine + new.bias > cosine) | planes.separates(new.class_id, known_id)
        wins &= (new.cosine > self.thresholds.accept) & (new.class_id >= FIRST_DISCOVERED_ID)
        return np.where(wins, new.class_id, UNKNOWN_ID)

    def is_confidently_known(self, whitened: Array) -> Array:
        limits, cosines = self.thresholds, (whitened @ self.known_means.T).max(axis=1, initial=-1)
        return self.score(cosines, limits.known) >= max(limits.evidence_score, limits.known_score)

    def is_known(self, planes: Boundaries, embeddings: Array, by: float) -> bool:
        """Whether the embeddings' mean is of a known class, with `by` temperatures to spare."""
        _, [cosine] = self._known(planes, unit(self.project(embeddings).sum(axis=0, keepdims=True)))
        return bool(cosine >= self.thresholds.known + by * self.thresholds.temperature)

    def _known(self, planes: Boundaries, whitened: Array) -> tuple[Array, Array]:
        """For each of n rows, the id of the nearest known mean, and the cosine to it.

        The cosine is −inf if that class's counter-examples exclude the row, or there are no means.
        """
        if not len(self.known_means):
            return np.full(len(whitened), UNKNOWN_ID), np.full(len(whitened), -np.inf)
        cosines = whitened @ self.known_means.T
        known_id = self.known_ids[cosines.argmax(axis=1)]
        return known_id, np.where(planes.rejects(whitened, known_id), -np.inf, cosines.max(axis=1))

    def score(self, cosines: Array, threshold: float) -> Array:
        """Scores from 0 to 1: a logistic function of the cosines, which is 0.5 at `threshold`."""
        return expit((cosines.astype(float) - threshold) / self.thresholds.temperature)
