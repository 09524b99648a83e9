from pathlib import Path

import cv2
import numpy as np
import pytest

from owl_ros import demo
from owl_ros.errors import DeviceError
from owl_ros.pipeline.profiles import open_extractor
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.image.decoding import decode_compressed, read_picture
from owl_ros.vision.image.pictures import resize, resize_for_network
from owl_ros.vision.runtime.backbone import fingerprint
from owl_ros.vision.runtime.session import Session
from support.extraction import extract
from support.things import embedding, picture, turning

SECOND = 10**9


@pytest.fixture
def extractor(profile):
    return open_extractor(profile, ExtractorSettings())


def test_the_frame_is_the_one_region(extractor):
    regions = extract(extractor, picture("cup", 3, (640, 320)), 5, "/c")

    assert regions.boxes.tolist() == [[0, 0, 640, 320]]
    assert np.allclose(regions.embeddings[0], embedding("cup", 3), atol=1e-5)
    assert decode_compressed(np.frombuffer(regions.thumbnails[0], np.uint8)).shape == (48, 96, 3)


@pytest.mark.parametrize(
    ("name", "stamp", "camera", "continues"),
    [
        ("cup", 101, "/c", True),
        ("bolt", 101, "/c", False),
        ("cup", 99, "/c", False),
        ("cup", 110, "/c", True),
        ("cup", 120, "/c", False),
        ("cup", 101, "/d", False),
    ],
)
def test_a_track_is_one_thing_in_one_camera_while_time_runs_on(
    extractor, name, stamp, camera, continues
):
    first = extract(extractor, picture("cup", 0), 100 * SECOND, "/c").track_ids[0]
    second = extract(extractor, picture(name, 1), stamp * SECOND, camera).track_ids[0]

    assert (first == second) == continues


def tracks(extractor, frames):
    regions = [
        extract(extractor, pixels, n * SECOND // 30, "/c") for n, pixels in enumerate(frames)
    ]
    return [int(each.track_ids[0]) for each in regions]


def test_a_turning_thing_is_one_track_which_resumes_after_a_dark_frame(extractor):
    frames = [turning("gear", turn) for turn in np.linspace(0, 1, 30)]
    frames[10] = np.zeros_like(frames[0])

    assert tracks(extractor, frames) == [1] * 10 + [2] + [1] * 19


def test_equal_embeddings_of_different_pictures_are_not_one_track(extractor):
    """The toy network averages blocks, so it cannot see a chequerboard."""
    squares = np.indices((32, 32)).sum(axis=0)[..., None] % 2 * 80 - 40
    frames = [(picture("gear") + sign * squares).astype(np.uint8) for sign in (1, -1)]

    assert tracks(extractor, frames) == [1, 2]


def test_a_track_ends_once_the_camera_has_panned_half_a_frame(extractor):
    grain = np.random.default_rng(0).uniform(0, 40, (64, 400, 1))
    wall = (cv2.GaussianBlur(grain, (0, 0), 1)[..., None] * 8 + [60, 0, -60]).clip(0, 255)
    frames = [np.ascontiguousarray(wall[:, x : x + 64], np.uint8) for x in range(0, 100, 4)]

    assert len(set(tracks(extractor, frames))) == 3


@pytest.mark.parametrize(
    ("spoil", "clear"),
    [
        (lambda pixels: pixels, True),
        (lambda pixels: pixels * 0.4, True),
        (lambda pixels: np.pad(pixels, [(100,), (100,), (0,)], constant_values=255), True),
        (lambda pixels: pixels * 0.03, False),
        (lambda pixels: pixels * 20.0 + 100, False),
        (lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 14), False),
        (lambda pixels: cv2.blur(pixels, (70, 1)), False),
    ],
    ids=["plain", "dim", "on white", "black", "blown out", "out of focus", "smeared"],
)
def test_only_a_clear_frame_may_be_learned_from_however_noisy(extractor, spoil, clear):
    photo = read_picture(Path(demo.__file__).with_name("photos") / "coffee.jpg")
    pixels = spoil(resize(photo, 320, 240))
    noisy = (pixels + np.random.default_rng(0).normal(0, 6, pixels.shape)).clip(0, 255)

    assert extract(extractor, noisy.astype(np.uint8), 0, "/c").is_clear.tolist() == [clear]


def test_the_fingerprint_follows_weights_and_preprocessing_alone(profile):
    def changed(**fields):
        return fingerprint([profile.backbones[0].model_copy(update=fields)]) != profile.fingerprint

    assert changed(weights_sha256="other") and changed(size=32) and changed(mean=(0, 0, 0))
    assert not changed(name="alias", graph="other.onnx")


def test_a_graph_that_does_not_load_is_named(tmp_path):
    (tmp_path / "bad.onnx").write_bytes(b"nonsense")

    with pytest.raises(DeviceError, match=r"bad\.onnx cannot run on cpu"):
        Session(tmp_path / "bad.onnx", np.zeros(1), "cpu", 1, tmp_path)


@pytest.mark.parametrize("size", [(300, 200), (640, 480), (1920, 1080), (6000, 500)])
def test_a_frame_of_any_shape_reaches_the_network_without_aliasing(size):
    stripes = np.zeros((size[1], size[0], 3), np.uint8)
    stripes[:, np.arange(size[0]) % 4 < 2] = 200  # Finer than the square can show

    square = resize_for_network(stripes, 64, 64)

    assert square.shape == (64, 64, 3)
    assert abs(square - 100.0).max() <= 16
