import sqlite3
from contextlib import closing

import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore

from owl_ros.errors import SourceError
from owl_ros.sources import open_source
from support.bags import KINDS, TF_TYPE, link, write_bag
from support.things import picture, write_stream

FRAMES = [("/cam/image", 100 * 10**9 + 456 + view, picture("cup", view)) for view in range(20)]
EACH_SECOND = [("/cam/image", second * 10**9, picture("cup")) for second in (1, 2, 3)]
each_kind = pytest.mark.parametrize("kind", KINDS)


def storage_file(bag):
    return next(f for f in bag.iterdir() if f.suffix != ".yaml") if bag.is_dir() else bag


@each_kind
@pytest.mark.parametrize("bare", [False, True])
def test_each_kind_gives_the_same_frames_beside_a_type_that_is_not_installed(tmp_path, kind, bare):
    bag = write_bag(tmp_path / "bag", kind, FRAMES, stranger=True)

    frames = list(open_source(storage_file(bag) if bare else bag, pytest.fail))

    assert [(f.name, f.stamp, f.frame_id) for f in frames] == [(t, s, "cam") for t, s, _ in FRAMES]
    assert np.array_equal([f.pixels for f in frames], [pixels for _, _, pixels in FRAMES])


def test_a_bag_whose_recorder_was_killed_is_read_without_its_metadata(tmp_path):
    bag = write_bag(tmp_path / "bag", "db3", FRAMES)
    (bag / "metadata.yaml").unlink()

    assert len(list(open_source(bag, pytest.fail))) == len(FRAMES)


@each_kind
def test_several_image_topics_are_listed_and_one_can_be_picked(tmp_path, kind):
    bag = write_bag(tmp_path / "bag", kind, [*FRAMES, ("/rear", 200 * 10**9, picture("bolt"))])

    for topics in ([], ["/raer"]):
        with pytest.raises(SourceError, match="from: /cam/image, /rear"):
            open_source(bag, print, topics)
    assert [frame.name for frame in open_source(bag, print, ["rear"])] == ["/rear"]


@each_kind
def test_a_bag_without_images_lists_what_it_has(tmp_path, kind):
    with pytest.raises(SourceError, match=r"no image topic.*/wheel \(acme_msgs/msg/Wheel\)"):
        open_source(write_bag(tmp_path / "bag", kind, [], stranger=True), print)


def test_a_depth_topic_is_not_a_second_camera(tmp_path):
    depths = [("/cam/depth", stamp, np.full((4, 4), 900, np.uint16)) for _, stamp, _ in FRAMES]
    bag = write_bag(tmp_path / "bag", "mcap", [*depths, *FRAMES])

    assert {frame.name for frame in open_source(bag, pytest.fail)} == {"/cam/image"}


def carried(frame):
    """The topic, the child frame and x of each transform, as its CDR has them."""
    store = get_typestore(Stores.ROS2_HUMBLE)
    return [
        (companion.topic, one.child_frame_id, one.transform.translation.x)
        for companion in frame.companions
        for one in store.deserialize_cdr(companion.data, TF_TYPE).transforms
    ]


@pytest.mark.parametrize(
    ("kind", "tf_type"), [*((kind, TF_TYPE) for kind in KINDS), ("ros1", "tf/msg/tfMessage")]
)
def test_a_frame_carries_all_the_tf_that_was_recorded_before_the_next(tmp_path, kind, tf_type):
    tf = [("/tf", link("map", "base", (step + 0.5) / 100, (step, 0, 0))) for step in range(400)]
    tf.append(("/tf_static", link("base", "cam", 0.001, (7, 0, 0))))
    bag = write_bag(tmp_path / "bag", kind, EACH_SECOND, tf=tf, tf_type=tf_type)

    frames = list(open_source(bag, pytest.fail, tf=True))

    moves = [("/tf", "base", step) for step in range(400)]
    expected = [[("/tf_static", "cam", 7), *moves[:200]], moves[200:300], moves[300:]]
    assert [carried(frame) for frame in frames] == expected
    assert not any(frame.companions for frame in open_source(bag, pytest.fail))


@each_kind
def test_a_static_transform_that_was_recorded_late_serves_the_first_frame(tmp_path, kind):
    tf = [("/tf_static", link("base", "cam", at, (x, 0, 0))) for at, x in ((2.5, 1), (3.5, 2))]
    bag = write_bag(tmp_path / "bag", kind, EACH_SECOND, tf=tf)

    frames = open_source(bag, pytest.fail, tf=True)

    assert [carried(frame) for frame in frames] == [[("/tf_static", "cam", x)] for x in (1, 1, 2)]


def test_a_source_without_tf_gives_its_frames_all_the_same(tmp_path):
    bag = write_bag(tmp_path / "bag", "mcap", EACH_SECOND)
    write_stream(tmp_path / "in", ["cup"], range(3))

    for path in (bag, tmp_path / "in"):
        assert [carried(frame) for frame in open_source(path, pytest.fail, tf=True)] == [[]] * 3


def test_a_damaged_transform_is_named_and_costs_no_frame(tmp_path):
    tf = [("/tf_static", link("base", "cam", 0.5)), ("/tf", link("map", "base", 0.6))]
    bag = write_bag(tmp_path / "bag", "db3", EACH_SECOND, tf=tf)
    with closing(sqlite3.connect(storage_file(bag))) as db, db:
        db.execute("UPDATE messages SET data = substr(data, 1, 30) WHERE timestamp = 500000000")
    warnings = []

    frames = list(open_source(bag, warnings.append, tf=True))

    assert [carried(frame) for frame in frames] == [[("/tf", "base", 0)], [], []]
    assert [warning.split(":")[0] for warning in warnings] == ["skipping transforms on /tf_static"]


@pytest.mark.parametrize("name", ["aruco_images.bag", "fiducial_board_611.bag"])
def test_a_real_robots_compressed_frame_is_read(data, name):
    [frame] = open_source(data / "bags" / name, pytest.fail)

    assert frame.pixels.shape[1] >= 640
    assert frame.pixels.std() > 10
