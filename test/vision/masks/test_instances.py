import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco

from owl_ros.vision.masks.instances import coco_rle, crop, index_image


@given(st.integers(0, 10**6), st.sampled_from([0, 0.001, 0.5, 0.999, 1]), st.integers(1, 300))
def test_the_run_length_encoding_is_pycocotools(seed, density, height):
    mask = np.random.default_rng(seed).random((height, 70)) < density
    theirs = coco.encode(np.asfortranarray(mask, np.uint8))
    assert coco_rle(mask) == {"size": theirs["size"], "counts": theirs["counts"].decode()}


def test_a_small_object_is_not_hidden_by_the_one_under_it():
    boxes, full = np.array([[2, 2, 2, 2], [0, 0, 8, 6.0]]), np.ones((3, 3), bool)
    image = index_image([full, full], boxes, (10, 6))
    assert np.bincount(image.ravel()).tolist() == [12, 4, 44]


def test_a_mask_is_cropped_with_its_box():
    mask = np.arange(16).reshape(4, 4) % 4 == 3
    part = crop(mask, np.array([-10, 0, 20, 8.0]), np.array([0, 0, 10, 8.0]))
    assert part.tolist() == [[False, True]] * 4
