"""Supervised upper bounds, which get the true class of each new picture after its batch."""

from collections.abc import Iterator, Sequence

import numpy as np

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.learning.known.examples import Examples, Labelled
from owl_ros.learning.learners import Learner
from owl_ros.learning.learners.adaptive import whitening
from owl_ros.learning.memory.records import MAX_EXEMPLARS, ClassRecord
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID

_GROWTH = 1.25  # A class is fitted again when it has grown by this factor.


def supervised(learner: Learner, batches: Sequence[Labelled]) -> Iterator[Array]:
    """Yields each batch's class ids, and then trains the learner on its new classes' labels.

    These are the "with label" rows of TOWL's Table IV.
    """
    ids: dict[str, int] = {}
    exemplars: dict[int, Array] = {}
    fitted: dict[int, Array] = {}
    learned: Arrays = {}
    for batch in batches:
        embeddings = unit(batch.x)
        yield learner.classify(learned, embeddings, None, 0.0).class_id
        for name in np.unique(batch.y[~batch.of(learner.examples.names)]):
            class_id = ids.setdefault(name, FIRST_DISCOVERED_ID + len(ids))
            rows = [*exemplars.get(class_id, ()), *embeddings[batch.y == name]]
            exemplars[class_id] = np.array(rows[:MAX_EXEMPLARS])
        grown = {i: x for i, x in exemplars.items() if len(x) >= _GROWTH * len(fitted.get(i, ()))}
        if grown:
            fitted |= grown
            learned = learner.learn(learned, fitted, [ClassRecord(i, "") for i in grown])


def whitened_means(examples: Examples, batches: Sequence[Labelled]) -> Array:
    """Classifies a stream by the nearest class mean, and returns the class ids, (n,).

    Cosines are taken after whitening by the training rows. After each batch, the new classes' means
    are updated from the true labels. It never predicts unknown.
    """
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
