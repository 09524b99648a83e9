"""Decides which tracked boxes are reported: a confident one at once, a weak one if it lasts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from owl_ros.arrays import Array, expit
from owl_ros.vision.image.boxes import area, nested, suppress
from owl_ros.vision.objects.detectors.base import MAX_OBJECTS, Detections
from owl_ros.vision.objects.tracking import Track
from owl_ros.vision.regions import Queries


@dataclass(frozen=True)
class Constants:
    """The values were chosen on the recordings in docs/benchmarks/rooms.md, and on COCO train.

    A track's scores:
        decay: The weight of a key frame in a track's running means, relative to the next one.
        new_log_odds: Added to the log-odds of a new track's objectness, except after a cut.
        lasting_log_odds: Added to those of a long track. Each key frame goes half of the way from
            `new_log_odds` to this.
        photo_objectness: The objectness that is enough for an unknown box after a cut. The frame
            may be a photo, which no later frame will confirm.
        hold_weight: The total weight of key frames above which a track can establish a known class.
            A new track reaches it at its third key frame.
        hold_fraction: Times `min_score`: a track keeps that class down to this mean score.
    Whole objects, in fractions of the frame's side:
        min_side: The side of the smallest square that is an unknown object. The detector's patches
            have 0.042.
        edge: The distance within which a box touches the frame's edge.
    Duplicates, which must meet all three:
        nested_fraction: More than this fraction of one box lies in the other.
        duplicate_cosine: The cosine of their detector embeddings is above this.
        area_ratio: The ratio of their areas is below this.
    """

    decay: float = 0.75
    new_log_odds: float = -0.8
    lasting_log_odds: float = 0.2
    photo_objectness: float = 0.15
    hold_weight: float = 2
    hold_fraction: float = 0.5

    min_side: float = 0.035
    edge: float = 0.02

    nested_fraction: float = 0.6
    duplicate_cosine: float = 0.7
    area_ratio: float = 4.0


C = Constants()


def confirm(
    found: Detections, tracks: Sequence[Track], is_cut: bool, queries: Queries, min_score: float
) -> tuple[Detections, Array]:
    """Updates the tracks' scores with a key frame's detections, and selects those to report.

    A track's objectness is the running mean of its boxes' probabilities, with lower odds while it
    is new and higher ones once it has lasted.

    Args:
        found: n detections with calibrated scores. Those that are `certain` have passed a raw
            threshold that the user set, and skip the tests of objectness and shape.
        tracks: The track of each.
        is_cut: Whether this frame is the first of its scene.
        queries: What was searched for. A change restarts the tracks' mean known scores.
        min_score: The probability that a box needs.

    Returns:
        All n detections with their tracks' objectness and held known scores, and the indices of
            those to report: known ones first, then by objectness.
    """
    for track, probability in zip(tracks, found.objectness.tolist(), strict=True):
        initial = 0.0 if is_cut else C.new_log_odds
        track.odds_shift = (track.odds_shift + C.lasting_log_odds) / 2 if track.weight else initial
        track.weight = C.decay * track.weight + 1
        track.objectness += (probability - track.objectness) / track.weight
    objectness = np.array(
        [expit(scipy.special.logit(track.objectness) + track.odds_shift) for track in tracks]
    )

    seems_unknown = found.objectness > found.known_scores.max(axis=1)  # Not a weak known object
    thresholds = np.where(is_cut & seems_unknown, min(min_score, C.photo_objectness), min_score)
    pairs = zip(tracks, found.known_scores, strict=True)
    scores = [_hold_known_class(*pair, queries, min_score) for pair in pairs]
    found = replace(found, known_scores=np.reshape(scores, found.known_scores.shape))
    may_be_known = found.known_scores.max(axis=1) >= min_score
    is_confirmed = (objectness >= thresholds) & (may_be_known | _may_be_whole_objects(found.boxes))
    rows = np.flatnonzero(found.certain | is_confirmed)
    rows = rows[np.argsort(-(objectness + may_be_known)[rows], kind="stable")]
    # A duplicate is a part of an object, or a looser box around it. A known box is never one,
    # since known objects do occlude each other.
    areas = area(found.boxes[rows])
    duplicates = nested(found.boxes[rows], C.nested_fraction) & ~may_be_known[rows, None]
    duplicates &= np.maximum.outer(areas, areas) < C.area_ratio * np.minimum.outer(areas, areas)
    duplicates &= found.embeddings[rows] @ found.embeddings[rows].T > C.duplicate_cosine
    return replace(found, objectness=objectness), rows[suppress(duplicates)][:MAX_OBJECTS]


def _may_be_whole_objects(boxes: Array) -> Array:
    """False for a tiny box, and for one that touches three edges of the frame, as a wall does."""
    gaps = np.hstack([boxes[:, :2], 1 - boxes[:, :2] - boxes[:, 2:]])
    return (area(boxes) >= C.min_side**2) & ((gaps < C.edge).sum(axis=1) < 3)


def _hold_known_class(track: Track, scores: Array, queries: Queries, min_score: float) -> Array:
    """Updates a track's mean known scores, and returns its box's (classes,) scores.

    A class that the track has established keeps its score through some poorer views.
    """
    if queries not in track.known_scores:
        track.known_scores = {queries: (scores.copy(), np.zeros_like(scores))}
    mean, held = track.known_scores[queries]
    mean += (scores - mean) / track.weight
    if track.weight > C.hold_weight and mean.max() >= min_score:
        held[:] = mean * (mean == mean.max())
    held *= mean >= C.hold_fraction * min_score
    return np.maximum(scores, held)
