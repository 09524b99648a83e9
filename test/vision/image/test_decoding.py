import io
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from owl_ros.errors import ImageError
from owl_ros.vision.image.decoding import decode_message

RGB = np.random.default_rng(0).integers(0, 256, (2, 3, 3), np.uint8)
ALPHA = np.full((2, 3, 1), 7, np.uint8)
WIDE = RGB.astype(np.uint16) * 256 + 128
RED = (255, 0, 0)


def raw(encoding, data, width=3, height=2, step=None, big_endian=False):
    data = data if isinstance(data, bytes) else np.ascontiguousarray(data).tobytes()
    step = len(data) // height if step is None else step
    return SimpleNamespace(
        encoding=encoding, data=data, width=width, height=height, step=step, is_bigendian=big_endian
    )


@pytest.mark.parametrize(
    "message",
    [
        raw("rgb8", RGB),
        raw("bgr8", RGB[..., ::-1]),
        raw("8UC3", RGB[..., ::-1]),
        raw("rgba8", np.dstack([RGB, ALPHA])),
        raw("bgra8", np.dstack([RGB[..., ::-1], ALPHA])),
        raw("rgb16", WIDE.astype("<u2")),
        raw("rgb16", WIDE.astype(">u2"), big_endian=True),
        raw("bgr16", WIDE[..., ::-1].astype("<u2")),
        raw("rgba16", np.dstack([WIDE, ALPHA]).astype("<u2")),
        raw("bgra16", np.dstack([WIDE[..., ::-1], ALPHA]).astype(">u2"), big_endian=True),
        raw("rgb8", np.hstack([RGB.reshape(2, 9), np.full((2, 3), 255, np.uint8)]), step=12),
    ],
    ids=lambda message: f"{message.encoding}-{message.step}-{message.is_bigendian}",
)
def test_every_colour_layout_gives_the_same_pixels(message):
    assert np.array_equal(decode_message(message), RGB)


@pytest.mark.parametrize(
    ("encoding", "data"), [("mono8", RGB[..., 0]), ("8UC1", RGB[..., 0]), ("mono16", WIDE[..., 0])]
)
def test_grey_fills_all_three_channels(encoding, data):
    assert np.array_equal(decode_message(raw(encoding, data)), RGB[..., [0, 0, 0]])


@pytest.mark.parametrize(
    "message",
    [
        raw("yuv422_yuy2", bytes.fromhex("515A51F0"), 2, 1),
        raw("yuyv", bytes.fromhex("515A51F0"), 2, 1),
        raw("yuv422", bytes.fromhex("5A51F051"), 2, 1),
        raw("uyvy", bytes.fromhex("5A51F051"), 2, 1),
        raw("nv12", bytes.fromhex("5151 5151 5AF0"), 2, 2, step=2),
        raw("nv12", bytes.fromhex("5151 5151 5AF0"), 2, 2, step=3),
        raw("nv21", bytes.fromhex("5151FFFF 5151FFFF F05AFFFF"), 2, 2, step=4),
        raw("nv24", bytes.fromhex("5151 5AF05AF0"), 2, 1, step=2),
    ],
    ids=lambda message: message.encoding,
)
def test_yuv_red_is_red(message):
    pixels = decode_message(message)

    assert pixels.shape == (message.height, 2, 3)
    assert np.abs(pixels.astype(int) - RED).max() <= 1


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_a_bayer_pattern_is_named_by_its_first_two_rows(pattern, bits):
    colour = {"r": 200, "g": 100, "b": 30}
    cell = np.array([colour[c] for c in pattern]).reshape(2, 2) << (bits - 8)
    mosaic = np.tile(cell, (4, 4)).astype(f"<u{bits // 8}")

    assert (decode_message(raw(f"bayer_{pattern}{bits}", mosaic, 8, 8)) == (200, 100, 30)).all()


@pytest.mark.parametrize("name", ["jpeg", "jpg", "", "rgb8; jpeg compressed bgr8", "png"])
def test_a_compressed_payload_counts_and_not_its_format(name):
    file = io.BytesIO()
    Image.new("RGB", (8, 8), RED).save(file, "JPEG")

    pixels = decode_message(SimpleNamespace(format=name, data=file.getvalue()))

    assert np.abs(pixels.astype(int) - RED).max() <= 2


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (raw("rgb8", bytes(17), step=9), "shorter than the 18 bytes"),
        (raw("rgb8", RGB, step=0), "step is 0"),
        (raw("rgb8", RGB, width=0), "empty"),
        (raw("rgb8", RGB, width=20_000, height=20_000), "over the limit"),
        (raw("hsv8", RGB), "'hsv8' is not supported"),
        (raw("16UC1", WIDE[..., 0]), "depth image"),
        (raw("32FC1", bytes(24)), "depth image"),
        (raw("nv12", bytes(9), step=3), "cannot be 3x2"),
        (SimpleNamespace(format="16UC1; compressedDepth png", data=b"x"), "depth image"),
        (SimpleNamespace(format="jpeg", data=b"garbage"), "not a picture"),
        (SimpleNamespace(format="jpeg", data=b""), "not a picture"),
    ],
)
def test_a_bad_image_names_its_fault(message, cause):
    with pytest.raises(ImageError, match=cause):
        decode_message(message)


@given(
    st.sampled_from(["rgb8", "bgra16", "mono8", "bayer_rggb8", "yuyv", "nv12", "nv24"]),
    st.binary(max_size=200),
    *[st.integers(0, 6)] * 2,
    st.integers(0, 30),
)
def test_any_header_gives_a_picture_of_its_size_or_an_image_error(encoding, data, w, h, step):
    try:
        pixels = decode_message(raw(encoding, data, w, h, step))
    except ImageError:
        return
    assert (pixels.shape, pixels.dtype) == ((h, w, 3), np.uint8)


def packed(data):
    return SimpleNamespace(format="", data=data)


@given(st.sampled_from(["JPEG", "PNG", "WEBP", "BMP"]), st.data())
def test_a_damaged_file_gives_a_picture_or_an_image_error(kind, data):
    Image.fromarray(np.tile(RGB, (8, 8, 1))).save(file := io.BytesIO(), kind)
    damaged = bytearray(file.getvalue())
    places = st.integers(0, len(damaged) - 1)
    for place, value in data.draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=4)):
        damaged[place] = value

    try:
        pixels = decode_message(packed(bytes(damaged[: data.draw(st.none() | places)])))
    except ImageError:
        return
    assert (pixels.ndim, pixels.shape[2], pixels.dtype) == (3, 3, np.uint8)


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9), st.just(3))), st.integers(0, 7)
)
def test_any_picture_comes_back_from_padded_rows_in_either_channel_order(pixels, padding):
    height, width = pixels.shape[:2]
    for encoding, stored in (("rgb8", pixels), ("bgr8", pixels[..., ::-1])):
        rows = np.pad(stored.reshape(height, -1), [(0, 0), (0, padding)], constant_values=255)

        assert np.array_equal(decode_message(raw(encoding, rows, width, height)), pixels)


@pytest.mark.parametrize("side", [10_001, 30_000])
def test_a_file_that_would_unpack_to_too_much_is_refused_by_its_header_alone(side):
    Image.fromarray(RGB).save(file := io.BytesIO(), "JPEG")
    data = bytearray(file.getvalue())
    size = data.index(b"\xff\xc0") + 5
    data[size : size + 4] = side.to_bytes(2, "big") * 2
    data[data.index(b"\xff\xda") + 14 :] = b""

    with pytest.raises(ImageError, match="limit of 100 megapixels"):
        decode_message(packed(bytes(data)))
