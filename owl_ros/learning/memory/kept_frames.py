"""Which whole frames are worth keeping, so that a detector can later be trained on them."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from owl_ros.arrays import Array, unit
from owl_ros.learning.memory.records import KeptFrame, Memory

Recognise = Callable[[Array], Array]  # The discovered class of each unit-length point, or −1

_SAME_VIEW = 0.95  # By cosine
_NAMED_SHARE = 10  # How many times more frames a named class may have than any other


def offer(memory: Memory, frame: KeptFrame, most: int, recognise: Recognise) -> None:
    """Keeps a frame that shows some object in a new way."""
    if memory.frames:
        closest = (unit(frame.embeddings) @ _embeddings(memory).T).max(axis=1)
        if closest.min() >= _SAME_VIEW:
            return
    memory.frames.append(frame)
    trim(memory, most, recognise)


def trim(memory: Memory, most: int, recognise: Recognise) -> None:
    """The classes with the most frames give up their oldest. What has no class counts as one."""
    if len(memory.frames) <= most:
        return
    shown = [set(ids.tolist()) for ids in classes_shown(memory, recognise)]
    named = {record.class_id for record in memory.discovered() if record.named}
    counts = Counter(class_id for ids in shown for class_id in ids)
    while len(memory.frames) > most:
        plenty = {i: count / (_NAMED_SHARE if i in named else 1) for i, count in counts.items()}
        spare = int(np.argmax([min(plenty[i] for i in ids) for ids in shown]))
        counts.subtract(shown.pop(spare))
        del memory.frames[spare]


def classes_shown(memory: Memory, recognise: Recognise) -> list[Array]:
    """For each kept frame, the class that each of its boxes has today."""
    if not memory.frames:
        return []
    ends = np.cumsum([len(frame.boxes) for frame in memory.frames])
    return np.split(recognise(_embeddings(memory)), ends[:-1])


def _embeddings(memory: Memory) -> Array:
    return unit(np.vstack([frame.embeddings for frame in memory.frames]))
