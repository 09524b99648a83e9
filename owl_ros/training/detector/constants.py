"""The fixed tuning values of the trained detector. What a user can choose is in `config`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    """The values that are the same for every detector.

    Set by hand. The design and the thresholds were chosen on a held-out sixth of VOC's train
    pictures, and on COCO's train pictures. Sides are fractions of the picture's side.

    Augmentation:
        zoom: The range from which a view's magnification is drawn, log-uniformly.
        min_visible: The share of a box that must be in view for it to be an example.
        target_views: A data set gets as many views of each picture as it takes to have this many.
    Segments:
        min_cells, max_segment: A segment's fewest grid cells, and its largest share of the grid.
        ranked_segments, cached_segments, used_segments: How many of a view's segments enter
            non-maximum suppression, are kept on disk, and become unknown examples.
        segment_nms: The IoU above which the less salient of two segments is suppressed.
        labelled_iou, labelled_share: The IoU with a true box, or the share of either box inside the
            other, from which a segment is taken for a labelled object.
    Proposer:
        priors: The half sides that each cell's small and large box start from.
        small_until, large_from: The true boxes' sides that the small and the large prior learn.
        proposal_nms: The IoU above which the lower-scoring of two proposals is suppressed.
        foreground_power: The exponent of the foreground probability in objectness.
        unknown_weight: The weight in a box loss of a pseudo-labelled box, where a true one has 1.
    Sampling RoIs:
        rois, max_known_rois: The RoIs from one picture, and the most of them of known classes.
        positive_iou: The IoU with a box from which an RoI gets its label.
        near_iou: The IoU with a true box from which an RoI cannot be an unknown example.
        clear_iou: The IoU below which an RoI counts as not overlapping a box.
        copies, jitter: The copies of each true box that join the proposals, and the standard
            deviation of their corners, in sides of that box.
        half_rank: The rank of the proposal that is drawn half as readily as the best.
    Head:
        scales: Of a box, for the mean features of itself, its middle and its surroundings.
        context, core: The scale of a box in which the layout is pooled, and that of its middle.
        regression_iou: The IoU with a box from which an RoI learns to move to it.
        embedding_scale: The scale of a box in which its embedding is pooled. Its corners are
            mostly background.
        unknown_power: The exponent of the unknown class's posterior in the unknown score. Its
            examples are pseudo-labels, so it only tempers the objectness.
    Optimising:
        proposer_rate, head_rate, backbone_rate: AdamW's peak learning rates in a first fit.
        joint_rate: Times `head_rate`, for the proposer and head while the backbone is trained.
        proposer_batch, batch: The views in a step of the proposer alone, and in any other step.
        proposer_steps: The proposer's steps for each of the head's.
        min_steps: The fewest steps in an epoch.
        warm_up: The share of the steps over which the learning rate rises.
        weight_decay: AdamW's.
    Adding classes:
        later_rate, stable_rate: Times the first fit's learning rates, for adding classes and for
            stabilising.
        exemplar_views: The most views of each exemplar picture.
        max_old_views: The exemplars' views for each new view. Beyond about that, the new views are
            repeated, or they would be outnumbered.
        possible_score, sure_score: The score from which a box that the network finds itself is
            left out of training, and from which it is an example.
        pseudo_lead: Times the unknown score: what such a box needs. It is lenient, since a missed
            box of an old class would be unlearned.
        duplicate_iou: The IoU with a true box from which such a box is dropped.
    """

    zoom: tuple[float, float] = (0.55, 1.4)
    min_visible: float = 0.5
    target_views: int = 1800

    min_cells: int = 3
    max_segment: float = 0.6
    ranked_segments: int = 300
    cached_segments: int = 40
    used_segments: int = 6
    segment_nms: float = 0.3
    labelled_iou: float = 0.4
    labelled_share: float = 0.8

    priors: tuple[float, float] = (0.05, 0.2)
    small_until: float = 0.35
    large_from: float = 0.2
    proposal_nms: float = 0.6
    foreground_power: float = 0.3
    unknown_weight: float = 0.3

    rois: int = 64
    max_known_rois: int = 20
    positive_iou: float = 0.5
    near_iou: float = 0.4
    clear_iou: float = 0.2
    copies: int = 4
    jitter: float = 0.12
    half_rank: int = 20

    scales: tuple[float, ...] = (1.0, 0.5, 2.0)
    context: float = 1.6
    core: float = 0.6
    regression_iou: float = 0.35
    embedding_scale: float = 0.7
    unknown_power: float = 0.25

    proposer_rate: float = 4e-3
    head_rate: float = 2e-3
    backbone_rate: float = 1e-5
    joint_rate: float = 0.1
    proposer_batch: int = 4
    batch: int = 8
    proposer_steps: int = 3
    min_steps: int = 30
    warm_up: float = 0.1
    weight_decay: float = 0.05

    later_rate: float = 0.4
    stable_rate: float = 0.1
    exemplar_views: int = 2
    max_old_views: int = 5
    possible_score: float = 0.1
    sure_score: float = 0.4
    pseudo_lead: float = 0.7
    duplicate_iou: float = 0.5


C = Constants()
