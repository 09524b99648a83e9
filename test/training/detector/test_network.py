import numpy as np
import pytest
import torch
from torchvision.ops import roi_align

from owl_ros.arrays import unit
from owl_ros.errors import ProfileError
from owl_ros.training.detector import incremental, rois
from owl_ros.training.detector.config import DetectorConfig
from owl_ros.training.detector.data import segments
from owl_ros.training.detector.data.samples import IGNORED, Sample
from owl_ros.training.detector.model import anchors, geometry

BOXES = torch.tensor([[0.1, 0.1, 0.4, 0.5], [0.6, 0.55, 0.9, 0.9], [0.3, 0.3, 0.33, 0.34]])


def network(**config):
    made = incremental.untrained(8, DetectorConfig("random", **config))
    made.register(["a", "b"], torch.from_numpy(anchors.embed(["a", "b"], "random")))
    return made.eval()


def loss(made, labels):
    torch.manual_seed(0)
    predicted = made.head(*made.head.pool(torch.randn(36, 8), BOXES), BOXES)
    drawn = rois.Rois(BOXES, torch.tensor(labels), BOXES, torch.ones(3), torch.zeros(3, dtype=bool))
    return predicted, made.head.loss(predicted, drawn)


def test_pooling_is_roi_align_with_many_samples():
    grid = torch.randn(100, 5, generator=torch.Generator().manual_seed(0))
    across, down = geometry.bin_weights(BOXES, 10, 3, 1.0)
    pooled = torch.einsum("ray,rbx,yxc->rcab", down, across, grid.reshape(10, 10, 5))
    expected = roi_align(grid.T.reshape(1, 5, 10, 10), [BOXES], 3, 10, 40, aligned=True)
    assert torch.allclose(pooled, expected, atol=2e-3)
    assert torch.allclose(geometry.box_means(grid, BOXES, 10, 1), expected.mean((2, 3)), atol=2e-3)


@pytest.mark.parametrize(("unknown_anchor", "rows"), [(True, [1, 2]), (False, [2])])
def test_the_anchor_loss_is_the_distance_to_each_classs_anchor(unknown_anchor, rows):
    labels = [rois.BACKGROUND, rois.UNKNOWN, rois.FIRST_CLASS + 1]
    predicted, total = loss(network(anchor_weight=1, unknown_anchor=unknown_anchor), labels)
    _, others = loss(network(anchor_weight=0), labels)
    goals = anchors.embed(["", "unknown", "b"], "random")
    distances = np.linalg.norm(predicted.semantic.detach().numpy() - goals, axis=1)
    assert (total - others).item() == pytest.approx(distances[rows].mean(), rel=1e-4)


def test_classes_yet_to_come_get_no_probability_and_no_gradient():
    predicted, total = loss(made := network(), [0, 1, 2])
    total.backward()
    assert [logits.shape[1] for logits in predicted.logits] == [4, 4]
    for classifier in (made.head.roi_classifier, made.head.semantic_classifier):
        assert classifier.weight.grad.any(dim=1).nonzero().flatten().tolist() == [0, 1, 2, 3]


def test_a_score_is_the_product_of_two_posteriors():
    grid = torch.randn(1, 36, 8)
    both, roi, semantic = (
        network(**config).run(grid)["scores"]
        for config in ({}, {"semantic_classifier": False}, {"roi_classifier": False})
    )
    assert both == pytest.approx(roi * semantic, rel=1e-5)


def test_the_best_proposal_beside_every_true_box_is_unknown():
    sample = Sample.of(b"", np.array([[0, 0, 0.3, 0.3], [0.7, 0, 0.3, 0.3]]), ["a", IGNORED])
    expected = {
        (0, 0, 0.3, 0.31): rois.FIRST_CLASS,
        (0, 0, 0.5, 0.5): rois.BACKGROUND,
        (0.7, 0, 1, 0.3): None,
        (0.5, 0.5, 1, 1): rois.UNKNOWN,
        (0, 0.6, 0.3, 1): rois.BACKGROUND,
    }
    proposals = torch.tensor(list(expected))
    drawn = rois.draw(sample, proposals, rois.labels_of(["a"]))
    labels = dict(zip(map(tuple, drawn.boxes.tolist()), drawn.labels.tolist(), strict=True))
    assert [labels.get(tuple(box)) for box in proposals.tolist()] == list(expected.values())


def test_a_thing_that_stands_out_is_a_segment_unless_it_is_labelled():
    cells = np.eye(16)[0] + np.random.default_rng(0).normal(0, 0.05, (10, 10, 16))
    cells[1:4, 2:6] += 3 * np.eye(16)[1]
    cells[6:9, 6:8] += 3 * np.eye(16)[2]
    found = segments.find(cells.reshape(100, 16))
    assert found[:2] == pytest.approx(np.array([[0.2, 0.1, 0.4, 0.3], [0.6, 0.6, 0.2, 0.3]]))

    sample = segments.with_unknowns(Sample.of(b"", found[:1], ["a"]), found[:2])
    assert (sample.names.tolist(), sample.boxes.tolist()) == (["a", "unknown"], found[:2].tolist())


@pytest.mark.parametrize("source", ["clip", "bert"])
def test_an_anchor_comes_from_its_own_name_and_follows_its_meaning(source):
    try:
        cat, dog, truck, *_ = anchors.embed(["cat", "dog", "truck", "杯 " * 400], source)
    except ProfileError as error:
        if "cannot be reached" in str(error):
            pytest.skip("the model hub cannot be reached")
        raise
    assert cat @ dog > max(cat @ truck, dog @ truck)
    assert unit(anchors.embed(["cat"], source))[0] == pytest.approx(cat, abs=1e-4)
