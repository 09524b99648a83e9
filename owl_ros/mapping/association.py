"""Matches a key frame's regions with mapped objects, and corrects the camera's pose by them.

A localiser is off by centimetres, which is as much as objects are apart. But its error is the same
for all regions of a frame. So one offset is estimated for the frame, together with the matches.
"""

from typing import NamedTuple

import numpy as np
import scipy  # It loads each of its packages at the first use.

from owl_ros.arrays import Array
from owl_ros.mapping.constants import C
from owl_ros.mapping.observations import Observations


class Association(NamedTuple):
    """The result for n regions and m landmarks.

    Attributes:
        rows, columns: The matched regions, and the landmark of each.
        odds: (n, m) the log-odds that a region shows a landmark.
        offset: (3,) metres, which are added to the frame's points to fit them to the map.
        error: (3,) the same as the matches alone would have it, with no trust in the localiser.
        is_jump: Whether the offset is too large to be noise.
        suspects: By id, the landmarks that a jump would explain best, each with its own offset. One
            alone may as well have been moved.
    """

    rows: Array
    columns: Array
    odds: Array
    offset: Array
    error: Array
    is_jump: bool
    suspects: dict[int, Array]


def associate(seen: Observations, looks: Array, landmarks: Array, pose_noise: float) -> Association:
    """Finds the likeliest offset, and the best one-to-one matches under it.

    Args:
        looks: (n, d) the regions' embeddings in the learner's space.
        landmarks: (m,) rows of `landmark_type`.
        pose_noise: The standard deviation of the camera's position along each axis, in metres.
    """
    cosines, none = looks @ landmarks["embedding"].T, np.zeros(3)
    likeness = C.cosine_odds * (cosines - C.neutral_cosine)
    differs = (seen.is_whole & seen.is_clear)[:, None] & (cosines < C.min_cosine)
    pairs = _Pairs(seen, landmarks, np.where(differs, -np.inf, likeness))
    if not len(pairs.rows):
        return Association(
            pairs.rows, pairs.columns, pairs.odds(none[None])[0], none, none, False, {}
        )

    # Each of the most alike pairs proposes the offset that would make it coincide.
    distances = np.linalg.norm(pairs.gaps, axis=1)
    is_far = distances > max(C.min_jump, C.jump_sigmas * pose_noise)
    merits = pairs.best_odds * seen.is_whole[pairs.rows]
    near = np.argsort(distances / pose_noise - merits, kind="stable")[: C.hypotheses]
    offsets = np.vstack([none, pairs.gaps[near]])
    odds = pairs.odds(offsets)
    best_odds = odds[(_gain(odds) - (offsets**2).sum(axis=1) / (2 * pose_noise**2)).argmax()]

    far = np.argsort(-merits, kind="stable")
    lead, jump_odds = _best_jump(pairs, far[is_far[far]][: C.hypotheses], landmarks, best_odds)
    suspects = {}
    if lead > C.suspect_odds:
        used = pairs.matched(jump_odds)
        ids = landmarks["object_id"][pairs.columns[used]].tolist()
        suspects = dict(zip(ids, pairs.gaps[used], strict=True))
    if is_jump := lead > C.jump_odds:
        best_odds = jump_odds

    used = pairs.matched(best_odds)
    precisions = 1 / (pairs.variances[used, None] + pairs.slack[used] ** 2)
    total, precision = (precisions * pairs.gaps[used]).sum(axis=0), precisions.sum(axis=0)
    error = total / np.maximum(precision, 1e-9)
    offset = error if is_jump else total / (precision + pose_noise**-2)
    [odds] = pairs.odds(offset[None])
    return Association(*_assign(odds), odds, offset, error, is_jump, suspects)


def match_by_place(seen: Observations, landmarks: Array, offset: Array) -> tuple[Array, Array]:
    """The rows and the landmarks of the best matches, for regions without embeddings."""
    likeness = np.full((len(seen.track_ids), len(landmarks)), C.unseen_odds)
    return _assign(_Pairs(seen, landmarks, likeness).odds(offset[None])[0])


class _Pairs:
    """The p pairs of a region and a landmark that some offset could match.

    Args:
        likeness: (n, m) what the looks add to the log-odds of each match.

    Attributes:
        rows, columns: (p,) each pair's region and landmark.
        best_odds: (p,) the log-odds of a match if the two are at the same place.
        gaps: (p, 3) from the region's centre to the landmark's, in metres.
        slack: (p, 3) how much of a gap is free, since a partial view lies anywhere in its object.
        variances: (p,) of the rest of a gap along each axis, in square metres.
    """

    def __init__(self, seen: Observations, landmarks: Array, likeness: Array) -> None:
        (centres, extents), self._shape = seen.boxes, likeness.shape
        self._is_whole = seen.is_whole
        diagonals = (np.linalg.norm(e, axis=1) + C.noise for e in (extents, landmarks["extent"]))
        ratios = np.subtract.outer(*map(np.log, diagonals))
        ratios = np.where(seen.is_whole[:, None], ratios, np.maximum(ratios, 0))
        odds = C.place_odds + likeness - (ratios / C.size_spread) ** 2 / 2
        odds += C.track_odds * (seen.track_ids[:, None] == landmarks["track_id"])

        rows, columns = np.nonzero(odds > 0)
        gaps, theirs = landmarks["centre"][columns] - centres[rows], landmarks["extent"][columns]
        slack = np.maximum(theirs - extents[rows], 0) / 2
        sizes = np.minimum(extents[rows].max(axis=1), theirs.max(axis=1))
        ranges = np.linalg.norm(centres[rows] - seen.origin, axis=1)
        spreads = C.noise + C.range_noise * ranges + C.size_noise * sizes
        near = (np.abs(gaps) - slack).max(axis=1) < C.max_jump
        self.rows, self.columns, self.best_odds = (
            rows[near],
            columns[near],
            odds[rows, columns][near],
        )
        self.gaps, self.slack, self.variances = gaps[near], slack[near], spreads[near] ** 2

    def matched(self, odds: Array) -> Array:
        """Which pairs are in the best assignment for these (n, m) odds, and are whole views."""
        is_match = np.zeros(self._shape, bool)
        is_match[_assign(odds)] = True
        return is_match[self.rows, self.columns] & self._is_whole[self.rows]

    def odds(self, offsets: Array) -> Array:
        """The (h, n, m) log-odds of all matches under (h, 3) offsets. Other pairs get −1."""
        misfits = np.maximum(np.abs(self.gaps - offsets[:, None]) - self.slack, 0)
        odds = np.full((len(offsets), *self._shape), -1.0)
        odds[:, self.rows, self.columns] = self.best_odds - (misfits**2).sum(axis=2) / (
            2 * self.variances
        )
        return odds


def _best_jump(
    pairs: _Pairs, proposers: Array, landmarks: Array, rival: Array
) -> tuple[float, Array]:
    """By how much the best jump that these pairs propose beats a small offset, and its odds.

    `rival` has the (n, m) odds under that offset. After a jump that went unnoticed, new entries fit
    the frame without any. So they are no evidence against a jump that makes it fit older ones.
    """
    if not len(proposers):
        return 0.0, rival
    odds, placed_at = pairs.odds(pairs.gaps[proposers]), landmarks["placed_at"]
    is_newer = placed_at - placed_at[pairs.columns[proposers], None] >= C.revisit * 1e9  # (h, m)
    leads = _gain(odds) - _gain(rival * ~is_newer[:, None])
    return float(leads.max()), odds[leads.argmax()]


def _gain(odds: Array) -> Array:
    """How well each of h offsets explains the frame, from its (h, n, m) odds.

    It is an upper bound of the best one-to-one sum, and much quicker.
    """
    gains = odds.clip(0, C.max_gain)
    return np.minimum(gains.max(axis=1).sum(axis=1), gains.max(axis=2).sum(axis=1))


def _assign(odds: Array) -> tuple[Array, Array]:
    rows, columns = scipy.optimize.linear_sum_assignment(np.maximum(odds, 0), maximize=True)
    is_match = odds[rows, columns] > 0
    return rows[is_match], columns[is_match]
