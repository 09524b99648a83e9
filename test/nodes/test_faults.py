import shutil
import signal
import time
from contextlib import closing
from itertools import count

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.serialization import serialize_message

from owl_ros.learning.memory.records import Evidence, Sighting
from owl_ros.msg import InternalParcel, InternalReceipts, Label
from owl_ros.nodes import topics
from owl_ros.nodes.conversions import to_evidence
from owl_ros.nodes.launch.restarts import MAX_CRASHES, RestartPolicy
from owl_ros.srv import ExportClasses, RenameClass
from owl_ros.storage.state import StateFile, read_memory
from support.disk import Disk
from support.messages import features
from support.ros import discover, eventually, is_alive
from support.things import EAGER, KNOWN, NEW, embedding, picture, write_stream

TOPIC = "/camera/image_raw"


def test_each_node_is_restarted_and_the_agent_goes_on_learning(start, probe):
    agent, camera = start(**EAGER), probe.camera(TOPIC)
    first = discover(agent, camera, "gear").class_id

    for node in ("extractor", "classifier", "manager"):
        agent.kill(node)
        eventually(lambda: agent.show(camera, picture("gear", 900)).labels[0].class_id == first)

    assert discover(agent, camera, "hinge").class_id > first
    assert agent.log.count("is restarted") == 3
    assert agent.stop() == 0


def test_a_restarted_extractor_continues_no_track(start, probe):
    agent, camera = start(), probe.camera(TOPIC)
    before = [agent.show(camera, picture("cup", view)).labels[0] for view in range(10)][-1]

    agent.kill("extractor")

    [after] = agent.show(camera, picture("bolt")).labels
    assert (after.name, after.track_id) == ("bolt", before.track_id + 1)


def test_evidence_waits_for_a_manager_that_is_not_there_yet(start, probe):
    robot = start(role="robot", manager_namespace="late", use_composition="true")
    camera = probe.camera(TOPIC)
    for view in range(40):
        assert robot.show(camera, picture("gear", view)).labels[0].kind == Label.UNKNOWN
    eventually(lambda: int(robot.health("classifier").get("evidence_waiting", 0)) > 30)

    manager = start(role="manager", namespace="late", **EAGER)

    eventually(lambda: manager.classes and manager.classes[-1].classes[-1].class_id == 30000)
    eventually(lambda: robot.health("classifier")["evidence_waiting"] == "0")


def test_evidence_that_was_saved_but_never_acknowledged_counts_once(
    start, probe, profile, tmp_path
):
    arguments = {"role": "manager", "state": tmp_path / "s.db", "learn_every": 1}
    manager = start(**arguments)
    parcels = probe.camera(f"{manager.namespace}/{topics.EVIDENCE}", InternalParcel)
    receipts = probe.listen(InternalReceipts, f"{manager.namespace}/{topics.RECEIPTS}")
    views = [Sighting(embedding("gear", view), view * 10**7, 1) for view in range(30)]
    frame = serialize_message(to_evidence(Evidence(30, views), features([], profile)))
    parcel = InternalParcel(protocol=topics.PROTOCOL, fingerprint=profile.fingerprint, sender=7)
    parcel.first, parcel.sizes, parcel.frames = 1, [len(frame)], list(frame)

    def deliver():
        """As a classifier would that has had no receipt. Gives the saved count of sightings."""
        receipts.clear()
        eventually(lambda: parcels.publish(parcel) or time.sleep(0.1) or receipts)
        assert manager.stop() == 0
        return [record.sightings for record in read_memory(tmp_path / "s.db").discovered()]

    once = deliver()
    manager = start(namespace=manager.namespace[1:], **arguments)

    assert deliver() == once != []


def test_a_replay_in_lock_step_labels_every_frame_whichever_node_crashes(start, tmp_path):
    write_stream(tmp_path / "in", NEW, range(30))
    agent = start(source=tmp_path / "in", lock_step="true", rate=0.5)

    for node in ("extractor", "classifier", "manager"):
        seen = len(agent.labels)
        eventually(lambda seen=seen: len(agent.labels) > seen + 3)
        agent.kill(node)

    assert agent.finish() == 0
    assert "Replayed 90 frames, of which 90 were labelled" in agent.log


def test_a_node_that_keeps_crashing_ends_the_agent_with_a_failure(start):
    agent = start()
    nodes = eventually(lambda: len(agent.children()) == 3 and agent.children())

    for _ in range(MAX_CRASHES):
        agent.kill("manager", signal.SIGUSR1)

    assert agent.finish() == 1
    assert "Giving up" in agent.log
    assert not any(map(is_alive, nodes))


def test_being_killed_never_counts_against_a_node():
    restarts = RestartPolicy()

    assert all(restarts.on_crash("manager", -signal.SIGKILL)[0] for _ in range(2 * MAX_CRASHES))
    assert [restarts.is_crash(code) for code in (0, 2, 1, -11)] == [False, False, True, True]


@pytest.fixture
def disk(tmp_path):
    with closing(Disk(tmp_path / "disk")) as disk:
        if not disk.mounted:
            pytest.skip("a disk of its own needs a mount namespace, and so root")
        yield disk


def has_stopped(agent):
    health = agent.health("manager")
    return health.get("level") == DiagnosticStatus.ERROR and health["message"]


def test_a_full_disk_stops_learning_but_not_labels_until_there_is_room(
    start, probe, disk, tmp_path
):
    agent, camera = (
        start(command=disk.run, state=disk.inside / "s.db", **EAGER),
        probe.camera(TOPIC),
    )
    gear = discover(agent, camera, "gear").class_id
    before = [(r.class_id, r.name) for r in disk.classes(tmp_path)]
    views = count()

    def show_a_new_thing():
        """A save is certain only once it has been watched for long enough to become a class."""
        disk.fill()  # Each time, since a journal or a replaced model cache frees its space.
        agent.show(camera, picture("hinge", next(views)))
        return has_stopped(agent)

    assert "disk is full" in eventually(show_a_new_thing)
    assert agent.show(camera, picture("hinge")).labels[0].kind == Label.UNKNOWN
    assert agent.show(camera, picture("gear", 900)).labels[0].class_id == gear
    renamed = probe.call(RenameClass, f"{agent.namespace}/rename_class", class_id=gear, name="x")
    assert not renamed.success and "cannot be written" in renamed.message
    assert probe.call(ExportClasses, f"{agent.namespace}/export_classes").success
    assert [event.class_id for event in agent.events] == [gear]
    for node in ("manager", "classifier"):
        eventually(lambda node=node: int(agent.health(node)["evidence_dropped"]))
    assert [(r.class_id, r.name) for r in disk.classes(tmp_path)] == before

    (disk.outside / "ballast").unlink()

    eventually(lambda: not has_stopped(agent))
    assert discover(agent, camera, "hinge").class_id == gear + 1
    assert [r.name for r in disk.classes(tmp_path)[-2:]] == ["discovered_30000", "discovered_30001"]


def test_a_start_on_a_read_only_disk_labels_with_what_was_learned(
    start, probe, profile, disk, tmp_path
):
    with closing(StateFile(tmp_path / "s.db", profile)) as state:
        state.memory.set_known_classes(KNOWN)
        state.memory.create_class([Sighting(embedding("gear", view)) for view in range(20)])
        state.save()
    shutil.copy(tmp_path / "s.db", disk.outside)
    disk.remount("ro")

    agent, camera = start(command=disk.run, state=disk.inside / "s.db"), probe.camera(TOPIC)

    assert "readonly" in eventually(lambda: has_stopped(agent))
    eventually(lambda: agent.show(camera, picture("gear", 900)).labels[0].class_id == 30000)
    assert agent.stop() == 0
    assert (disk.outside / "s.db").read_bytes() == (tmp_path / "s.db").read_bytes()


def test_a_first_start_on_a_full_disk_labels_and_learns_once_it_can(start, probe, disk):
    disk.fill()
    agent, camera = start(command=disk.run, use_composition="true", **EAGER), probe.camera(TOPIC)

    assert agent.show(camera, picture("cup")).labels[0].name == "cup"
    eventually(lambda: has_stopped(agent))

    (disk.outside / "ballast").unlink()

    eventually(lambda: not has_stopped(agent))
    assert discover(agent, camera).class_id == 30000
