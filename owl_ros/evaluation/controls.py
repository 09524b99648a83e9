"""Upper bounds: after each batch, these are told the true class of every new thing in it."""

from collections.abc import Iterator, Sequence

import numpy as np

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.learning.known.examples import Examples, Labelled
from owl_ros.learning.learners import Learner
from owl_ros.learning.learners.adaptive import whitening
from owl_ros.learning.memory.records import MAX_EXEMPLARS, ClassRecord
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID

_GROWTH = 1.25  # A class is fitted again when it has grown by this factor.


def told_the_labels(learner: Learner, batches: Sequence[Labelled]) -> Iterator[Array]:
    """The "with label" rows of TOWL's Table IV."""
    ids: dict[str, int] = {}
    held: dict[int, Array] = {}
    fitted: dict[int, Array] = {}
    learned: Arrays = {}
    for batch in batches:
        embeddings = unit(batch.x)
        yield learner.classify(learned, embeddings, None, 0.0).class_id
        for name in np.unique(batch.y[~batch.of(learner.examples.names)]):
            class_id = ids.setdefault(name, FIRST_DISCOVERED_ID + len(ids))
            new = embeddings[batch.y == name]
            held[class_id] = np.concatenate([held.get(class_id, new[:0]), new])[:MAX_EXEMPLARS]
        if grown := {i: p for i, p in held.items() if len(p) >= _GROWTH * len(fitted.get(i, ()))}:
            fitted |= grown
            learned = learner.learn(learned, fitted, [ClassRecord(i, "") for i in grown])


def whitened_means(examples: Examples, batches: Sequence[Labelled]) -> Array:
    """The nearest mean by cosine, whitened by the training rows. It never says unknown."""
    known = [unit(examples.train.x[examples.train.y == name]) for name in examples.names]
    space = whitening.fit(known)
    means = whitening.means(space, known)
    sums: dict[str, Array] = {}
    nearest = []
    for batch in batches:
        embeddings = whitening.apply(space, unit(batch.x))
        nearest.append((embeddings @ unit(np.vstack([means, *sums.values()])).T).argmax(axis=1))
        for name in np.unique(batch.y[~batch.of(examples.names)]):
            sums[name] = sums.get(name, 0) + embeddings[batch.y == name].sum(axis=0)
    ids = np.concatenate(nearest)
    return np.where(ids < len(means), ids, ids - len(means) + FIRST_DISCOVERED_ID)
