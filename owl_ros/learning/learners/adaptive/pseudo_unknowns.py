"""Calibrates `adaptive`'s thresholds on classes that play the part of unknown ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from owl_ros.arrays import Array, evenly, middle_of_best
from owl_ros.learning.known import linear
from owl_ros.learning.learners.adaptive import geometry, whitening
from owl_ros.learning.learners.adaptive.constants import C
from owl_ros.learning.memory.records import MAX_EXEMPLARS


@dataclass(frozen=True, eq=False)
class PseudoUnknowns:
    """Labelled classes, each whitened by a whitening that was fitted without it.

    They show how tight a future new class will be, and how close it will come to the known ones.

    Attributes:
        classes: The whitened, unit-length embeddings of each class, (members, d).
        known_cosines: (all members,) each one's highest cosine to a known class's mean.
    """

    classes: list[Array]
    known_cosines: Array

    @classmethod
    def held_out(
        cls, known: Sequence[Array], unknown: Sequence[Array], rng: np.random.Generator
    ) -> "PseudoUnknowns":
        """Uses the validation set's unknown classes, and each fold of the known classes in turn."""
        classes, cosines = zip(*_folds(known, unknown, rng), strict=True)
        return cls([members for fold in classes for members in fold], np.concatenate(cosines))

    def threshold(self, members: Array) -> float:
        """A cosine that at least 95% of `members`, the cosines of true class members, reach.

        It is lower than that where this lets few pseudo-unknowns pass for a known class.
        """
        highest = linear.threshold(members)
        lowest = min(highest, float(np.median(self.known_cosines)))
        candidates = np.linspace(lowest, highest, 50)[:, None]
        rejected = (self.known_cosines < candidates).mean(axis=1)
        scores = (members >= candidates).mean(axis=1) + C.rejection_weight * rejected
        return float(candidates[middle_of_best(scores), 0])

    def discovery_thresholds(self) -> dict[str, float]:
        """`Thresholds.accept`, `margin`, `link` and `merge`, by their keys in a profile."""
        own = np.concatenate([geometry.leave_one_out_cosines(members) for members in self.classes])
        measurable = np.concatenate([np.full(len(m), len(m) > 1) for m in self.classes])
        best = np.maximum(own, self.known_cosines)[measurable]
        classes = [members for members in self.classes if len(members) > 1]
        accept = self.threshold(best)

        distances = []
        for members in classes:
            if (half := geometry.bisect(members)).sum() >= 2:
                distances.append(
                    1
                    - geometry.corrected_mean(members[half])
                    @ geometry.corrected_mean(members[~half])
                )
        merge = 1 - C.merge_distance * float(np.median(distances)) if distances else C.default_merge
        return {
            "reach": accept,
            "clear": max(float(np.median(best)) - accept, C.min_margin),
            "link": C.link_share
            * float(np.median([geometry.coherence(members) for members in classes])),
            "merge": min(merge, C.max_merge),
        }


def _folds(
    known: Sequence[Array], unknown: Sequence[Array], rng: np.random.Generator
) -> Iterator[tuple[list[Array], Array]]:
    """The two fields of `PseudoUnknowns`, for one group of held-out classes at a time."""
    if unknown:
        yield _measure(known, unknown[: C.folds * C.classes_per_fold])
    if len(known) > 2:
        order = sorted(rng.permutation(len(known)).tolist(), key=lambda i: len(known[i]) < 2)
        for hidden in (order[fold :: C.folds] for fold in range(min(C.folds, len(known)))):
            rest = [known[i] for i in sorted(set(order) - set(hidden))]
            yield _measure(rest, [known[i] for i in hidden[: C.classes_per_fold]])
    else:  # Neither of two classes can be held out. New ones are assumed to be orthogonal to both.
        classes, cosines = _measure(known, known)
        yield classes, np.zeros_like(cosines)


def _measure(known: Sequence[Array], new: Sequence[Array]) -> tuple[list[Array], Array]:
    space = whitening.fit(known)
    means = whitening.means(space, known)
    classes = [whitening.apply(space, m[evenly(len(m), MAX_EXEMPLARS)]) for m in new]
    return classes, np.concatenate([(members @ means.T).max(axis=1) for members in classes])
