"""The real SAM. Building it compares both graphs with PyTorch."""

import os
import shutil

import cv2
import numpy as np
import pytest

from owl_ros.errors import DeviceError, ProfileError
from owl_ros.pipeline.profiles import build_profile, open_extractor
from owl_ros.pipeline.segmenter import open_segmenter
from owl_ros.settings import ExtractorSettings
from owl_ros.storage import locations
from owl_ros.vision.image.boxes import window
from owl_ros.vision.masks.network import DECODER, REFERENCE_MASKS, NetworkSegmenter
from owl_ros.vision.runtime.session import Session

ON_CPU = ExtractorSettings.parse({"device": "cpu"})
TRIANGLE, ELL = (
    [(60, 300), (220, 280), (120, 90)],
    [(380, 60), (440, 60), (440, 190), (580, 190), (580, 250), (380, 250)],
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        base = tmp_path_factory.getbasetemp()  # Its parent is shared by parallel workers.
        shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
        patch.setenv("ROS_HOME", str(shared / "ros"))
        try:
            open_segmenter(ON_CPU)
        except ProfileError as error:
            if "cannot be reached" in str(error):
                pytest.skip("the model hub cannot be reached")
            raise
        return locations.built_in_profile("masks")


@pytest.fixture(scope="module")
def segmenter(folder, tmp_path_factory):
    return NetworkSegmenter(folder, ON_CPU, tmp_path_factory.mktemp("engines"))


def scene(*outlines):
    """A wide picture of polygons, their loose boxes, and their true masks in the whole picture."""
    pixels = np.random.default_rng(0).integers(150, 170, (360, 640, 3), np.uint8)
    boxes, truths = [], []
    for outline, colour in zip(
        map(np.int32, outlines), [(200, 30, 30), (20, 60, 180)], strict=False
    ):
        truths.append(cv2.fillPoly(np.zeros(pixels.shape[:2], np.uint8), [outline], 1) > 0)
        boxes.append(np.add(cv2.boundingRect(outline), (-3.5, -3.5, 7, 7)))
        pixels[truths[-1]] = colour
    return pixels, np.array(boxes), truths


def worst_iou(segmenter, *outlines):
    pixels, boxes, truths = scene(*outlines)
    cut = (truth[window(box)] for truth, box in zip(truths, boxes, strict=True))
    pairs = zip(segmenter.segment(pixels, boxes), cut, strict=True)
    return min((mask & truth).sum() / (mask | truth).sum() for mask, truth in pairs)


def test_each_box_gets_the_outline_of_its_own_object_in_each_new_frame(segmenter):
    assert worst_iou(segmenter, TRIANGLE, ELL) > 0.95
    assert worst_iou(segmenter, np.add(ELL, (-300, 70))) > 0.95


def test_a_mask_has_the_shape_of_its_window_wherever_the_box_is(segmenter):
    pixels, *_ = scene(TRIANGLE)
    over_the_edges = [(-20, -20, 90.5, 70.2), (600.3, 300, 99, 99), (-5, -5, 999, 999)]
    tiny_or_outside = [(9.2, 9.2, 0.1, 0.1), (50, 50, 0, 9), (700, 9, 9, 9), (-50, -50, 9, 9)]
    boxes = np.array(over_the_edges + tiny_or_outside)

    masks = segmenter.segment(pixels, boxes)

    assert [mask.shape for mask in masks] == [pixels[window(box)].shape[:2] for box in boxes]
    assert all(mask.dtype == bool for mask in masks)
    assert segmenter.segment(pixels, np.zeros((0, 4))) == []


def test_the_padded_batches_of_a_gpu_give_the_same_logits(folder, segmenter):
    encoder, decoder = segmenter.sessions
    rng = np.random.default_rng(0)
    features = encoder.run(
        rng.standard_normal((1, 3, *[4 * encoder.shapes["fine"][-1]] * 2), np.float32)
    )
    corners = np.sort(rng.random((4, 2, 2), np.float32), axis=1).reshape(4, 4)
    blank = {name: np.zeros_like(values) for name, values in features.items()}
    batched = Session(folder / DECODER, corners, batch=3, shared=blank)

    found = batched.run(corners, features)["logits"]

    assert np.allclose(found, decoder.run(corners, features)["logits"], atol=1e-3)
    assert not any(values.any() for values in blank.values())


def test_both_graphs_pass_their_check_in_fp16(folder, tmp_path):
    settings = ExtractorSettings.parse({"device": "cpu", "precision": "fp16"})

    segmenter = NetworkSegmenter(folder, settings, tmp_path)

    assert [str(session.backend) for session in segmenter.sessions] == ["cpu fp16"] * 2
    assert worst_iou(segmenter, TRIANGLE, ELL) > 0.95


def test_a_decoder_that_misses_the_reference_masks_is_refused(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    np.save(copy / REFERENCE_MASKS, np.load(copy / REFERENCE_MASKS)[::-1])

    with pytest.raises(DeviceError, match="masks differ from those of the reference photo"):
        NetworkSegmenter(copy, ON_CPU, tmp_path)


def test_a_copied_folder_serves_any_objects_profile(folder, stage_profile):
    shutil.copytree(folder, locations.built_in_profile("masks"))

    plain = open_extractor(stage_profile, ON_CPU)
    masking = open_extractor(stage_profile, ON_CPU.model_copy(update={"masks": True}))

    assert len(masking.sessions) == len(plain.sessions) + 2


def test_a_build_never_replaces_a_folder_with_other_files(folder, tmp_path):
    for name in (DECODER, "thesis.tex"):
        (tmp_path / name).touch()

    with pytest.raises(ProfileError, match="is in the way"):
        build_profile("masks", tmp_path)

    assert {file.name for file in tmp_path.iterdir()} == {DECODER, "thesis.tex"}
