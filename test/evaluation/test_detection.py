import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from owl_ros.evaluation.detection import score
from owl_ros.evaluation.matching import Predictions, Truth

NAMES = ["cup", "mug"]


def truth(*things, crowd=None):
    """Each thing is its name and its left edge."""
    boxes = np.array([[x, 0, 40, 40] for _, x in things], float).reshape(-1, 4)
    crowd = np.zeros(len(things), bool) if crowd is None else crowd
    return Truth(boxes, np.array([name for name, _ in things], str), crowd, crowd)


def found(*labels):
    """Each label is its class id, its left edge and its score."""
    class_id, x, scores = np.reshape(labels, (-1, 3)).T
    boxes = np.array([[left, 0, 40, 40] for left in x]).reshape(-1, 4)
    names = [NAMES[int(i)] if 0 <= i < 2 else "other" for i in class_id]
    return Predictions(boxes, class_id.astype(int), names, scores)


def test_each_metric_on_a_case_worked_by_hand():
    things = truth(("cup", 0), ("cup", 100), ("gear", 200), ("gear", 300), ("key", 400))
    known = [(0, 0, 0.9), (0, 200, 0.8), (0, 100, 0.7), (0, 202, 0.6), (0, 300, 0.04)]
    other = [(30000, 300, 0.5), (30000, 400, 0.01), (-1, 900, 0.3)]
    scores = score([(things, found(*known, *other)), (truth(), found())], NAMES)

    assert scores.ap == {"cup": pytest.approx((1 + 2 / 3) / 2)}
    assert (scores.a_ose, scores.wi) == (2, pytest.approx(1 / 3))
    assert (scores.u_recall, scores.unknown_boxes) == (pytest.approx(2 / 3), 1.5)
    assert (scores.b_cubed, scores.discovered_classes) == (pytest.approx(2 / 3), 1)


def test_only_the_best_fifty_of_a_picture_count():
    errors = found(*[(0, 0, 0.5)] * 60)
    assert score([(truth(("gear", 0)), errors)], NAMES).a_ose == 50


def test_what_cannot_be_measured_is_none():
    scores = score([(truth(("cup", 0)), found())], NAMES)
    assert (scores.map, scores.u_recall, scores.wi, scores.b_cubed) == (0, None, None, None)


def test_average_precision_is_pycocotools_own():
    rng, pictures, boxes, results = np.random.default_rng(0), [], [], []
    for image in range(40):
        kinds, lefts, crowd = rng.integers(2, size=6), rng.uniform(0, 300, 6), rng.random(6) < 0.1
        picks = rng.integers(6, size=12)
        labels = found(
            *np.c_[kinds[picks], lefts[picks] + rng.normal(0, 12, 12), rng.uniform(0.1, 1, 12)]
        )
        things = truth(*zip(np.take(NAMES, kinds), lefts, strict=True), crowd=crowd)
        pictures.append((things, labels))
        for kind, box, is_crowd in zip(kinds, things.boxes.tolist(), crowd, strict=True):
            entry = {"image_id": image, "category_id": kind, "bbox": box, "area": 1600}
            boxes.append({**entry, "id": len(boxes) + 1, "iscrowd": int(is_crowd)})
        results += np.c_[[image] * 12, labels.boxes, labels.score, labels.class_id].tolist()

    coco = COCO()
    images, categories = ([{"id": i} for i in range(count)] for count in (40, 2))
    coco.dataset = {"info": {}, "images": images, "categories": categories, "annotations": boxes}
    coco.createIndex()
    reference = COCOeval(coco, coco.loadRes(np.array(results)), "bbox")
    reference.params.iouThrs = np.array([0.5])
    reference.params.recThrs = np.linspace(0, 1, 20001)  # So fine that it is all-point
    reference.evaluate()
    reference.accumulate()
    expected = reference.eval["precision"][0, :, :, 0, -1].mean(axis=0)
    assert list(score(pictures, NAMES).ap.values()) == pytest.approx(expected, abs=1e-4)
