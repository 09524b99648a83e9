"""Makes what the learner has added to an operator's classes yield to what a person says later."""

from collections.abc import Callable, Mapping
from itertools import compress

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.records import ClassRecord, Role, Sighting, unit_embeddings


def new_examples(memory: Memory, before: Mapping[int, ClassRecord]) -> list[tuple[int, Sighting]]:
    """Each example that a person has given since `before`, with its class id."""
    found = []
    for class_id, record in memory.classes.items():
        if record is not (old := before.get(class_id)):
            had = set(old.examples if old else ())
            found += [(class_id, e) for e in record.examples if e.role and e not in had]
    return found


def drop(
    memory: Memory,
    given: list[tuple[int, Sighting]],
    project: Callable[[Array], Array],
    min_cosine: float,
) -> None:
    """Drops the learned exemplars of protected classes that the `given` examples contradict.

    Those are nearer to what was taught to another class, or rejected from their own, than to the
    exemplars that identify their class: its oldest, and any that were taught.

    Args:
        project: The learner's.
        min_cosine: An example that is less similar to an exemplar does not contradict it.
    """
    for record in (record for record in memory.discovered() if given and record.protected):
        against = [e for i, e in given if (i == record.class_id) == (e.role is Role.REJECTED)]
        is_core = np.array([bool(e.role) or not row for row, e in enumerate(record.exemplars)])
        if not against or is_core.all():
            continue
        own = project(unit_embeddings(record.exemplars))
        nearest = (own @ project(unit_embeddings(against)).T).max(axis=1)
        limit = (own @ own[is_core].T).max(axis=1, initial=min_cosine)
        if not (kept := is_core | (nearest <= limit)).all():
            memory.set_exemplars(record.class_id, list(compress(record.exemplars, kept)))
