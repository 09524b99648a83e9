import math
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosbags.typesys import Stores, get_typestore
from tf2_msgs.msg import TFMessage

from owl_ros.nodes.base import AgentNode, Health
from owl_ros.nodes.io.tf import TfFeed
from owl_ros.nodes.topics import latched
from support.bags import TF_TYPE, link, tf_message
from support.ros import eventually

STORE = get_typestore(Stores.ROS2_HUMBLE)


class Listener(AgentNode):
    name = "extractor"

    def configure(self):
        pass

    def activate(self):
        self.feed = TfFeed(self)

    def health(self):
        return Health("listening", warning=self.feed.warning)


@pytest.fixture
def listen():
    """Starts a node with a TfFeed, and gives the feed."""
    rclpy.init()
    node, executor, done = Listener(), SingleThreadedExecutor(), threading.Event()
    executor.add_node(node)

    def spin():
        while not done.is_set():
            executor.spin_once(timeout_sec=0.05)

    def listen(lock_step=False):
        node.set_parameters([Parameter("lock_step", value=lock_step)])
        node.trigger_configure()
        node.trigger_activate()
        pool.submit(spin)
        return node.feed

    with ThreadPoolExecutor() as pool:
        yield listen
        done.set()
    node.release()
    node.destroy_node()
    rclpy.shutdown()


def send(publisher, *links):
    publisher.publish(bytes(STORE.serialize_cdr(tf_message(*links), TF_TYPE)))


def broadcaster(probe, qos=1000):
    publisher = probe.node.create_publisher(TFMessage, "/tf", qos)
    eventually(publisher.get_subscription_count)
    return publisher


def at(seconds, child="cam"):
    """At 1 m/s along x."""
    return link("map", child, seconds, (seconds, 0, 0))


def x(feed, seconds, source="cam"):
    pose = feed.pose("map", source, round(seconds * 10**9))
    return None if pose is None else round(pose[0, 3], 6)


@pytest.mark.skipif(os.environ.get("ROS_DISTRO") == "humble", reason="Humble has no type hashes")
def test_the_installed_message_has_the_type_hash_of_the_real_one(probe, listen):
    listen()

    [endpoint] = eventually(lambda: probe.node.get_subscriptions_info_by_topic("/tf"))

    assert endpoint.topic_type == TF_TYPE
    assert str(endpoint.topic_type_hash) == STORE.hash_rihs01(TF_TYPE)


@pytest.mark.parametrize("reliability", [ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT])
def test_a_pose_joins_tf_to_static_links_that_were_latched_earlier(probe, listen, reliability):
    for one in (link("base", "head", 0, (10, 0, 0)), link("head", "cam", 0, (100, 0, 0))):
        send(probe.node.create_publisher(TFMessage, "/tf_static", latched()), one)
    feed = listen()
    tf = broadcaster(probe, QoSProfile(depth=10, reliability=reliability))

    assert eventually(lambda: send(tf, at(1, "base"), at(2, "base")) or x(feed, 1.5)) == 111.5
    assert not feed.warning


def test_a_frame_waits_for_a_late_transform(probe, listen):
    feed, tf = listen(), broadcaster(probe)
    seconds = iter(range(1, 10_000))

    def is_awaited():
        now = next(seconds)
        late = threading.Timer(0.02, send, [tf, at(now)])
        late.start()
        found = x(feed, now)
        late.join()
        return found == now

    eventually(is_awaited)


@pytest.mark.parametrize("is_arriving", [False, True])
def test_missing_tf_is_named_and_does_not_stall_the_frames(probe, listen, capfd, is_arriving):
    feed, tf = listen(), broadcaster(probe)
    started = time.monotonic()

    for _ in range(100):
        if is_arriving:
            send(tf, at(1))
        assert x(feed, 1.5) is None

    assert time.monotonic() - started < 5  # Half of what it takes if each frame waits
    cause = "map -> cam is stale: 0.50 s" if is_arriving else "no transform has come on /tf"
    eventually(lambda: x(feed, 1.5) or cause in feed.warning)
    assert feed.warning.startswith("the map is not updated: ")
    eventually(lambda: cause in capfd.readouterr().err)
    send(tf, at(1), at(2))
    assert eventually(lambda: x(feed, 1.5)) == 1.5
    assert not feed.warning


def test_one_cameras_pose_does_not_hide_that_anothers_is_broken(probe, listen):
    feed, tf = listen(), broadcaster(probe)
    send(tf, at(1), link("map", "rear", 1, (math.nan, 0, 0)))
    eventually(lambda: x(feed, 1))

    assert (x(feed, 1, "rear"), x(feed, 1)) == (None, 1)
    assert "map -> rear is NaN" in feed.warning


def test_lock_step_waits_for_the_sample_after_the_image_or_else_holds_the_last(probe, listen):
    feed, tf = listen(lock_step=True), broadcaster(probe)
    send(tf, at(1))
    eventually(lambda: x(feed, 1))
    late = threading.Timer(0.02, send, [tf, at(1.04)])

    late.start()
    assert x(feed, 1.02) == 1.02
    assert x(feed, 1.06) == 1.04
    late.join()


def test_no_message_of_a_burst_is_lost(probe, listen):
    feed, tf = listen(lock_step=True), broadcaster(probe)
    steps = range(1, 900)

    for step in steps:
        send(tf, link("map", "cam", step / 100, (step**2, 0, 0)))

    eventually(lambda: x(feed, steps[-1] / 100))
    assert [x(feed, step / 100) for step in steps] == [step**2 for step in steps]
