"""The tuning constants of the OWL-ViT detector."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """The thresholds by which OWL-ViT's boxes are scored and selected. Set by hand.

    Scores are raw, from 0 to 1, unless they are called probabilities. Sides and distances are in
    fractions of the frame's side. Most values shape the features that a profile's calibration was
    fitted to, so a change may need a new fit.

    Words, and which of the network's boxes are considered:
        synonym_cosine: The cosine from which two texts mean the same thing.
        runner_up_rank: The rank of the competing word whose score stands for that of an unrelated
            word.
        min_side: A box with a shorter side is dropped.
        min_word_score: A box that scores less for every word is dropped.
        presence_score: The score from which a person, or a `never_learn` class, may be in a box.
    Raw scores:
        same_iou: The IoU above which two boxes are of one object.
        duplicate_iou: The IoU above which two boxes are duplicates, even as different things. It is
            higher, since a rider and a horse may reach `same_iou`.
        part_fraction: The fraction of a box inside another above which it may be a part of that.
        family_ratio: The fraction of the best competing score that a class's family must reach.
        small_side: A smaller unknown object needs a score that is higher in proportion.
        max_area: The fraction of the frame from which a box is no unknown object.
    Selecting without a calibration:
        background_ratio: The fraction of an unknown box's score that its background score must stay
            below. The best of hundreds of object words is higher by chance than the best of a few.
        nested_score_ratio, nested_cosine, nested_fraction: An unknown box is a duplicate of one
            that scores this many times higher, if their embeddings' cosine is above this, and more
            than this fraction of either lies in the other.
    Proposals and their features, for a calibration:
        min_known_score, min_unknown_score: The scores that a proposal needs. The calibration was
            fitted down to these.
        unknown_ratio: The fraction of its best family score that an unknown proposal must exceed.
        distinct_iou: The IoU below which two proposals are of different things.
        contained_fraction, contained_cosine: For `holds_similar`, the fraction of a proposal that
            must lie in the box, and the cosine that their embeddings must exceed.
        similar_cosine: The cosine that counts for `best_similar`.
        edge: The distance within which a box touches the frame's edge.
        merge_iou: The IoU above which two boxes are one object, whatever their classes.
        min_tracked: The probability from which a box gets a track, which may yet confirm it.
    """

    synonym_cosine: float = 0.8
    runner_up_rank: int = 5

    min_side: float = 1e-3
    min_word_score: float = 0.02
    presence_score: float = 0.05

    same_iou: float = 0.5
    duplicate_iou: float = 0.7
    part_fraction: float = 0.8
    family_ratio: float = 0.85
    small_side: float = 0.15
    max_area: float = 0.9

    background_ratio: float = 0.7
    nested_score_ratio: float = 3.0
    nested_cosine: float = 0.45
    nested_fraction: float = 0.9

    min_known_score: float = 0.05
    min_unknown_score: float = 0.03
    unknown_ratio: float = 0.7
    distinct_iou: float = 0.65
    contained_fraction: float = 0.8
    contained_cosine: float = 0.5
    similar_cosine: float = 0.7
    edge: float = 0.01
    merge_iou: float = 0.6
    min_tracked: float = 0.15


C = Constants()
