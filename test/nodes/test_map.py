"""Masks, points and the object map in the nodes."""

import numpy as np
import pytest
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from owl_ros.msg import ObjectEvent, ObjectList
from owl_ros.nodes.topics import latched
from owl_ros.pipeline.offline import label_source
from owl_ros.srv import FindObjects
from support import room
from support.bags import link
from support.room import Prop
from support.ros import eventually, image
from support.stage import calibration, depth

BEFORE = {"cup": Prop(-0.6), "gear": Prop(0), "key": Prop(0.6), "person": Prop(0, 1.6)}
AFTER = {"cup": Prop(-0.6), "gear": Prop(0, 0.4)}
VIEWS = room.pan(BEFORE) + room.pan(AFTER, 0.2, -0.2)


@pytest.fixture
def start_map(start, calibrated_profile, tmp_path):
    settings = {"profile": calibrated_profile.folder, "state": tmp_path / "s.db", **room.SETTINGS}
    return lambda **more: start(**settings | more)


def test_a_replayed_bag_is_mapped_as_offline_and_the_ids_outlast_a_restart(
    start_map, probe, calibrated_profile, tmp_path
):
    bag = room.write(tmp_path / "bag", VIEWS)
    agent = start_map(source=bag, lock_step="true", masks="true")
    events = probe.listen(ObjectEvent, f"{agent.namespace}/object_events")
    masks = probe.listen(Image, f"{agent.namespace}/masks")
    clouds = probe.listen(PointCloud2, f"{agent.namespace}/points")
    assert agent.finish() == 0
    eventually(lambda: len(agent.labels) == len(masks) == len(clouds) == len(VIEWS))

    values = {"profile": str(calibrated_profile.folder), **room.SETTINGS}
    offline = [r.verdicts.class_id.tolist() for r in label_source(bag, values, pytest.fail)]
    assert [[label.class_id for label in a.labels] for a in agent.labels] == offline
    ids = {round(e.object.position.x, 1): e.object.object_id for e in events[:3]}
    assert [event.sequence for event in events] == [1, 2, 3, 4, 5]
    assert {(e.type, e.object.object_id) for e in events[3:]} == {
        (ObjectEvent.MOVED, ids[0]),
        (ObjectEvent.GONE, ids[0.6]),
    }
    assert events[0].header.frame_id == "map" and bytes(events[0].picture.data[:2]) == b"\xff\xd8"

    labels, mask, cloud = agent.labels[-1], masks[-1], clouds[-1]
    assert mask.header == cloud.header == labels.header and mask.encoding == "mono8"
    indices = np.reshape(mask.data, (480, 640))
    points = np.frombuffer(cloud.data, "3<f4,4u1,<u4,<i4")
    assert [field.name for field in cloud.fields] == ["x", "y", "z", "rgb", "track_id", "class_id"]
    for index, label in enumerate(labels.labels):
        box, own = label.box, points[points["f2"] == label.track_id]
        assert indices[int(box.y + box.height / 2), int(box.x + box.width / 2)] == index + 1
        assert len(own) == pytest.approx(75 * 75, rel=0.1) and (own["f3"] == label.class_id).all()
        assert own["f0"].mean(axis=0) == pytest.approx(
            [label.position.x, label.position.y, 2], abs=0.01
        )
        assert np.median(own["f1"], axis=0)[:3].tolist() == (
            [0, 255, 0] if label.name == "cup" else [255, 0, 0]
        )

    agent = start_map(use_composition="true")
    lists = probe.listen(ObjectList, f"{agent.namespace}/objects", latched())
    markers = probe.listen(MarkerArray, f"{agent.namespace}/object_markers", latched())

    def find(**fields):
        return probe.call(FindObjects, f"{agent.namespace}/find_objects", **fields)

    found = find(include_gone=True)
    assert {(o.object_id, o.status) for o in found.objects} == {
        (ids[-0.6], 0),
        (ids[0], 0),
        (ids[0.6], 1),
    }
    assert eventually(lambda: lists)[-1].objects == sorted(found.objects, key=lambda o: o.object_id)
    assert len(eventually(lambda: markers)[-1].markers) == 1 + 2 * 2
    [cup] = find(text="Cup", min_score=0.9, with_pictures=True).objects
    assert (cup.position.x, cup.position.y, cup.position.z) == pytest.approx((-0.6, 2, 1), abs=0.02)
    assert "meant for the state" in find(state_uuid="other").message

    assert "forgot 3 objects" in probe.call(Trigger, f"{agent.namespace}/clear_objects").message
    eventually(lambda: not lists[-1].objects)


@pytest.mark.parametrize(
    ("transforms", "cause"),
    [
        (lambda seconds: [], "/tf"),
        (
            lambda seconds: [link("odom", "cam", seconds), link("map", "base", seconds)],
            "unconnected",
        ),
        (lambda seconds: [link("map", "cam", seconds, (np.nan, 0, 0))], "NaN"),
    ],
)
def test_without_a_pose_labels_go_on_and_the_cause_is_named(start_map, probe, transforms, cause):
    agent, look = live(start_map, probe)
    eventually(lambda: look(transforms).labels and cause in agent.health("extractor")["message"])
    assert "the map is not updated" in eventually(lambda: cause in agent.log and agent.log)
    assert not probe.call(FindObjects, f"{agent.namespace}/find_objects").objects


def test_a_map_without_depth_is_reported(start_map, probe):
    agent = start_map(depth_topic="", use_composition="true")
    assert agent.show(probe.camera("/image"), room.render(VIEWS[0])[0]).labels
    eventually(lambda: "needs depth" in agent.health("extractor").get("message", ""))
    assert "needs depth" in agent.log


def test_objects_list_their_tracks_and_a_new_map_id_starts_a_new_map(start_map, probe):
    agent, look = live(start_map, probe)
    lists = probe.listen(ObjectList, f"{agent.namespace}/objects", latched())

    eventually(lambda: lists)

    def mapped(map_id):
        labels, newest = look(lambda seconds: [room.pose(VIEWS[0], seconds)]), lists[-1]
        tracks = {track.track_id for each in newest.objects for track in each.tracks}
        wanted = {label.track_id for label in labels.labels if label.name != "unknown"}
        is_whole = len(tracks) == 3 and tracks == wanted and newest.map_id == map_id
        return is_whole and {each.object_id for each in newest.objects}

    assert eventually(lambda: mapped("")) == {1, 2, 3}
    assert agent.set("extractor", "map_id", "second").successful
    assert eventually(lambda: mapped("second")) == {4, 5, 6}


def live(start_map, probe):
    """Starts an agent, and gives a function that shows it the first view with these links."""
    probe.camera("/camera_info", CameraInfo, latched()).publish(calibration())
    agent = start_map(use_composition="true", image_reliability="reliable", key_frames="false")
    agent.await_manager()
    eventually(lambda: agent.health("extractor").get("message"))
    camera, depths, tf = (
        probe.camera("/image"),
        probe.camera("/depth"),
        probe.camera("/tf", TFMessage),
    )
    (pixels, millimetres), clock = room.render(VIEWS[0]), iter(np.arange(1, 10**4, room.PERIOD))

    def look(transforms):
        stamp = round((seconds := next(clock)) * 10**9)
        if links := transforms(seconds):
            tf.publish(room.serialised(links))
        depths.publish(depth(millimetres / 1000, stamp))
        return agent.send(camera, image(pixels, stamp))

    return agent, look


def test_robots_with_one_map_id_share_their_objects(start, probe, calibrated_profile, tmp_path):
    profile = calibrated_profile.folder
    manager = start(profile=profile, role="manager", state=tmp_path / "s.db")
    for name, props in [("first", BEFORE), ("second", BEFORE | {"taxi": Prop(0, 0.4)})]:
        source = {"source": room.write(tmp_path / name, room.pan(props)), "lock_step": "true"}
        fleet = {"role": "robot", "manager_namespace": manager.namespace, "map_id": "hall"}
        robot = start(profile=profile, use_composition="true", **source, **fleet, **room.SETTINGS)
        assert robot.finish() == 0
    found = probe.call(FindObjects, f"{manager.namespace}/find_objects")
    assert found.map_id == "hall"
    assert [(each.object_id, each.sightings) for each in found.objects] == [
        (1, 16),
        (2, 16),
        (3, 16),
        (4, 8),
    ]
