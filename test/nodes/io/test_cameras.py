import array
import os

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CompressedImage, Image

from owl_ros.msg import Label
from owl_ros.nodes.conversions import to_time
from owl_ros.vision.image.decoding import decode_message
from owl_ros.vision.image.pictures import COLOURS, jpeg
from support.command import OWL
from support.ros import eventually, image
from support.things import EAGER, KNOWN, picture

TOPIC = "/camera/image_raw"


def compressed(data, stamp):
    header = image(picture("cup"), stamp).header
    return CompressedImage(header=header, format="", data=array.array("B", data))


def test_a_frame_comes_back_labelled_and_drawn_under_its_own_header(start, probe):
    agent, camera = start(), probe.camera(TOPIC)
    overlays = probe.listen(Image, f"{agent.namespace}/annotated")
    agent.await_manager()
    frame = image(picture("cup", 100, (320, 240)), 123_000_000_456)

    labels = agent.send(camera, frame)

    assert (labels.header.stamp.sec, labels.header.stamp.nanosec) == (123, 456)
    assert (labels.header.frame_id, labels.camera) == ("cam", TOPIC)
    assert labels.state_uuid == agent.classes[-1].state_uuid != ""
    [label] = labels.labels
    assert (label.kind, label.class_id, label.name) == (Label.KNOWN, KNOWN.index("cup"), "cup")
    assert (label.box.x, label.box.y, label.box.width, label.box.height) == (0, 0, 320, 240)
    assert (label.computed_at, label.objectness) == (frame.header.stamp, 1)
    overlay = eventually(lambda: overlays)[0]
    assert overlay.header == frame.header
    assert tuple(decode_message(overlay)[120, 0]) == COLOURS[Label.KNOWN]


def test_every_kind_of_camera_is_heard_with_no_setting_and_they_share_classes(start, probe):
    agent = start(image_topic="/left,/right,/far/jpeg", **EAGER)
    left, right = probe.camera("/left"), probe.camera("/right", qos=qos_profile_sensor_data)
    overlays = probe.listen(Image, f"{agent.namespace}/annotated/right")
    agent.await_manager()
    far = probe.camera("/far/jpeg", CompressedImage)  # Late, and its name gives no hint

    one = agent.send(left, image(picture("cup"), 5))
    other = agent.send(right, image(picture("bolt"), 5))
    third = agent.send(far, compressed(jpeg(picture("door", 0, (128, 128))), 5))

    assert [m.labels[0].name for m in (one, other, third)] == ["cup", "bolt", "door"]
    assert len({m.labels[0].track_id for m in (one, other, third)}) == 3
    for view in range(40):
        agent.show(left, picture("gear", view))
    eventually(lambda: agent.show(right, picture("gear", 99)).labels[0].kind == Label.DISCOVERED)
    assert eventually(lambda: overlays)


def test_two_agents_share_nothing(start, probe):
    learner, bystander = start(image_topic="/a", **EAGER), start(image_topic="/b", **EAGER)
    a, b = probe.camera("/a"), probe.camera("/b")
    learner.await_manager()
    bystander.await_manager()
    for view in range(40):
        learner.show(a, picture("gear", view))
    eventually(lambda: learner.events)

    seen = bystander.show(b, picture("gear", 99))

    assert seen.labels[0].kind == Label.UNKNOWN
    assert seen.state_uuid != learner.labels[-1].state_uuid


def test_bad_frames_are_counted_and_named_once_and_the_next_frame_works(start, probe):
    agent = start(image_topic="/raw,/raw/compressed")
    raw, packed = probe.camera("/raw"), probe.camera("/raw/compressed", CompressedImage)
    agent.show(raw, picture("cup"))
    agent.send(packed, compressed(jpeg(picture("cup")), 1))
    faults = [
        ({"data": array.array("B", b"short")}, "the buffer is shorter"),
        ({"step": 0}, "step is 0"),
        ({"width": 0}, "the image is empty"),
        ({"encoding": "rgb9"}, "'rgb9' is not supported"),
        ({"encoding": "16UC1"}, "is a depth image"),
    ]

    for fields, cause in faults * 2:
        frame = image(picture("cup"), 2)
        for name, value in fields.items():
            setattr(frame, name, value)
        raw.publish(frame)
        eventually(lambda cause=cause: cause in agent.health("extractor").get("message", ""))
        assert agent.show(raw, picture("bolt")).labels[0].name == "bolt"
    packed.publish(compressed(b"garbage", 3))

    eventually(lambda: agent.health("extractor")["frames_dropped"] == "11")
    assert all(cause in agent.log for _, cause in faults)
    assert "is not a picture" in agent.log


def test_a_stream_of_one_fault_gives_one_warning(start, probe):
    agent, camera = start(), probe.camera(TOPIC)
    agent.show(camera, picture("cup"))
    for width in range(100, 110):
        frame = image(picture("cup"), 2)
        frame.width = width
        camera.publish(frame)
        agent.show(camera, picture("cup"))
    camera.publish(frame)
    eventually(lambda: "dropped a frame" in agent.log)

    assert agent.log.count("dropped a frame") == 1


def test_a_mistyped_topic_is_named_beside_those_that_exist(start, probe):
    probe.camera("/front/image_raw")
    agent = start(image_topic="front/imgae_raw")

    eventually(lambda: agent.health("extractor").get("level") == DiagnosticStatus.WARN)
    eventually(lambda: "nothing publishes" in agent.log)

    assert f"nothing publishes images on {agent.namespace}/front/imgae_raw" in agent.log
    assert "Image topics that exist: /front/image_raw." in agent.log


def test_the_newest_frame_of_a_burst_is_always_labelled(start, probe, built_in):
    agent, camera = start(profile="frames", image_reliability="reliable"), probe.camera(TOPIC)
    agent.show(camera, picture("cup"))
    agent.labels.clear()

    for second in range(100, 200):
        camera.publish(image(picture("cup"), second * 10**9))

    eventually(lambda: agent.labels and agent.labels[-1].header.stamp.sec == 199)
    assert len(agent.labels) < 100


def test_labels_go_on_when_stamps_restart_and_the_clock_stands_still(start, probe):
    agent, camera = start(use_sim_time="true", **EAGER), probe.camera(TOPIC)
    probe.camera("/clock", Clock).publish(Clock(clock=to_time(100 * 10**9)))
    agent.await_manager()
    for view in range(40):
        before = agent.send(camera, image(picture("gear", view), 100 * 10**9 + view * 10**8))
    eventually(lambda: agent.events)

    def again():
        label = agent.send(camera, image(picture("gear", 0), 100 * 10**9)).labels[0]
        return label.kind == Label.DISCOVERED and label

    assert eventually(again).track_id > before.labels[0].track_id
    assert agent.get("manager", "learn_every") == EAGER["learn_every"]


def test_a_nan_from_the_network_is_unknown_and_is_not_stored(start, probe):
    agent, camera = start(), probe.camera(TOPIC)
    agent.await_manager()

    [label] = agent.show(camera, np.full((32, 32, 3), 90, np.uint8)).labels

    assert (label.kind, label.class_id, label.score) == (Label.UNKNOWN, -1, 0)
    eventually(lambda: int(agent.health("manager").get("frames", 0)))
    assert agent.health("manager")["residuals"] == "0"


def test_one_allowed_core_gives_one_thread_and_the_device_is_said(start, probe):
    core = str(min(os.sched_getaffinity(0)))
    agent, camera = start(command=("taskset", "-c", core, OWL, "run")), probe.camera(TOPIC)

    assert agent.show(camera, picture("cup")).labels[0].name == "cup"

    assert eventually(lambda: agent.health("extractor").get("threads")) == "1"
    assert f"runs on {agent.health('extractor')['device']} (threads: 1)" in agent.log
    assert "affinity" not in agent.log
