"""Runs the agent on a data set with boxes, and pairs its predictions with the ground truth."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from owl_ros.evaluation.matching import Predictions, Truth
from owl_ros.learning import Kind
from owl_ros.pipeline.offline import LabelledFrame, label_frames
from owl_ros.sources.boxed import Scene
from owl_ros.sources.folder import Picture, Pictures
from owl_ros.sources.frame import Warn
from owl_ros.vision.regions import Regions


def label_scenes(
    scenes: Sequence[Scene], values: Mapping[str, Any], warn: Warn
) -> Iterator[tuple[Truth, Predictions, LabelledFrame]]:
    """Labels the scenes' pictures in order, as `owl label` does with a folder of them.

    A prediction's score is its label's if that is known, and otherwise the box's objectness.
    """
    pictures = [Picture(scene.path.absolute(), str(row)) for row, scene in enumerate(scenes)]
    frames = Pictures(pictures[0].path.parents[-1], pictures, warn)
    with closing(label_frames(frames, values, warn)) as results:
        for result in results:
            regions, verdicts = result.regions, result.verdicts
            truth = Truth.of(scenes[int(result.frame.truth)], *regions.image_size)
            score = np.where(verdicts.kind == Kind.KNOWN, verdicts.score, regions.objectness)
            ranking = _ranking(regions)
            predicted = Predictions(regions.boxes, verdicts.class_id, result.names, score, ranking)
            yield truth, predicted, result


def _ranking(regions: Regions) -> Predictions | None:
    """Every candidate for a known class, as mAP needs them, with boxes in pixels.

    Only a calibrated detector gives them.
    """
    if not (ranking := regions.ranking):
        return None
    names = [regions.queries.classes[position] for position in ranking.classes]
    boxes = ranking.boxes * (regions.image_size * 2)
    return Predictions(boxes, ranking.classes, names, ranking.scores, floor=0)
