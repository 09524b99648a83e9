"""Chooses the whole frames that `keep_frames` stores, to train a detector on later."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.records import KeptFrame

# Gives the discovered class of each of (n, d) unit-length embeddings, or −1.
Recognise = Callable[[Array], Array]

_SAME_VIEW_COSINE = 0.95  # From this cosine, two embeddings are the same view of an object.
_NAMED_QUOTA = 10  # How many times more frames a named class may have than any other


def add_if_new(memory: Memory, frame: KeptFrame, limit: int, recognise: Recognise) -> None:
    """Stores the frame if one of its boxes is a new view, and then trims to `limit` frames."""
    if memory.frames:
        closest = (unit(frame.embeddings) @ _embeddings(memory).T).max(axis=1)
        if closest.min() >= _SAME_VIEW_COSINE:
            return
    memory.frames.append(frame)
    trim(memory, limit, recognise)


def trim(memory: Memory, limit: int, recognise: Recognise) -> None:
    """Drops frames until `limit` are left: each time the oldest of the class with the most frames.

    A frame counts by the rarest class that it shows. Boxes of no class count as one class.
    """
    if len(memory.frames) <= limit:
        return
    shown = [set(ids.tolist()) for ids in classes_shown(memory, recognise)]
    named = {record.class_id for record in memory.discovered() if record.named}
    counts = Counter(class_id for ids in shown for class_id in ids)
    while len(memory.frames) > limit:
        weighted = {i: count / (_NAMED_QUOTA if i in named else 1) for i, count in counts.items()}
        index = int(np.argmax([min(weighted[i] for i in ids) for ids in shown]))
        counts.subtract(shown.pop(index))
        del memory.frames[index]


def classes_shown(memory: Memory, recognise: Recognise) -> list[Array]:
    """For each kept frame, each box's discovered class under the current model, or −1."""
    if not memory.frames:
        return []
    ends = np.cumsum([len(frame.boxes) for frame in memory.frames])
    return np.split(recognise(_embeddings(memory)), ends[:-1])


def _embeddings(memory: Memory) -> Array:
    return unit(np.vstack([frame.embeddings for frame in memory.frames]))
