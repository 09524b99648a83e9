"""Of a damaged recording, every frame that is whole comes out, and the rest is named."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from rosbags import rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from owl_ros.errors import SourceError
from owl_ros.sources import open_source
from support.bags import write_bag

PIXELS = np.random.default_rng(0).integers(0, 256, (40, 180, 240, 3), np.uint8)  # Several chunks
FRAMES = [("/cam", 10**9 + index, pixels) for index, pixels in enumerate(PIXELS)]
LAYOUTS = [
    *(("mcap", mode) for mode in ("", "storage", "message", "file")),
    *(("db3", mode) for mode in ("", "message", "file")),
    *(("ros1", codec) for codec in ("", "lz4", "bz2")),
]
each_layout = pytest.mark.parametrize(("kind", "compression"), LAYOUTS)


def record(path, kind="mcap", compression="", frames=FRAMES):
    """The bag, and its one file."""
    bag = write_bag(path, kind, frames, compression=compression)
    return bag, next(f for f in bag.iterdir() if f.suffix != ".yaml") if bag.is_dir() else bag


def read(path):
    """The numbers of the frames that come out, and the warnings."""
    warnings = []
    frames = list(open_source(path, warnings.append))
    numbers = [frame.stamp - 10**9 for frame in frames]
    assert numbers == sorted(set(numbers))
    assert all(np.array_equal(f.pixels, PIXELS[n]) for f, n in zip(frames, numbers, strict=True))
    return numbers, " ".join(warnings)


@each_layout
def test_a_bag_that_is_cut_off_gives_the_frames_before_the_cut(tmp_path, kind, compression):
    bag, file = record(tmp_path / "bag", kind, compression)
    (tmp_path / "bag/metadata.yaml").unlink(missing_ok=True)
    assert read(bag) == ([*range(40)], "")

    file.write_bytes(file.read_bytes()[: file.stat().st_size * 7 // 10])

    numbers, warnings = read(bag)
    assert numbers == [*range(len(numbers))] and 26 <= len(numbers) <= 28
    assert file.name in warnings and "cut" in warnings


def test_a_clock_that_steps_back_in_a_file_without_an_index_costs_no_frame(tmp_path):
    bag, file = record(tmp_path / "bag", frames=[*FRAMES[5:8], *FRAMES[:2]])
    data = file.read_bytes()
    file.write_bytes(data[:-28] + bytes(20) + data[-8:])  # The footer now points to no summary.

    assert [frame.stamp - 10**9 for frame in open_source(bag, pytest.fail)] == [5, 6, 7, 0, 1]


def test_a_bag_that_ends_after_a_whole_record_is_called_cut_too(tmp_path):
    bag, file = record(tmp_path / "bag", frames=FRAMES[:3])
    file.write_bytes(file.read_bytes()[:-37])  # The footer

    numbers, warnings = read(bag)

    assert numbers == [0, 1, 2] and "cut short" in warnings


@pytest.mark.parametrize("kind", ["mcap", "ros1", "db3"])
def test_damage_in_the_middle_costs_only_the_frames_near_it(tmp_path, kind):
    bag, file = record(tmp_path / "bag", kind)
    data = file.read_bytes()
    start, end = len(data) * 30 // 100, len(data) * 55 // 100
    file.write_bytes(data[:start] + b"\xff" * (end - start) + data[end:])
    warnings = []

    frames = {f.stamp - 10**9: f.pixels for f in open_source(bag, warnings.append)}

    assert all(np.array_equal(frames[n], PIXELS[n]) for n in [*range(9), *range(27, 40)])
    assert file.name in warnings[0]


@pytest.mark.parametrize("kind", ["mcap", "ros1", "db3"])
def test_a_bag_with_no_whole_message_is_refused_as_damaged(tmp_path, kind):
    bag, file = record(tmp_path / "bag", kind, frames=FRAMES[:1])
    file.write_bytes(file.read_bytes()[:30])

    with pytest.raises(SourceError, match="is damaged or cut short"):
        open_source(bag, print)


def test_splits_of_any_compression_are_read_in_order_and_the_lost_ones_named(tmp_path):
    (bag := tmp_path / "bag").mkdir()
    for number, mode in {0: "file", 2: "message", 9: "", 10: "storage"}.items():
        _, file = record(tmp_path / f"run_{number}", "mcap", mode, FRAMES[number : number + 1])
        shutil.copy(file, bag)
    (bag / "run_9.mcap.zstd").write_bytes(b"(\xb5/\xfd")  # It was being compressed.
    (bag / "run_11.mcap").touch()
    shutil.copy(bag / "run_9.mcap", bag / "copy of run_9.mcap")
    listed = "[run_0.mcap.zstd, run_1.mcap.zstd, run_2.mcap.zstd]"
    (bag / "metadata.yaml").write_text(
        f"rosbag2_bagfile_information:\n relative_file_paths: {listed}"
    )

    numbers, warnings = read(bag)

    assert numbers == [0, 2, 9, 10]
    assert all(name in warnings for name in ("run_1.mcap", "run_11.mcap is empty", "copy of"))


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("storage_identifier: mcap", 'storage_identifier: ""', ""),
        ("- bag.mcap", "- renamed.mcap", ""),
        ("relative_file_paths", "\0", "metadata.yaml is damaged"),
    ],
)
def test_wrong_metadata_costs_no_frame(tmp_path, old, new, warning):
    bag, _ = record(tmp_path / "bag", frames=FRAMES[:3])
    text = (bag / "metadata.yaml").read_text()
    assert old in text
    (bag / "metadata.yaml").write_text(text.replace(old, new))

    numbers, warnings = read(bag)

    assert numbers == [0, 1, 2] and warning in warnings and bool(warning) == bool(warnings)


def test_the_messages_in_a_killed_recorders_log_are_read(tmp_path):
    bag, file = record(tmp_path / "bag", "db3", frames=FRAMES[:3])
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        last = db.execute("SELECT * FROM messages WHERE id = 3").fetchone()
        db.execute("DELETE FROM messages WHERE id = 3")
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", last)
        killed = shutil.copytree(bag, tmp_path / "killed")

    assert read(killed) == ([0, 1, 2], "")


def test_a_video_topic_is_named_with_the_way_out(tmp_path):
    store, name = get_typestore(Stores.EMPTY), "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
    store.register(get_types_from_msg("uint8[] data", name))
    with rosbag2.Writer(tmp_path / "bag", version=8) as writer:
        writer.add_connection("/cam/ffmpeg", name, typestore=store)

    with pytest.raises(SourceError, match=r"FFMPEGPacket.*raw or JPEG topic"):
        open_source(tmp_path / "bag", print)
