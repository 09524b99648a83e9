"""Objects mode in the nodes, with depth."""

import threading
from itertools import count

import numpy as np
import pytest
from sensor_msgs.msg import CameraInfo
from visualization_msgs.msg import Marker, MarkerArray

from owl_ros.nodes.topics import latched
from owl_ros.pipeline.offline import label_source
from owl_ros.srv import SetClasses, TeachClass
from support.bags import write_bag
from support.ros import eventually, image
from support.stage import calibration, depth, scene

CUP = scene(cup=(400, 200, 40, 80))
PLACE = pytest.approx((0.4, 0, 2), abs=1e-3)


def position(labels):
    [label] = labels.labels
    return (label.position.x, label.position.y, label.position.z) if label.has_position else None


@pytest.fixture
def start_objects(start, stage_profile):
    settings = {"use_composition": "true", "image_reliability": "reliable"}
    return lambda **more: start(profile=stage_profile.folder, **settings, **more)


def test_positions_follow_the_latest_calibration_and_the_nearest_depth(start_objects, probe):
    info = probe.camera("/rgb/camera_info", CameraInfo, latched())
    info.publish(calibration())  # Once, before the agent is there
    agent = start_objects(image_topic="/rgb/image_raw", depth_topic="/depth")
    camera, depths, seconds = probe.camera("/rgb/image_raw"), probe.camera("/depth"), count(1)
    markers = probe.listen(MarkerArray, f"{agent.namespace}/markers")

    def look(*metres, **kind):
        stamp = next(seconds) * 10**9
        late = threading.Timer(
            0.01, lambda: metres and depths.publish(depth(*metres, stamp + 10**7, **kind))
        )
        late.start()
        labels = agent.send(camera, image(CUP, stamp))
        late.join()
        return position(labels)

    assert eventually(lambda: look(2)) == PLACE
    box, text = eventually(
        lambda: look(2) and len(markers[-1].markers) == 2 and markers[-1]
    ).markers
    assert (box.header.frame_id, box.pose.position.z, text.text) == ("cam", 2, "cup")
    assert eventually(lambda: look(2, encoding="32FC1", size=(320, 240))) == PLACE
    assert look(0) is None
    eventually(lambda: any(m.action == Marker.DELETE for a in markers for m in a.markers))

    for k in ([np.nan] * 9, [0] * 9):
        info.publish(calibration(k))
        eventually(lambda: look(2) is None and "K on /rgb/camera_info is not valid" in agent.log)
    info.publish(calibration())
    assert eventually(lambda: look(2)) == PLACE
    assert agent.log.count("is not valid") == 1

    eventually(lambda: look(2, frame_id="infrared") is None and "is aligned" in agent.log)
    assert look() is None
    eventually(lambda: "no depth on /depth" in agent.health("extractor")["message"])
    eventually(lambda: "no depth on /depth" in agent.log)


def test_the_classes_are_set_while_it_runs(start_objects, probe):
    agent, camera = start_objects(classes="gear"), probe.camera("/camera/image_raw")
    pixels = scene(gear=(20, 20, 120, 120), key=(300, 200, 120, 120))
    agent.await_manager()

    def call(service, name, /, **fields):
        return probe.call(service, f"{agent.namespace}/{name}", **fields)

    def labels(version=0):
        shown = eventually(lambda: (a := agent.show(camera, pixels)).model_version >= version and a)
        return {(label.class_id, label.name, label.suggested_name) for label in shown.labels}

    assert labels() == {(0, "gear", ""), (-1, "unknown", "key")}
    eventually(lambda: int(agent.health("manager").get("frames", 0)))  # Labels come first.
    assert "2 objects" in call(TeachClass, "teach_class", name="which").message
    changed = call(SetClasses, "set_classes", names=["Küche 杯", "key", "Key"])
    assert list(changed.class_ids) == [1, 2, 2]
    assert labels(changed.model_version) == {(2, "key", ""), (-1, "unknown", "gear")}

    for names, cause in [([], "0 names"), (["a very long name for a cup"], "too long")]:
        refusal = call(SetClasses, "set_classes", names=names)
        assert not refusal.success and cause in refusal.message
    assert "too long" in agent.set("classifier", "never_learn", "a very long name for a cup").reason
    assert agent.set("classifier", "known_threshold", 0.99).successful
    eventually(lambda: (2, "key", "") not in labels())
    assert labels() and agent.set("extractor", "min_objectness", 0.9).successful
    eventually(lambda: (-1, "unknown", "gear") not in labels())


def test_a_replayed_bag_gives_positions(start_objects, tmp_path):
    millimetres = np.full((480, 640), 2000, np.uint16)
    messages = [
        message
        for stamp in range(10**9, 13 * 10**8, 10**8)
        for message in [("/image", stamp, CUP), ("/depth", stamp + 10**7, millimetres)]
    ]
    bag = write_bag(tmp_path / "bag", "ros1", messages, k=calibration().k)
    agent = start_objects(source=bag, image_topic="/image", depth_topic="/depth", lock_step="true")
    assert agent.finish() == 0
    eventually(lambda: len(agent.labels) == 3)
    assert list(map(position, agent.labels)) == [PLACE] * 3


@pytest.mark.parametrize("is_live", [False, True])
def test_a_bags_rectified_image_and_compressed_depth_give_the_position(
    start, stage_profile, tmp_path, is_live
):
    millimetres, depths = np.full((480, 640), 2000, np.uint16), "/depth/compressedDepth"
    pair = {depths: millimetres, "/image_rect": CUP}
    frames = [(topic, n * 10**8, pixels) for n in range(1, 9) for topic, pixels in pair.items()]
    k, p = [900, 0, 320, 0, 900, 240, 0, 0, 1], [500, 0, 320, 0, 0, 500, 240, 0, 0, 0, 1, 0]
    bag = write_bag(tmp_path / "bag", "mcap", frames, k=k, p=p)
    settings = {"profile": str(stage_profile.folder), "depth_topic": "/depth"}

    if is_live:
        agent = start(source=bag, lock_step="true", **settings)
        assert agent.finish() == 0
        assert position(agent.labels[-1]) == PLACE and "WARN" not in agent.log
    else:
        *_, last = label_source(bag, settings, pytest.fail)
        assert last.json_labels()[0]["position"] == PLACE
