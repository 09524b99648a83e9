"""The numbers that govern `adaptive`: those that a profile calibrates, and those that are fixed."""

from collections.abc import Mapping
from dataclasses import dataclass

# The keys of `Thresholds`' fields in a profile, in the same order. They are part of its format.
KEYS = ("threshold", "sure", "known_reach", "softness", "reach", "clear", "link", "merge")
OPTIONAL_KEYS = ("match", "least_frames")


@dataclass(frozen=True)
class Thresholds:
    """The values that a profile calibrates. Cosines are between whitened embeddings.

    Attributes:
        known_score: The score, from 0 to 1, that a known verdict needs by default.
        evidence_score: A known verdict with a lower score is doubtful, and is learned from as an
            unknown one is. Of the others, the manager keeps only a sample, and none with a head.
        known: The cosine to a known class's mean at which its score is 0.5. With a network's own
            head, the cosine above which a named or taught class overrides the head.
        temperature: The change in cosine that changes a score's log-odds by 1.
        accept: The cosine to a discovered class's nearest centroid that its members must exceed.
        margin: By how much a typical member of a class exceeds `accept`.
        link: The mean cosine between embeddings that a cluster needs.
        merge: The cosine between two groups' means from which they are one class.
        match: The cosine between consecutive views' mean and a centroid from which a track shows
            that centroid's class.
        min_frames: The different frames that a new class's independent sightings must come from.
    """

    known_score: float
    evidence_score: float
    known: float
    temperature: float
    accept: float
    margin: float
    link: float
    merge: float
    match: float
    min_frames: float

    @classmethod
    def read(cls, constants: Mapping[str, float]) -> "Thresholds":
        """The thresholds in a profile's constants, with defaults for the optional ones."""
        match = 1 - C.match_distance * (1 - constants["merge"])
        values = {"match": match, "least_frames": 0, **constants}
        return cls(*(values[key] for key in KEYS + OPTIONAL_KEYS))


@dataclass(frozen=True)
class Constants:
    """The values that are the same for every profile.

    Those for calibrating and reclustering were chosen on streams of the training and validation
    pictures of Tiny ImageNet, COCO and the grocery, and of COIL's objects 1 to 30. Those for
    tracks were chosen on tours of these objects.

    Classifying:
        centroid_margin: In `margin`s. A class is split into sub-centroids until every exemplar
            exceeds `accept` by this much.
        lead_share: The most that a class's bias may be, over the cosine by which a typical member
            of the nearest known class prefers that class.
        track_penalty: In `margin`s. It is subtracted when a class from a track competes with a
            known one, because the former was learned in this camera's own light and noise.
        video_evidence_score: The lowest `evidence_score` for a track. A mean of many frames scores
            higher than one frame does, for new objects too.
    Calibrating:
        shrinkage: From 0 to 1, how far the whitening's covariance is moved towards a sphere. New
            classes vary in ways that the known ones do not.
        inverse_penalty: scikit-learn's C for the softmax regression among the known classes. It
            is low, since whitened embeddings overfit sooner.
        accuracy_budget: The accuracy on known classes that all discovered classes may cost.
        folds, classes_per_fold: Into how many groups the known classes are divided, to play
            unknown ones in turn, and how many classes of each are measured.
        rejection_weight: The value of a rejected unknown, where a right known answer has 1. It
            is about the B³ of the class that it will later join.
        link_share: `link` over a typical class's mean cosine between two members.
        merge_distance: 1 − `merge`, over the cosine distance between a typical class's halves.
        max_merge, default_merge: The highest `merge`, and that for classes too small to halve.
        min_margin: The lowest `margin`.
    Reclustering:
        min_sightings: The sightings that a new class needs.
        min_support: The same, where a sighting that wins by less than `margin` counts for less.
        excess: How many times more support a new class needs than known objects would give it.
        min_size: The sightings that a class needs in order to stay.
        smoothing, max_smoothing: In `margin`s, by how much a hard known example may miss a cluster
            and still count for a little: the first over √examples, but at most the second.
        known_sample: The share of `residual_capacity` that confidently known sightings may take.
        first_mode: The sightings that a known class needs of its own, for a cluster that is as
            close to it as `merge` to be a new class.
        merge_chance, imbalance_power, max_counted: Those of `MergeTest`.
        split_gap: Times 1 − `merge`: how far below the merge threshold a class's halves must be
            for a split, so that it is not merged again.
    Track association:
        frames_per_view, seconds_per_view: The frames, or else the seconds, that count as one more
            sighting. A round object shows few distinct views, however it turns.
        window: The consecutive views that are averaged to match a track to a class.
        first_views: A class's oldest exemplars. They identify it, since no drift has moved them.
        match_distance: 1 − `match`, over 1 − `merge`, where the profile gives no `match`.
        drift: Times `link`. Frames that are less similar to a class show another object.
        known_track, known_class: In `temperature`s, by how much a mean must exceed `known` for a
            track to create no class, and for a class to be retired. The gap prevents oscillation.
    Object association, chosen on the tuning patrols:
        size_penalty: The cosine that is subtracted for each unit of two objects' `size_misfit`.
        leave_margin: By how much an object's affinity to its class must be below `match` to leave.
        compared_members: The newest members of a class with which an object is compared.
    An operator's classes, chosen on the tuning patrols and the grocery's training photos:
        priority: In `margin`s, what is added to their cosines when they compete with the learner's.
        rivals: With how many of the most similar classes each gets a boundary.
        boundary_ridge: The penalty on a boundary's squared normal, against the mean squared error.
        known_shift: How far a boundary moves away from a known class, where the two sides' examples
            are at ±1. The whitening was fitted on those of the known class, so they look tighter
            than new pictures do. This value makes the errors in both directions equal.
    """

    centroid_margin: float = 0.8
    lead_share: float = 0.3
    track_penalty: float = 0.15
    video_evidence_score: float = 0.8

    shrinkage: float = 0.3
    inverse_penalty: float = 2.0
    accuracy_budget: float = 0.015
    folds: int = 4
    classes_per_fold: int = 25
    rejection_weight: float = 0.5
    link_share: float = 0.6
    merge_distance: float = 0.95
    max_merge: float = 0.8
    default_merge: float = 0.7
    min_margin: float = 0.03

    min_sightings: int = 8
    min_support: float = 4.0
    excess: float = 4.0
    min_size: int = 5
    smoothing: float = 3.0
    max_smoothing: float = 0.2
    known_sample: float = 0.25
    first_mode: int = 3
    merge_chance: float = 0.02
    imbalance_power: float = 4.0
    max_counted: int = 500
    split_gap: float = 0.25

    frames_per_view: int = 10
    seconds_per_view: float = 1 / 3
    window: int = 8
    first_views: int = 4
    match_distance: float = 0.75
    drift: float = 0.6
    known_track: float = 0.55
    known_class: float = 0.85

    size_penalty: float = 2.0
    leave_margin: float = 0.15
    compared_members: int = 20

    priority: float = 0.8
    rivals: int = 6
    boundary_ridge: float = 0.02
    known_shift: float = 0.2


C = Constants()
