"""The services, and `owl classes` on a running agent."""

import json
import os
import signal

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from std_srvs.srv import SetBool, Trigger

from owl_ros.errors import RequestError
from owl_ros.msg import ClassEvent, Label
from owl_ros.nodes.clients.class_admin import connect
from owl_ros.pipeline.admin.requests import TeachRequest, ViewSource
from owl_ros.srv import ForgetClass, IgnoreClass, RenameClass, TeachClass
from owl_ros.storage.state import list_classes
from support.command import owl
from support.ros import discover, eventually, image
from support.things import EAGER, picture, turning, write_stream

TOPIC = "/camera/image_raw"


def test_a_change_is_on_disk_when_it_is_acknowledged_and_labels_follow(start, probe, tmp_path):
    agent, camera = start(state=tmp_path / "s.db", **EAGER), probe.camera(TOPIC)
    discover(agent, camera)

    def call(service, name, /, **fields):
        return probe.call(service, f"{agent.namespace}/{name}", **fields)

    def name_of(pixels, response):
        def look():
            labels = agent.show(camera, pixels)
            return labels.model_version >= response.model_version and labels.labels[0]

        return eventually(look).name

    renamed = call(RenameClass, "rename_class", class_id=30000, name="cog")
    assert renamed.success and list_classes(tmp_path / "s.db")[-1].name == "cog"
    assert name_of(picture("gear"), renamed) == "cog"
    event = eventually(lambda: agent.events[1:])[0]
    assert (event.type, event.previous_name) == (ClassEvent.RENAMED, "discovered_30000")

    turn = [agent.show(camera, turning("zip", n / 4)).labels[0] for n in range(3)]
    agent.show(camera, picture("cup", 3))
    view = call(TeachClass, "teach_class", name="my cup")
    track = call(TeachClass, "teach_class", name="zip", track_id=turn[0].track_id)
    assert (view.class_id, track.class_id) == (30001, 30002)
    assert name_of(picture("cup", 3), track) == "my cup"
    assert name_of(turning("zip", 0.4), track) == "zip"

    before = list_classes(tmp_path / "s.db")
    refusals = {
        "no recent track 999": call(TeachClass, "teach_class", name="x", track_id=999),
        f"There are: {TOPIC}": call(TeachClass, "teach_class", name="x", camera="/rear"),
        "the name is empty": call(TeachClass, "teach_class"),
        "no class 7777": call(ForgetClass, "forget_class", class_id=7777),
        "the state other": call(ForgetClass, "forget_class", class_id=30000, state_uuid="other"),
    }
    for cause, pixels in {"never_learn": picture("person"), "dark": picture("zip") // 20}.items():
        agent.show(camera, pixels)
        refusals[cause] = call(TeachClass, "teach_class", name="x")
    for cause, response in refusals.items():
        assert not response.success and cause in response.message
    assert list_classes(tmp_path / "s.db") == before


def test_a_capture_is_what_is_taught_and_a_view_that_is_not_live_is_refused(start, probe):
    agent, camera = start(use_composition="true", max_classes=2), probe.camera(TOPIC)
    agent.await_manager()
    agent.show(camera, picture("gear"))

    def refusal():
        response = probe.call(TeachClass, f"{agent.namespace}/teach_class", name="old")
        return "" if response.success else response.message

    with connect(agent.namespace) as admin:
        eventually(lambda: agent.health("manager").get("robots"))
        capture = admin.capture(ViewSource())
        agent.show(camera, picture("hinge"))
        admin.teach(TeachRequest("gear", ViewSource(capture=capture.token)))
        assert [example.picture for example in admin.examples(30000).examples] == capture.pictures
        eventually(lambda: agent.show(camera, picture("gear")).labels[0].name == "gear")

        assert probe.call(IgnoreClass, f"{agent.namespace}/ignore_class", class_id=30000).success
        eventually(lambda: not agent.show(camera, picture("gear")).labels)
        assert [record.ignored for record in admin.classes()][-2:] == [False, True]
        assert (
            probe.call(Trigger, f"{agent.namespace}/undo").message
            == 'undid: ignored class 30000 "gear"'
        )
        eventually(lambda: agent.show(camera, picture("gear")).labels)

        admin.enable(False)
        assert "paused" in refusal()
        admin.enable(True)
        agent.show(camera, picture("zip"))
        admin.ignore_views(ViewSource())
        eventually(lambda: "max_classes" in agent.health("manager")["message"])
        assert agent.health("manager")["level"] == DiagnosticStatus.WARN

        admin.undo()
        probe.node.destroy_publisher(camera)
        eventually(lambda: "nothing publishes" in agent.health("extractor")["message"])
        with pytest.raises(RequestError, match="no frames are coming"):
            eventually(lambda: not admin.capture(ViewSource()))  # The classifier hears of it later.
        assert "no frames are coming" in refusal()
    kinds = [ClassEvent.TAUGHT, ClassEvent.TAUGHT, ClassEvent.RETIRED]
    assert [(event.sequence, event.type) for event in agent.events] == list(enumerate(kinds, 1))


def test_owl_classes_reaches_the_running_agent_and_then_its_file(start, probe, tmp_path):
    state = ("--state", tmp_path / "s.db")
    agent, camera = start(state=state[1], use_composition="true"), probe.camera(TOPIC)
    agent.await_manager()
    for name in ("gear", "hinge"):
        write_stream(tmp_path / name, [name], range(5))

    taught = owl("classes", "teach", "=1+1", tmp_path / "gear", "--json", *state)
    assert json.loads(taught.stdout)["class_ids"] == [30000]
    eventually(lambda: agent.show(camera, picture("gear", 9)).labels[0].name == "=1+1")
    owl("classes", "export", tmp_path / "out.json", "--namespace", agent.namespace)
    assert agent.stop() == 0

    assert "is not an export" in owl("classes", "export", state[1], *state, code=2).stderr
    owl("classes", "rename", 30000, "[red]x", *state)
    owl("classes", "import", tmp_path / "out.json", *state)
    owl("classes", "teach", "hinge", *(tmp_path / "hinge").iterdir(), *state)
    owl("classes", "merge", 30001, 30000, *state)
    owl("classes", "forget", 30002, *state)
    rows = [
        line.split()[2:4] for line in owl("classes", "list", "--all", *state).stdout.splitlines()
    ]
    assert rows[1:] == [["[red]x", "active"], ["=1+1", "merged"], ["hinge", "forgotten"]]


def test_both_pauses_outlast_a_crash_and_can_be_ended(start, probe, tmp_path):
    arguments = {"state": tmp_path / "s.db", "use_composition": "true", **EAGER}
    agent, camera = start(**arguments), probe.camera(TOPIC)
    for service in ("enable", "enable_learning"):
        assert probe.call(SetBool, f"{agent.namespace}/{service}", data=False).success
    [node] = agent.children()
    os.kill(node, signal.SIGKILL)
    eventually(lambda: "is restarted" in agent.log)
    assert agent.stop() == 0

    agent = start(**arguments)
    agent.await_manager()
    eventually(lambda: agent.health("extractor").get("level") == DiagnosticStatus.WARN)
    eventually(camera.get_subscription_count)
    camera.publish(image(picture("cup"), 5))
    assert agent.get("manager", "learning") is False
    assert "paused" in agent.health("extractor")["message"] and not agent.labels

    owl("classes", "resume", "--all", "--state", arguments["state"])
    kinds = {agent.show(camera, picture("gear", view)).labels[0].kind for view in range(40)}
    assert kinds == {Label.UNKNOWN}
    assert agent.set("manager", "learning", True).successful
    assert discover(agent, camera).class_id == 30000


def test_dark_frames_are_labelled_and_counted_but_never_stored(start, probe):
    agent, camera = start(use_composition="true", key_frames="false", **EAGER), probe.camera(TOPIC)
    agent.await_manager()
    rng = np.random.default_rng(0)

    for _ in range(40):
        agent.show(camera, rng.integers(0, 12, (32, 32, 3), np.uint8))

    eventually(lambda: int(agent.health("extractor")["frames_unclear"]) >= 40)
    eventually(lambda: int(agent.health("manager")["frames"]) >= 40)
    assert agent.health("manager")["residuals"] == "0" and not agent.events
