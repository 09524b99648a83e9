from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from owl_ros.errors import SourceError
from owl_ros.pipeline.video_writer import VideoWriter
from owl_ros.sources import Frame, open_source
from owl_ros.sources.pacing import Pacer
from owl_ros.vision.image.pictures import jpeg


def test_frames_are_rgb_and_stamped_with_their_time(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (32, 16))
    for _ in range(3):
        writer.write(np.full((16, 32, 3), (0, 0, 255), np.uint8))
    writer.release()
    video = (tmp_path / "v.avi").rename(tmp_path / "run 12:30.AVI")

    frames = list(open_source(video, print))

    assert [frame.stamp for frame in frames] == [0, 10**8, 2 * 10**8]
    assert np.abs(frames[0].pixels.astype(int) - (255, 0, 0)).max() < 8


def test_the_pace_follows_a_change_of_speed_and_does_not_race_after_a_stall():
    now, speed = 0.0, 1.0
    pacer = Pacer(lambda: speed, lambda: now)
    pacer.advance(10)
    now = 4.0
    assert pacer.remaining() == 6
    speed = 2.0
    assert pacer.remaining() == 3

    now = 100.0
    assert pacer.remaining() == 0
    pacer.advance(2)
    assert 0.9 < pacer.remaining() <= 1


def write_video(path, codec, count=10):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 10, (64, 48))
    for index in range(count):
        writer.write(np.random.default_rng(index).integers(0, 256, (48, 64, 3), np.uint8))
    writer.release()
    return path


def test_a_camcorders_file_and_a_bare_stream_give_rising_stamps(tmp_path):
    camcorder = write_video(tmp_path / "a.ts", "mp4v").rename(tmp_path / "00001.MTS")
    (bare := tmp_path / "a.mjpeg").write_bytes(jpeg(np.zeros((48, 64, 3), np.uint8)) * 10)

    for path in (camcorder, bare):
        stamps = [frame.stamp for frame in open_source(path, pytest.fail)]
        assert len(stamps) == 10 and min(np.diff(stamps)) > 0


def test_a_bare_h264_stream_is_read(tmp_path):
    """Each picture is one uncompressed macroblock, which needs no encoder."""
    parameters = bytes.fromhex("00000001 6742000af841a2 00000001 68ce3880")
    macroblocks = b"\x0d\x00".join([bytes([128]) * 384] * 48)
    picture = bytes.fromhex("00000001 05888421a0") + macroblocks + b"\x80"
    (path := tmp_path / "a.h264").write_bytes(parameters + picture * 10)

    stamps = [frame.stamp for frame in open_source(path, pytest.fail)]

    assert len(stamps) == 10 and min(np.diff(stamps)) > 0


def test_only_a_file_that_is_cut_short_is_called_so(tmp_path):
    data = (path := write_video(tmp_path / "a.mkv", "MJPG", 40)).read_bytes()
    rate = bytes.fromhex("23e38384") + (10**8).to_bytes(4, "big")  # Matroska's DefaultDuration
    assert rate in data
    path.write_bytes(data.replace(rate, rate[:4] + (10**8 // 3).to_bytes(4, "big")))
    source = open_source(path, pytest.fail)
    assert len(list(source)) == 40 < len(source)

    path.write_bytes(data[: len(data) // 2])
    list(open_source(path, (warnings := []).append))
    assert "cut short" in warnings[0]


def test_a_written_video_lasts_as_long_as_frames_of_a_varying_rate(tmp_path):
    seconds = [*np.arange(30) / 30, *np.arange(1, 5, 0.2)]
    with closing(VideoWriter(tmp_path / "out.mp4", tmp_path / "in")) as writer:
        for index, at in enumerate(seconds):
            pixels = np.full((48, 64, 3), 5 * index, np.uint8)
            frame = Frame(pixels, 0, round(at * 1e9), "")
            writer.add(SimpleNamespace(frame=frame, drawn=pixels.copy))

    frames = list(open_source(tmp_path / "out.mp4", pytest.fail))

    assert frames[-1].stamp / 1e9 == pytest.approx(5, abs=0.1)
    shown = min(frames, key=lambda frame: abs(frame.stamp - 3.1e9))
    assert shown.pixels.mean() == pytest.approx(5 * 40, abs=10)
    assert [file.name for file in tmp_path.iterdir()] == ["out.mp4"]


def test_a_gif_of_too_many_pixels_is_refused(tmp_path):
    Image.new("P", (2, 2)).save(path := tmp_path / "a.gif")
    data = path.read_bytes()
    path.write_bytes(data[:6] + (11_000).to_bytes(2, "little") * 2 + data[10:])

    with pytest.raises(SourceError, match="limit of 100 megapixels"):
        open_source(path, print)
