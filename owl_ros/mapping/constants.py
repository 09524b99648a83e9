"""The numbers that govern the object map."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """Chosen on the tuning patrols and the walks of docs/benchmarks/map.md.

    Lengths are metres, and times seconds. Cosines are between embeddings in the learner's space.

    Observations:
        max_range: What is further from the camera is not mapped.
        edge: The distance within which a box touches the frame's edge, as a fraction of its side.
        large: A thing of this length, such as a table, seldom fits in the frame. So it is mapped
            from views that are cut off too.
        view_interval, max_weight: A key frame counts as one view for each such interval since the
            last, and as this many at most.
        max_nearby, max_local: The entries that a frame is matched with, in the manager and in the
            classifier.
    The log-odds that a region shows an entry. A match needs more than 0:
        place_odds: For the same place and size, and a cosine of `neutral_cosine`.
        cosine_odds: Added for each unit of cosine above that.
        min_cosine: Below this, a whole and clear region shows another object, even if that has the
            same place and size.
        unseen_odds: Added instead for a region that has no embedding.
        track_odds: Added if its track has shown that entry before.
        noise, range_noise, size_noise: The standard deviation of a centre is the first, plus the
            second times the range, plus the third times the object's size.
        size_spread: The standard deviation of the logarithm of its size.
    Correcting the pose:
        pose_noise: The limits of the estimated standard deviation of the camera's position.
        noise_decay: The weight of the old estimate of its variance, at each key frame.
        hypotheses: The offsets that are tried, both as noise and as a jump.
        max_gain: The most log-odds that one match adds to an offset.
        min_jump, jump_sigmas, max_jump: An offset is a jump if it exceeds the first, and the second
            times the pose's noise. None exceeds the third along any axis.
        suspect_odds, jump_odds: By how much a jump must beat the best small offset to be noted, and
            to be applied to its frame. The second exceeds `max_gain`, since one object may move.
        jump_frames: The key frames that must agree on a jump before the map follows it.
    Candidates:
        min_views, min_support: The views, and the sum of their squared objectness, that confirm
            one. So a sure box needs two views, and a doubtful one eight.
        miss_cost: The support that a view costs in which it is in sight but not detected.
        shared_points: A region that looks like a mapped object in its frame is a part of that, if
            this fraction of its points are that object's too.
        max_candidates: For each map.
        ride_distance, ride_steps: A track rides once it has travelled this far with the camera, and
            this many times its longest step.
        rider_cosine: From which a region looks like a rider.
    Objects:
        max_views: The views that the running means and the vote for a known class remember.
        surface_points: Those that are kept to test its place.
        picture_power: A picture's quality is its JPEG's length times its objectness to this power.
    Empty places:
        margin, range_margin: A point is seen through if the depth exceeds its own by the first,
            plus the second times its square. That is the noise of a stereo or Kinect camera.
        min_visible, min_through: The share of an object's points that must not be hidden, and the
            share of those that must be seen through.
        range_factor: A place is tested from up to this many times the range of its best view. From
            further away, a small error in the pose misses the object.
        max_turn: In degrees a second. While the camera turns faster, its pose and its depth may be
            of different moments, so no place is tested.
        empty_views: The views that must show it empty.
    Projection into the frames between key frames:
        min_standing: The share of an object's surface points at which the depth must show it.
        same_box: A labelled box with this IoU to its projection may show it already.
    Identity:
        same_object, size_penalty: Two entries may be one object if the cosine of their means, less
            the second times their `size_misfit`, exceeds the first.
        second_look: The views after which an arrival is compared with the gone objects again.
        max_size_ratio, max_part_ratio: The ratio of their diagonals up to which one entry takes
            the place of another, and up to which it may be a part of that.
        arrival_delay: An object has arrived if its place was first seen this long before it was.
        revisit: The time after which a place is seen on another visit.
        cell, explored_range: The side of the cells in which visits are recorded, and the range up
            to which a view counts for that.
    """

    max_range: float = 5.0
    edge: float = 0.01
    large: float = 0.8
    view_interval: float = 0.25
    max_weight: float = 1.5
    max_nearby: int = 300
    max_local: int = 100

    place_odds: float = 3.0
    neutral_cosine: float = 0.55
    min_cosine: float = 0.3
    cosine_odds: float = 8.0
    unseen_odds: float = -1.5
    track_odds: float = 2.0
    noise: float = 0.01
    range_noise: float = 0.01
    size_noise: float = 0.15
    size_spread: float = 0.35

    pose_noise: tuple[float, float] = (0.015, 0.08)
    noise_decay: float = 0.9
    hypotheses: int = 8
    max_gain: float = 6.0
    min_jump: float = 0.15
    jump_sigmas: float = 3.5
    max_jump: float = 0.8
    suspect_odds: float = 3.0
    jump_odds: float = 7.0
    jump_frames: int = 3

    min_views: int = 2
    min_support: float = 1.25
    miss_cost: float = 0.2
    shared_points: float = 0.25
    max_candidates: int = 500
    ride_distance: float = 0.2
    ride_steps: float = 2.5
    rider_cosine: float = 0.5

    max_views: int = 30
    surface_points: int = 16
    picture_power: float = 2.0

    margin: float = 0.008
    range_margin: float = 0.005
    min_visible: float = 0.6
    min_through: float = 0.7
    range_factor: float = 1.75
    max_turn: float = 40.0
    empty_views: int = 4

    min_standing: float = 0.5
    same_box: float = 0.3

    same_object: float = 0.4
    size_penalty: float = 2.0
    second_look: int = 8
    max_size_ratio: float = 1.5
    max_part_ratio: float = 3.0
    arrival_delay: float = 3.0
    revisit: float = 10.0
    cell: float = 0.25
    explored_range: float = 2.5


C = Constants()
