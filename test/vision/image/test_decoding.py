import gzip
import io
import struct
from itertools import groupby
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from owl_ros.errors import ImageError
from owl_ros.vision.image.decoding import decode_depth, decode_message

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
        (SimpleNamespace(format="h264", data=b"\0\0\0\1\x67\x64"), "H.264.*raw or JPEG topic"),
        (SimpleNamespace(format="", data=b"\0\0\0\x18ftypheic\0\0"), "HEIC.*JPEG or PNG"),
        (SimpleNamespace(format="zstd", data=b"short"), "zstd image is damaged"),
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


GREY = np.random.default_rng(0).integers(3, 194, (24, 32)).astype(np.uint8)


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_sensor_of_any_depth_gives_the_8_bit_picture(bits):
    wide = (GREY.astype("<u2") << (bits - 8)) + 3

    assert (decode_message(raw("mono16", wide, 32, 24))[..., 0] == GREY).all()
    assert (decode_message(packed(png(wide)))[..., 0] == GREY).all()
    opaque = np.dstack([wide, wide, wide, np.full_like(wide, 65535)])
    assert (decode_message(raw("rgba16", opaque, 32, 24))[..., 0] == GREY).all()


def test_a_hot_pixel_does_not_darken_the_rest_and_a_setting_fixes_the_depth():
    wide = np.tile(GREY, (4, 4)).astype("<u2") * 16 + 3
    wide[0, 0] = 65535

    assert (decode_message(raw("mono16", wide, 128, 96))[-24:, -32:, 0] == GREY).all()
    assert (decode_message(raw("mono16", wide, 128, 96), bits=14)[-24:, -32:, 0] == GREY // 4).all()


def test_a_thermal_image_gets_contrast_once_a_setting_says_that_it_is_a_picture():
    message = raw("16UC1", 7800 + 2 * GREY.astype("<u2"), 32, 24)
    with pytest.raises(ImageError, match="allow_16uc1:=true"):
        decode_message(message)

    pixels = decode_message(message, allow_16uc1=True)[..., 0]

    assert pixels.std() >= GREY.std() and np.corrcoef(pixels.flat, GREY.flat)[0, 1] > 0.999


def test_the_noise_of_a_blank_thermal_image_is_not_amplified():
    assert np.ptp(decode_message(raw("mono16", 7800 + GREY.astype("<u2") % 8, 32, 24))) <= 8


@pytest.mark.parametrize("encoding", ["bayer_rggb8", "bayer_gbrg8", "bayer_grbg16"])
def test_a_compressed_mosaic_has_the_colours_of_the_raw_one(encoding):
    mosaic = GREY if encoding.endswith("8") else GREY.astype("<u2") * 16 + 1
    message = SimpleNamespace(format=f"{encoding}; png compressed ", data=png(mosaic))
    assert np.array_equal(decode_message(message), decode_message(raw(encoding, mosaic, 32, 24)))

    message.format += "mono8"  # It was turned into grey before it was compressed.
    assert (decode_message(message) == GREY[..., None]).all()


def zstd(encoding, values, compress):
    height, width = values.shape[:2]
    header = struct.pack("<IIBII", height, width, 0, values[0].nbytes, len(encoding))
    return SimpleNamespace(format="zstd", data=header + encoding + compress(values.tobytes()))


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_the_zstd_transport_gives_the_raw_image(compress):
    assert np.array_equal(decode_message(zstd(b"rgb8", RGB, compress)), RGB)
    assert decode_depth(zstd(b"16UC1", np.array([[1500]], "<u2"), compress)) == 1.5


def rvl(values):
    numbers, previous, runs = (
        [],
        0,
        [list(run) for _, run in groupby(values.ravel().tolist(), bool)],
    )
    runs = [[]] * bool(runs[0][0]) + runs + [[]] * (not runs[-1][0])
    for zeros, others in zip(runs[::2], runs[1::2], strict=True):
        numbers += [len(zeros), len(others)]
        for value in others:
            numbers.append(2 * abs(value - previous) - (value < previous))
            previous = value
    digits = [f"{number:o}"[::-1] for number in numbers]
    nibbles = "".join(f"{int(d) + 8 * (i < len(n)):x}" for n in digits for i, d in enumerate(n, 1))
    words = np.frombuffer(bytes.fromhex(nibbles + "0" * (-len(nibbles) % 8)), ">u4")
    return struct.pack("<II", *values.shape[::-1]) + words.astype("<u4").tobytes()


@given(arrays(np.uint16, (5, 7), elements=st.just(0) | st.integers(1, 65535)))
def test_every_depth_transport_gives_the_raw_depths(millimetres):
    expected, header = decode_depth(raw("16UC1", millimetres, 7, 5)), bytes(12)
    for name, data in {
        "16UC1; compressedDepth": header + png(millimetres),
        "16UC1; compressedDepth rvl": header + rvl(millimetres),
        "16UC1; png compressed ": png(millimetres),
    }.items():
        found = decode_depth(SimpleNamespace(format=name, data=data))
        assert np.array_equal(found, expected, equal_nan=True)


@pytest.mark.parametrize("codec", [png, rvl])
def test_float_depth_comes_back_from_its_inverse_quantisation(codec):
    a, b = 10100.0, -1009.0
    data = struct.pack("<iff", 0, a, b) + codec(np.array([[a / 2 + b, 0]], np.uint16))

    found = decode_depth(
        SimpleNamespace(format=f"32FC1; compressedDepth {codec.__name__}", data=data)
    )

    assert found[0] == pytest.approx([2, np.nan], nan_ok=True)


@given(st.binary(max_size=60))
def test_damaged_rvl_gives_depths_or_an_image_error(data):
    header = bytes(12) + struct.pack("<II", 3, 2)
    try:
        found = decode_depth(
            SimpleNamespace(format="16UC1; compressedDepth rvl", data=header + data)
        )
    except ImageError:
        return
    assert found.shape == (2, 3)


def test_depth_that_was_compressed_as_a_picture_is_refused():
    with pytest.raises(ImageError, match="holds no depths"):
        decode_depth(SimpleNamespace(format="16UC1; jpeg compressed mono8", data=png(GREY)))
