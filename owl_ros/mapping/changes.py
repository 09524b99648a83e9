"""Decides what a new or a missing entry means: an object has appeared, moved or gone."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning.memory.objects import MappedObject, ObjectChange, ObjectEvent
from owl_ros.mapping.constants import C
from owl_ros.mapping.entries import Entries
from owl_ros.mapping.fusion import absorb


def confirm(entries: Entries, candidate: MappedObject) -> ObjectEvent:
    """Makes an object of a candidate. It takes the id of a lookalike that has left its place."""

    def has_left(other: MappedObject) -> bool:
        """One empty view is enough if a track has led from there to the candidate."""
        empty_views = entries.beliefs[other.object_id].empty_views
        is_followed = other.object_id == entries.beliefs[candidate.object_id].predecessor
        return (
            other.is_gone or empty_views >= C.empty_views / 2 or (is_followed and empty_views > 0)
        )

    left = list(filter(has_left, entries.lookalikes(candidate)))
    if back := [other for other in left if other.is_gone and coincide(other, candidate)]:
        return _replace(entries, ObjectChange.APPEARED, back[0], candidate)
    if left:
        return _replace(entries, ObjectChange.MOVED, left[0], candidate)
    entries.memory.last_object_id += 1
    entry = replace(candidate, object_id=entries.memory.last_object_id)
    entries.beliefs[entry.object_id] = entries.beliefs[candidate.object_id]
    entries.remove(candidate.object_id)
    return _commit(entries, ObjectChange.APPEARED, entry, entry.centre)


def lose(entries: Entries, old: MappedObject, in_view: Iterable[MappedObject]) -> ObjectEvent:
    """Ends an object whose place is empty, or taken by one of the objects `in_view`.

    It has moved if a lookalike has arrived elsewhere since it was last seen. A twin that was there
    all along is no arrival.
    """
    for other in (other for other in in_view if is_same(entries, old, other)):
        if old.object_id < other.object_id:  # The older id stays.
            return _replace(entries, ObjectChange.MERGED, old, other)
        entries.remove(old.object_id)
        return _commit(entries, ObjectChange.MERGED, other, other.centre, old.object_id)
    for other in entries.lookalikes(old):
        is_later = not other.is_gone and other.placed_at > old.last_seen
        if is_later and entries.beliefs[other.object_id].is_arrival:
            return _replace(entries, ObjectChange.MOVED, old, other)
    belief = entries.beliefs[old.object_id]
    belief.empty_views, belief.is_arrival = 0, False
    return _commit(entries, ObjectChange.GONE, replace(old, is_gone=True), old.centre)


def reconsider(entries: Entries, arrival: MappedObject) -> ObjectEvent | None:
    """Finds an arrival among the gone objects, now that more of its views are known."""
    for other in entries.lookalikes(arrival):
        if other.is_gone and other.last_seen < arrival.placed_at:
            return _replace(entries, ObjectChange.MOVED, other, arrival)
    return None


def coincide(one: MappedObject, other: MappedObject, max_ratio: float = C.max_size_ratio) -> bool:
    """Whether the smaller of two entries has its centre in the other, and is not much smaller."""
    small, large = (one, other) if one.diagonal <= other.diagonal else (other, one)
    if large.diagonal > max_ratio * small.diagonal:
        return False
    if math.dist(one.centre.tolist(), other.centre.tolist()) > large.diagonal / 2 + 2 * C.noise:
        return False  # Most pairs end here, which is quicker than the exact test.
    return bool((np.abs(one.centre - other.centre) < large.extent / 2 + C.noise).all())


def has_replaced(entries: Entries, new: MappedObject, old: MappedObject) -> bool:
    """Whether `new` has come to the place of `old` since that was last seen, or is the same."""
    return (new.placed_at > old.last_seen and coincide(new, old)) or is_same(entries, new, old)


def is_same(entries: Entries, one: MappedObject, other: MappedObject) -> bool:
    """Whether two entries seem to be of one object at one place, or of an object and its part."""
    if not coincide(one, other, C.max_part_ratio):
        return False
    looks = (entries.table[entry.object_id]["embedding"] for entry in (one, other))
    return bool(np.dot(*looks) > C.same_object)


def _replace(
    entries: Entries, change: ObjectChange, old: MappedObject, new: MappedObject
) -> ObjectEvent:
    """Removes the entry `new`, and puts the object `old` in its place."""
    entries.beliefs[old.object_id] = replace(entries.beliefs[new.object_id], is_arrival=False)
    entries.remove(new.object_id)
    return _commit(entries, change, absorb(old, new), old.centre, max(new.object_id, 0))


def _commit(
    entries: Entries, change: ObjectChange, entry: MappedObject, before: Array, replaced_id: int = 0
) -> ObjectEvent:
    entries.put([entry])
    entries.memory.object_sequence += 1
    return ObjectEvent(entries.memory.object_sequence, change, entry, before, replaced_id)
