import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from owl_ros.errors import TransformError
from owl_ros.mapping.transforms import C, MissingTransform, TransformBuffer
from support.bags import link, tf_message


def yaw(degrees):
    return Rotation.from_euler("z", degrees, degrees=True).as_quat()


def add(buffer, *links):
    for one in links:
        buffer.add_message(tf_message(one), False)
    return buffer


def tree(*links, static=()):
    buffer = TransformBuffer()
    buffer.add_message(tf_message(*static), True)
    return add(buffer, *links)


def drive(times, parent="map", child="cam", offset=0):
    """At 1 m/s along x."""
    return [link(parent, child, seconds, (seconds + offset, 0, 0)) for seconds in times]


def pose(buffer, seconds, target="map", source="cam", **options):
    return buffer.lookup(target, source, round(seconds * 10**9), **options)


def x(*arguments, **options):
    return pytest.approx(pose(*arguments, **options)[0, 3])


def failure(*arguments, **options):
    """The message, and whether waiting may help."""
    with pytest.raises(TransformError) as raised:
        pose(*arguments, **options)
    return str(raised.value), isinstance(raised.value, MissingTransform)


def test_a_point_is_taken_through_the_common_ancestor_either_way():
    static = [link("/base", "cam", 99, (1, 0, 0.5)), link("map", "/dock", 0, (0, 1, 0), yaw(180))]
    stale_above = link("earth", "map", 0)
    buffer = tree(link("map", "base", 10, (2, 0, 0), yaw(90)), stale_above, static=static)

    assert pose(buffer, 10, "/map", "/cam") @ [1, 0, 0, 1] == pytest.approx([2, 2, 0.5, 1])
    assert pose(buffer, 10, "dock", "cam") @ [1, 0, 0, 1] == pytest.approx([-2, -1, 0.5, 1])
    assert pose(buffer, 10, "cam", "dock") @ [-2, -1, 0.5, 1] == pytest.approx([1, 0, 0, 1])
    assert np.array_equal(pose(TransformBuffer(), 10, "cam", "cam"), np.eye(4))


@pytest.mark.parametrize("seed", range(5))
def test_interpolation_is_scipys_slerp_whatever_the_quaternions_sign_and_length(seed):
    ends = Rotation.from_quat(np.random.default_rng(seed).normal(size=(2, 4)))
    first, second = ends.as_quat()
    buffer = tree(link("map", "cam", 2, (4, 8, 0), -2 * second), link("map", "cam", 1, xyzw=first))

    found = pose(buffer, 1.25)

    assert found[:3, :3] == pytest.approx(Slerp([1, 2], ends)(1.25).as_matrix())
    assert found[:, 3] == pytest.approx([1, 2, 0, 1])


def test_a_late_sample_takes_its_place_and_a_repeated_stamp_is_replaced():
    buffer = tree(*drive([1, 2]), *drive([1.5], offset=5), *drive([1.5], offset=1))

    assert [x(buffer, seconds) for seconds in (1.25, 1.5, 2)] == [1.75, 2.5, 2]


def test_the_ends_of_a_link_are_held_only_briefly():
    buffer = tree(*drive([10, 11]))

    assert (x(buffer, 9.96), x(buffer, 11.04)) == (10, 11)
    assert failure(buffer, 11.04, hold=False)[1]
    for seconds, cause, may_be_late in [
        (11.2, "map -> cam is stale: 0.20 s older", True),
        (15, "map -> cam is stale: 4.00 s older", False),
        (2, "map -> cam begins 8.00 s after", False),
    ]:
        message, is_missing = failure(buffer, seconds)
        assert cause in message
        assert is_missing == may_be_late


def test_a_long_gap_is_not_interpolated():
    buffer = tree(*drive([1, 2, 6, 7]))

    message, is_missing = failure(buffer, 3)

    assert "stale: 1.00 s" in message
    assert not is_missing
    assert x(buffer, 6.5) == 6.5


def test_a_slow_localiser_is_held_while_it_is_steady_and_odometry_goes_on():
    odometry = drive(np.arange(8, 13, 0.1), "odom", "cam")
    buffer = tree(*odometry, link("map", "odom", 9, (0.98, 0, 0)), *drive([10], "map", "odom", -9))

    assert x(buffer, 11.2) == 12.2
    assert "map -> odom is stale: 2.00 s" in failure(buffer, 12)[0]
    add(buffer, link("map", "odom", 11, (1.3, 0, 0)))
    assert "map -> odom is stale: 0.50 s" in failure(buffer, 11.5)[0]
    add(buffer, link("map", "odom", 12, (1.3, 0, 0)))
    assert x(buffer, 12.5) == 13.8


def test_odometry_that_stops_is_not_held_under_a_future_dated_localiser():
    corrections = [link("map", "odom", seconds, (1, 0, 0)) for seconds in (10, 11)]
    buffer = tree(*corrections, link("odom", "cam", 10.1), link("odom", "cam", 10.2))

    assert x(buffer, 10.15) == 1
    assert "odom -> cam is stale: 0.30 s" in failure(buffer, 10.5)[0]


def test_a_frame_has_the_parent_that_it_had_at_the_stamp():
    static = [link("map", "shelf", 0, (10, 0, 0)), link("map", "hand", 0, (20, 0, 0))]
    buffer = tree(*drive([1, 2], "shelf"), *drive([3, 4], "hand"), static=static)

    assert [x(buffer, seconds) for seconds in (1.5, 2.5, 3.5)] == [11.5, 12, 23.5]


def test_when_time_goes_back_nothing_of_the_earlier_run_is_used():
    first_run = [*drive(range(20), "map", "odom", 100), *drive(range(20), "odom", "cam", 100)]
    buffer = tree(*first_run, *drive([0.5, 1.5], "odom", "cam"))

    assert "map -> odom has not come since time went back" in failure(buffer, 1)[0]
    add(buffer, *drive([0.5, 1.5], "map", "odom"))
    assert x(buffer, 1) == 2


def test_a_link_recovers_from_a_stamp_far_in_the_future():
    assert x(tree(*drive([1, 2, 2e9, 3, 4])), 3.5) == 3.5


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        ({"xyz": (math.nan, 0, 0)}, "is NaN or infinite"),
        ({"xyz": (0, 0, -math.inf)}, "is NaN or infinite"),
        ({"xyzw": (0, 0, 1e300, 1)}, "is NaN or infinite"),
        ({"xyzw": (0, 0, 0, 0)}, "has a zero quaternion"),
    ],
)
def test_a_broken_sample_spoils_the_poses_around_it_and_no_others(broken, cause):
    buffer = tree(*drive([1]), link("map", "cam", 1.02, **broken), *drive([1.04, 2]))

    for seconds in (1.01, 1.02, 1.03):
        message, is_missing = failure(buffer, seconds)
        assert f"map -> cam {cause}" in message
        assert not is_missing
    assert [x(buffer, seconds) for seconds in (1, 1.04, 1.5)] == [1, 1.04, 1.5]


@pytest.mark.parametrize(
    ("links", "static", "cause", "may_be_late"),
    [
        ([], [], "no transform has come on /tf", True),
        ([("cam", "cam"), ("", "cam"), ("map", "")], [], "no transform has come on /tf", True),
        ([], [("base", "cam")], "no frame 'map'. Nothing has come on /tf.", True),
        ([("odom", "cam")], [], "set map_frame to one of: cam, odom", True),
        ([("map", "base")], [], "no frame 'cam'. Publish the camera's pose in one of: base", True),
        ([("map", "odom")], [("base", "cam")], "with the roots 'map' and 'base'", True),
        ([("a", "b"), ("b", "a")], [("a", "cam")], "a loop: a -> b -> a", False),
    ],
)
def test_a_broken_tree_is_explained(links, static, cause, may_be_late):
    buffer = tree(*(link(*pair, 1) for pair in links), static=[link(*pair) for pair in static])

    message, is_missing = failure(buffer, 1)

    assert cause in message
    assert is_missing == may_be_late


def test_an_image_without_a_frame_id_is_named():
    assert "has no frame_id" in failure(tree(*drive([1])), 1, source="")[0]


@pytest.mark.parametrize(
    ("times", "oldest"), [(range(100), 99 - C.history), (np.arange(C.max_samples + 1000) / 1000, 1)]
)
def test_old_samples_are_dropped(times, oldest):
    buffer = tree(*drive(times))

    assert x(buffer, oldest) == oldest
    assert "begins 0.50 s after" in failure(buffer, oldest - 0.5)[0]


def test_a_flood_of_frames_pushes_out_only_silent_dynamic_links():
    buffer = tree(static=[link("base", "cam")])
    for number in range(2 * C.max_links):
        add(buffer, link("cam", f"tag{number}", 1), *drive([1], "map", "base"))

    assert x(buffer, 1, source=f"tag{2 * C.max_links - 1}") == 1
    message, _ = failure(buffer, 1, source="tag0")
    assert "no frame 'tag0'" in message
    assert len(message) < 300


def test_a_lookup_sees_whole_messages_while_another_thread_adds_them():
    def message(offset):
        return tf_message(*drive([1], "map", "odom", offset), *drive([1], "odom", "cam", -offset))

    buffer = tree(*drive([1], "map", "odom"), *drive([1], "odom", "cam"))
    with ThreadPoolExecutor() as pool:
        adding = pool.submit(lambda: [buffer.add_message(message(n), False) for n in range(5000)])
        while not adding.done():
            assert x(buffer, 1) == 2
        adding.result()
