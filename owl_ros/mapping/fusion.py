"""Makes a map entry of a region, and averages later views into it."""

import math
from dataclasses import replace

import numpy as np

from owl_ros.arrays import Array
from owl_ros.learning.memory.objects import MappedObject
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.mapping.constants import C
from owl_ros.mapping.observations import Observations


def new_entry(object_id: int, seen: Observations, row: int, offset: Array) -> MappedObject:
    """The entry for a region that `is_view`. `offset` is added to its points."""
    zeros, embedding = np.zeros(3), np.zeros_like(seen.embeddings[row])
    stamps = seen.stamp, seen.stamp, seen.stamp
    blank = MappedObject(object_id, seen.map_key, zeros, zeros, zeros, zeros, embedding, *stamps)
    return fuse(blank, seen, row, offset)


def fuse(entry: MappedObject, seen: Observations, row: int, offset: Array) -> MappedObject:
    """The entry after one more sighting. Unless that `is_view`, it is only counted.

    The means are over about `C.max_views` views at most, so that they follow a nudged object.
    """
    fields: dict = {"sightings": entry.sightings + 1, "last_seen": seen.stamp}
    fields |= _vote(entry, int(seen.known_ids[row]))
    if not seen.is_view[row]:
        return replace(entry, **fields)
    weight = 1 / min(entry.views + 1, C.max_views)
    centre, extent = (values[row] for values in seen.boxes)
    view = {
        "centre": centre + offset,
        "extent": extent,
        "embedding": seen.unit_embeddings[row],
        "confidence": float(seen.objectness[row]),
    }
    for name, value in view.items():
        fields[name] = getattr(entry, name) + weight * (value - getattr(entry, name))
    if entry.views and not seen.is_whole[row]:  # It may only grow: half way to this view's sides.
        low, high = (entry.centre + side * entry.extent / 2 for side in (-1, 1))
        low = low + np.minimum(centre + offset - extent / 2 - low, 0) / 2
        high = high + np.maximum(centre + offset + extent / 2 - high, 0) / 2
        fields |= {"centre": (low + high) / 2, "extent": high - low}
    if not entry.views or math.hypot(*extent.tolist()) >= entry.diagonal:
        points = seen.map_points[row]  # The upper half stands out most from what it stands on.
        upper = points[np.argsort(-points[:, 2])[: 2 * C.surface_points : 2]]
        fields["surface"] = (
            upper + offset - fields["centre"] if not seen.is_whole[row] else upper - centre
        )
    # A large, sharp view gives a long JPEG, and a box that fits the object well a high objectness.
    quality = (len(seen.thumbnails[row]) or 1) * float(seen.objectness[row]) ** C.picture_power
    if not entry.views or quality > entry.picture_quality:
        fields |= {"picture": seen.thumbnails[row], "picture_quality": quality}
        fields["seen_from"] = seen.origin + offset
    return replace(entry, views=entry.views + 1, **fields)


def absorb(old: MappedObject, new: MappedObject) -> MappedObject:
    """One entry with the identity and history of `old`, at the place of `new`."""
    old_share = min(old.views, C.max_views) / (min(old.views, C.max_views) + new.views)
    best = max(old, new, key=lambda entry: entry.picture_quality)
    return replace(
        new,
        object_id=old.object_id,
        first_seen=old.first_seen,
        sightings=old.sightings + new.sightings,
        embedding=old_share * old.embedding + (1 - old_share) * new.embedding,
        known_id=old.known_id,
        known_votes=old.known_votes,
        discovered_id=new.discovered_id if old.discovered_id == UNKNOWN_ID else old.discovered_id,
        picture=best.picture,
        picture_quality=best.picture_quality,
        picture_embedding=best.picture_embedding,
        suggested_name=best.suggested_name,
        word_cosine=best.word_cosine,
        described_quality=best.described_quality,
    )


def _vote(entry: MappedObject, known_id: int) -> dict:
    """The changed fields after one verdict, in a majority vote after Boyer and Moore's."""
    if known_id != UNKNOWN_ID and (entry.known_votes <= 0 or known_id == entry.known_id):
        return {"known_id": known_id, "known_votes": min(entry.known_votes + 1, C.max_views)}
    return {"known_votes": max(entry.known_votes - 1, -C.max_views)}
