import json
import signal
import subprocess
import sys
import time
from contextlib import closing
from itertools import count

import pytest
from diagnostic_msgs.msg import DiagnosticStatus

from owl_ros.learning.learners import LEARNERS
from owl_ros.learning.memory.records import Sighting
from owl_ros.msg import ClassEvent, ClassList, InternalParcel, Label
from owl_ros.nodes.launch.plan import executable_path
from owl_ros.nodes.topics import latched
from owl_ros.pipeline.offline import label_source
from owl_ros.srv import TeachClass
from owl_ros.storage.state import StateFile, list_classes
from support.command import owl
from support.ros import discover, eventually, is_alive
from support.things import EAGER, KNOWN, NEW, eager, embedding, make_profile, picture, write_stream

TOPIC = "/camera/image_raw"


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_discovers_in_the_nodes_and_its_state_reopens(
    start, profile, tmp_path, learner
):
    write_stream(tmp_path / "in", NEW, range(20))
    replay = {"source": tmp_path / "in", "lock_step": "true", "rate": 1000}
    agent = start(state=tmp_path / "s.db", use_composition="true", **replay, **eager(learner))
    assert agent.finish() == 0
    eventually(lambda: len(agent.labels) == 60)
    last = [message.labels[0].class_id for message in agent.labels[-3:]]

    write_stream(tmp_path / "again", NEW, [19])
    values = {"profile": str(profile.folder), "state": str(tmp_path / "s.db"), "learner": learner}
    again = label_source(tmp_path / "again", values, print)

    assert [result.verdicts.class_id[0] for result in again] == last
    assert sorted(last) == [30000, 30001, 30002]


@pytest.mark.parametrize(("learner", "composed"), [("adaptive", "false"), ("fevm", "true")])
def test_a_class_is_announced_listed_and_recognised_after_a_restart(
    start, probe, learner, composed
):
    arguments = {"use_composition": composed, "namespace": learner, **eager(learner)}
    agent, camera = start(robot="r2", **arguments), probe.camera(TOPIC)
    discover(agent, camera)
    before = eventually(lambda: agent.show(camera, picture("gear", 500)).labels)[0]

    event = eventually(lambda: agent.events)[0]
    assert (event.type, event.sequence, event.class_id) == (ClassEvent.DISCOVERED, 1, 30000)
    assert (event.robot, event.camera) == ("r2", TOPIC)
    assert event.thumbnails[0].data[:2].tobytes() == b"\xff\xd8"
    late = probe.listen(ClassList, f"/{learner}/classes", latched())
    names = [info.name for info in eventually(lambda: late)[0].classes]
    assert names[: len(KNOWN) + 1] == [*KNOWN, "discovered_30000"]
    listed = json.loads(owl("classes", "list", "--namespace", learner, "--json").stdout)
    assert [row["name"] for row in listed] == names
    assert len(agent.children()) == (1 if composed == "true" else 3)
    assert agent.stop() == 0

    again = start(**arguments)
    labels = again.show(camera, picture("gear", 500))
    assert (labels.labels[0].kind, labels.labels[0].class_id) == (Label.DISCOVERED, before.class_id)
    assert labels.state_uuid == event.state_uuid


def test_a_merge_is_announced_and_the_old_id_says_where_it_went(start, probe, profile, tmp_path):
    with closing(StateFile(tmp_path / "s.db", profile)) as state:
        state.memory.set_known_classes(KNOWN)
        for views in (range(20), range(20, 40)):
            state.memory.create_class([Sighting(embedding("gear", view)) for view in views])
        state.save()
    write_stream(tmp_path / "in", ["gear"], range(40, 70))

    agent = start(source=tmp_path / "in", lock_step="true", rate=1000, state=tmp_path / "s.db")

    assert agent.finish() == 0
    eventually(lambda: len(agent.labels) == 30)
    [event] = agent.events
    assert (event.type, event.class_id, *event.other_ids) == (ClassEvent.MERGED, 30001, 30000)
    assert {message.labels[0].class_id for message in agent.labels[25:]} == {30000}
    assert list_classes(tmp_path / "s.db")[-1].merged_into == 30000


def test_a_robot_shares_a_manager_and_labels_without_it_from_its_last_model(start, probe):
    manager = start(role="manager", namespace="fleet", **EAGER)
    arguments = {"role": "robot", "namespace": "rover", "manager_namespace": "fleet"}
    robot, camera = start(**arguments), probe.camera(TOPIC)
    robot.classes = manager.classes
    discover(robot, camera)
    before = robot.show(camera, picture("gear", 500)).labels[0]
    assert eventually(lambda: manager.events)[0].robot == "rover"
    robot.show(camera, picture("hinge"))
    assert probe.call(TeachClass, "/fleet/teach_class", name="hinge", robot="rover").success
    assert (manager.stop(), robot.stop()) == (0, 0)

    alone = start(**arguments)

    assert alone.show(camera, picture("gear", 500)).labels[0].class_id == before.class_id >= 30000
    eventually(lambda: "no manager" in alone.health("classifier").get("message", ""))


def test_a_manager_of_another_embedding_space_is_refused_by_name(start, probe, tmp_path):
    other = make_profile(tmp_path / "other", weights="other")
    manager = start(role="manager", namespace="alien", profile=other.folder)
    robot, camera = start(role="robot", manager_namespace="alien", robot="r9"), probe.camera(TOPIC)

    eventually(lambda: robot.show(camera, picture("gear")) and "r9 has the finger" in manager.log)

    eventually(lambda: robot.health("classifier").get("level") == DiagnosticStatus.ERROR)
    assert other.fingerprint in robot.health("classifier")["message"]
    assert robot.show(camera, picture("cup")).labels[0].name == "cup"
    eventually(lambda: "refused: r9 has the finger" in manager.health("manager").get("message", ""))

    parcels = probe.camera("/alien/internal/evidence", InternalParcel)
    newer = InternalParcel(protocol=99, fingerprint=other.fingerprint, robot="r10", sender=1)
    eventually(
        lambda: parcels.publish(newer) or time.sleep(0.1) or "r10 speaks protocol 99" in manager.log
    )
    assert (manager.health("manager")["robots"], manager.health("manager")["frames"]) == ("", "0")


def test_two_robots_of_one_name_are_reported(start):
    manager = start(role="manager", namespace="base")
    for _ in range(2):
        start(role="robot", manager_namespace="base", robot="r1", use_composition="true")

    eventually(lambda: "two robots are called r1" in manager.health("manager").get("message", ""))
    assert manager.health("manager")["robots"] == "r1"


def test_without_thumbnails_no_picture_is_sent_or_stored(start, probe, tmp_path):
    agent = start(thumbnails="false", state=tmp_path / "s.db", **EAGER)
    discover(agent, probe.camera(TOPIC))

    assert not eventually(lambda: agent.events)[0].thumbnails
    assert agent.stop() == 0
    assert b"JFIF" not in (tmp_path / "s.db").read_bytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_during_learning_ends_every_node_and_loses_no_class(start, tmp_path, number):
    write_stream(tmp_path / "in", [f"thing{n}" for n in range(20)], range(40))
    state = tmp_path / "s.db"
    agent = start(source=tmp_path / "in", loop="true", rate=5, state=state, **EAGER)
    eventually(lambda: agent.events)
    nodes = agent.children()

    assert agent.stop(number) == (-number if number == signal.SIGKILL else 0)

    assert len(nodes) == 4
    eventually(lambda: not any(map(is_alive, nodes)))
    assert "ERROR" not in agent.log
    assert {e.class_id for e in agent.events} <= {r.class_id for r in list_classes(state)}


def test_a_signal_during_start_up_is_quiet(start):
    agent = start()
    nodes = eventually(lambda: len(agent.children()) == 3 and agent.children())

    assert agent.stop() == 0
    assert not any(map(is_alive, nodes))


def test_a_state_in_use_is_refused_and_its_owner_goes_on(start, probe, tmp_path):
    owner = start(state=tmp_path / "s.db")
    owner.await_manager()

    second = start(state=tmp_path / "s.db")

    assert second.finish() == 2
    assert "is in use by another agent" in second.log
    assert owner.show(probe.camera(TOPIC), picture("cup")).labels[0].name == "cup"


def test_the_example_behaviour_greets_a_new_class(start, probe, tmp_path):
    log = tmp_path / "greeter.log"
    with log.open("w") as out:
        greeter = subprocess.Popen([sys.executable, executable_path("greeter")], stderr=out)
    try:
        eventually(lambda: probe.node.count_subscribers("/owl/class_events"))
        agent, camera = start(namespace="owl", **EAGER), probe.camera(TOPIC)
        things = (f"thing {number}" for number in count())

        def greeted():
            """An event is lost if it comes before the greeter and the manager have met."""
            discover(agent, camera, next(things))
            return "Nice to meet you, discovered_300" in log.read_text()

        eventually(greeted)
    finally:
        greeter.send_signal(signal.SIGINT)

    assert greeter.wait(60) == 0
    assert "I see something new" in log.read_text()
