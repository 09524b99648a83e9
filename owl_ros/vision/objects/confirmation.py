"""Which tracked boxes are reported: a confident one at once, a weak one when its track agrees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from owl_ros.arrays import Array
from owl_ros.vision.image.boxes import area, nested, suppress
from owl_ros.vision.objects.detectors.base import MAX_OBJECTS, Detections
from owl_ros.vision.objects.tracking import Track
from owl_ros.vision.regions import Queries


@dataclass(frozen=True)
class Constants:
    """Chosen on the tuning patrols, the two walks and COCO's train pictures."""

    memory: float = 0.75  # The weight of a key frame in a track's mean, against the next one
    doubt: float = -0.8  # Added to the log-odds of a box that the key frame before did not show
    support: float = 0.2  # And to those of a long track. Each key frame goes half of the way there.
    photo: float = 0.15  # The objectness that is enough where no later frame may confirm a box
    hold: float = 0.5  # Of `min_score`: a track keeps its known class down to this mean score
    smallest: float = 0.035  # Of the frame's side. The detector's patches have 0.042.
    edge: float = 0.02  # Of the frame's side: a box that is nearer to an edge touches it
    within: float = 0.6  # The share of a box that lies in another, from which they are nested
    similar: float = 0.7  # The cosine of their detector embeddings, above which they may be one
    size_ratio: float = 4.0  # Of two nested boxes' areas, below which they are of one object


CONSTANTS = Constants()


def confirm(
    found: Detections, tracks: Sequence[Track], is_cut: bool, queries: Queries, min_score: float
) -> tuple[Detections, Array]:
    """The detections with their tracks' objectness, and the rows to report, best first.

    A track's objectness is the running mean of its boxes' probabilities, with lower odds while it
    is new and higher ones once it has lasted. `is_cut` says that the scene is new.
    """
    c = CONSTANTS
    for track, probability in zip(tracks, found.objectness.tolist(), strict=True):
        first = 0.0 if is_cut else c.doubt
        track.log_odds = (track.log_odds + c.support) / 2 if track.weight else first
        track.weight = c.memory * track.weight + 1
        track.objectness += (probability - track.objectness) / track.weight
    objectness = np.array([expit(logit(track.objectness) + track.log_odds) for track in tracks])

    seems_new = found.objectness > found.known_scores.max(axis=1)  # It is no faint known object.
    least = np.where(is_cut & seems_new, min(min_score, c.photo), min_score)
    scores = [
        _held(*pair, queries, min_score) for pair in zip(tracks, found.known_scores, strict=True)
    ]
    found = replace(found, known_scores=np.reshape(scores, found.known_scores.shape))
    may_be_known = found.known_scores.max(axis=1) >= min_score
    is_shown = (objectness >= least) & (may_be_known | _may_be_whole_objects(found.boxes))
    rows = np.flatnonzero(found.certain | is_shown)
    rows = rows[np.argsort(-(objectness + may_be_known)[rows], kind="stable")]
    # A part of an object, or a looser box around it. Known objects do stand before each other.
    areas = area(found.boxes[rows])
    duplicates = nested(found.boxes[rows], c.within) & ~may_be_known[rows, None]
    duplicates &= np.maximum.outer(areas, areas) < c.size_ratio * np.minimum.outer(areas, areas)
    duplicates &= found.embeddings[rows] @ found.embeddings[rows].T > c.similar
    return replace(found, objectness=objectness), rows[suppress(duplicates)][:MAX_OBJECTS]


def _may_be_whole_objects(boxes: Array) -> Array:
    """False for a speck, and for a box that three edges of the frame cut off, like a wall."""
    gaps = np.hstack([boxes[:, :2], 1 - boxes[:, :2] - boxes[:, 2:]])
    return (area(boxes) >= CONSTANTS.smallest**2) & ((gaps < CONSTANTS.edge).sum(axis=1) < 3)


def _held(track: Track, scores: Array, queries: Queries, min_score: float) -> Array:
    """A box's known scores. A class that its track has established survives some poorer views."""
    if queries not in track.known_scores:
        track.known_scores = {queries: (scores.copy(), np.zeros_like(scores))}
    mean, held = track.known_scores[queries]
    mean += (scores - mean) / track.weight
    if track.weight > 2 and mean.max() >= min_score:
        held[:] = mean * (mean == mean.max())
    held *= mean >= CONSTANTS.hold * min_score
    return np.maximum(scores, held)
