"""How classes that the whitening has never seen lie in its space. That sets `adaptive`'s scales."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array, evenly, middle_of_best
from owl_ros.learning.known import linear
from owl_ros.learning.learners.adaptive import whitening
from owl_ros.learning.learners.adaptive.geometry import (
    bisect,
    coherence,
    corrected_mean,
    leave_one_out_cosines,
)
from owl_ros.learning.learners.adaptive.reclustering import MIN_SIGHTINGS, Thresholds
from owl_ros.learning.memory.records import MAX_EXEMPLARS

_LEAST_CLEAR = 0.03
_REJECTION = 0.5  # A rejected stranger earns less than a right answer: the B³ of its future class.
_FOLDS = 4
_PER_FOLD = 25  # Classes that are measured
_LINK = 0.6  # Of a typical class's coherence
_MERGE = 1.05  # Times the distance between a typical class's own halves
_CLOSEST_MERGE, _BLIND_MERGE = 0.8, 0.7  # For classes with no parts, and too small to halve


@dataclass(frozen=True, eq=False)
class PseudoUnknowns:
    classes: list[Array]  # Whitened
    rivals: Array  # Each point's best cosine to another class's mean

    @classmethod
    def held_out(
        cls, known: Sequence[Array], unknown: Sequence[Array], rng: np.random.Generator
    ) -> "PseudoUnknowns":
        """The validation unknowns, and each part of the known classes as the rest would see it."""
        parts = list(_folds(known, unknown, rng))
        return cls(
            [embeddings for classes, _ in parts for embeddings in classes],
            np.concatenate([rivals for _, rivals in parts]),
        )

    def cut(self, own: Array) -> float:
        """A cosine that at least 95% of `own` reach. It is lower where that lets few rivals in."""
        highest = linear.threshold(own)
        cuts = np.linspace(min(highest, float(np.median(self.rivals))), highest, 50)[:, None]
        scores = (own >= cuts).mean(axis=1) + _REJECTION * (self.rivals < cuts).mean(axis=1)
        return float(cuts[middle_of_best(scores), 0])

    def scales(self) -> Thresholds:
        own = np.concatenate([leave_one_out_cosines(embeddings) for embeddings in self.classes])
        measurable = np.concatenate([np.full(len(p), len(p) > 1) for p in self.classes])
        best = np.maximum(own, self.rivals)[measurable]
        classes = [embeddings for embeddings in self.classes if len(embeddings) > 1]
        reach = self.cut(best)
        distances = []
        for embeddings in classes:
            if (side := bisect(embeddings)).sum() >= MIN_SIGHTINGS / 2:
                distances.append(
                    1 - corrected_mean(embeddings[side]) @ corrected_mean(embeddings[~side])
                )
        merge = 1 - _MERGE * float(np.median(distances)) if distances else _BLIND_MERGE
        return Thresholds(
            reach=reach,
            clear=max(float(np.median(best)) - reach, _LEAST_CLEAR),
            link=_LINK * float(np.median([coherence(embeddings) for embeddings in classes])),
            merge=min(merge, _CLOSEST_MERGE),
        )


def _folds(
    known: Sequence[Array], unknown: Sequence[Array], rng: np.random.Generator
) -> Iterator[tuple[list[Array], Array]]:
    if unknown:
        yield _meet(known, unknown[: _FOLDS * _PER_FOLD])
    if len(known) > 2:
        order = sorted(rng.permutation(len(known)).tolist(), key=lambda i: len(known[i]) < 2)
        for hidden in (order[fold::_FOLDS] for fold in range(min(_FOLDS, len(known)))):
            rest = [known[i] for i in sorted(set(order) - set(hidden))]
            yield _meet(rest, [known[i] for i in hidden[:_PER_FOLD]])
    else:  # Neither of two can be spared. Their rivals are taken to be at right angles.
        classes, rivals = _meet(known, known)
        yield classes, np.zeros_like(rivals)


def _meet(known: Sequence[Array], new: Sequence[Array]) -> tuple[list[Array], Array]:
    space = whitening.fit(known)
    means = whitening.means(space, known)
    classes = [whitening.apply(space, p[evenly(len(p), MAX_EXEMPLARS)]) for p in new]
    return classes, np.concatenate([(embeddings @ means.T).max(axis=1) for embeddings in classes])
