import subprocess
import sys

import onnxruntime
import pytest

from owl_ros.msg import Label
from owl_ros.nodes.launch.plan import executable_path
from owl_ros.settings import NODES, OBJECTS_ONLY
from support.ros import eventually
from support.things import PAPER, picture, write_stream

TOPIC = "/camera/image_raw"
_OTHER_VALUES = {
    "mode": "objects",
    "device": "cpu",
    "image_reliability": "best_effort",
    "image_durability": "transient_local",
    "protocol": "U5",
    "precision": "fp16",
    "key_frames": "true",
    "image_rectified": "true",
}


def another(name, value):
    if name in _OTHER_VALUES:
        return _OTHER_VALUES[name]
    if isinstance(value, bool):
        return not value
    if isinstance(value, float):
        return value + 0.1
    return {int: lambda: value + 1, str: lambda: "other", list: lambda: ["other"]}[type(value)]()


def test_each_parameter_is_taken_if_it_is_live_and_else_refused_with_a_reason(start, tmp_path):
    write_stream(tmp_path / "in", ["cup"], range(3))
    agent = start(
        source=tmp_path / "in", loop="true", learner="fevm", console="true", console_port=0
    )
    eventually(lambda: agent.labels)

    for node, settings in NODES.items():
        for name in (name for name in settings.model_fields if name != "loop"):
            old = agent.get(node, name)
            result = agent.set(node, name, another(name, old))
            assert result.successful == (settings.is_live(name) and name not in OBJECTS_ONLY), name
            assert result.successful or name in result.reason
            assert agent.get(node, name) == (another(name, old) if result.successful else old)

    assert "less than or equal to 1" in agent.set("classifier", "known_threshold", 7.0).reason
    assert "nothing would ever be learned" in agent.set("manager", "cluster_at", 5000).reason
    assert agent.set("replay", "rate", 2).successful
    assert agent.set("replay", "loop", False).successful
    eventually(lambda: "the replay has ended" in agent.log)
    assert agent.stop() == 0


def test_live_parameters_govern_the_next_frame(start, probe):
    agent, camera = start(learner="ncm", **PAPER | {"cluster_at": 900}), probe.camera(TOPIC)
    agent.await_manager()
    assert agent.set("extractor", "key_frames", False).successful

    def label(name, view=0):
        return agent.show(camera, picture(name, view)).labels[0]

    def residuals():
        frames = str(len(agent.labels))
        eventually(lambda: agent.health("manager").get("frames") == frames)
        return agent.health("manager")["residuals"]

    assert agent.set("manager", "learning", False).successful
    assert label("cup", 1).track_id == label("cup", 2).track_id
    assert agent.set("extractor", "track_similarity", 1).successful
    assert label("cup", 1).track_id != label("cup", 2).track_id

    label("gear")
    assert residuals() == "0"
    assert agent.set("manager", "learning", True).successful

    assert agent.set("classifier", "known_threshold", 1.0).successful
    assert label("person").kind == Label.UNKNOWN
    assert residuals() == "0"
    assert agent.set("classifier", "never_learn", ["cup"]).successful
    label("person")
    assert residuals() == "1"

    for view in range(40):
        label("gear", view)
    assert not agent.events
    assert agent.set("manager", "cluster_at", 30).successful
    for view in range(40, 50):
        label("gear", view)
    eventually(lambda: agent.events)


def test_nodes_follow_a_lifecycle_manager_and_take_new_settings_after_a_cleanup(start, probe):
    agent, camera = start(autostart="false"), probe.camera(TOPIC)
    nodes = ("manager", "classifier", "extractor")
    eventually(lambda: all(agent.health(n).get("message") == "unconfigured" for n in nodes))

    assert agent.set("extractor", "profile", "/nowhere").successful
    assert not agent.transition("extractor", "configure")
    assert "the profile /nowhere is not a folder" in agent.log
    assert agent.set("extractor", "profile", agent.get("manager", "profile")).successful
    assert all(agent.transition(node, "configure", "activate") for node in nodes)
    assert agent.show(camera, picture("cup")).labels[0].name == "cup"

    assert all(agent.transition(node, "deactivate", "cleanup") for node in nodes)
    eventually(lambda: not camera.get_subscription_count())
    assert agent.set("extractor", "image_topic", "/other").successful
    assert all(agent.transition(node, "configure", "activate") for node in nodes)
    assert agent.show(probe.camera("/other"), picture("bolt")).labels[0].name == "bolt"
    assert all(agent.transition(node, "shutdown") for node in nodes)
    assert agent.stop() == 0


def test_texts_reach_the_nodes_as_they_were_typed(start):
    agent = start(robot="007: 'Küche' \"杯\" #1", never_learn="", known_threshold="1e-5")

    assert agent.get("extractor", "robot") == "007: 'Küche' \"杯\" #1"
    assert agent.get("classifier", "never_learn") == []
    assert agent.get("classifier", "known_threshold") == 1e-5


@pytest.mark.parametrize(
    ("line", "cause"),
    [("cluster_att: 30", "Did you mean cluster_at?"), ("cluster_at: 1", "cluster_at cannot be 1")],
)
def test_a_node_on_its_own_refuses_a_bad_params_file(tmp_path, line, cause):
    (tmp_path / "p.yaml").write_text(f"manager:\n  ros__parameters:\n    {line}\n")
    command = [executable_path("manager"), "--ros-args", "--params-file", tmp_path / "p.yaml"]

    result = subprocess.run([sys.executable, *command], capture_output=True, text=True)

    assert result.returncode == 2
    assert cause in result.stderr


def test_the_parameters_that_an_including_launch_sets_for_other_nodes_pass(start):
    """The supervisor is called as `ros2 launch` calls it."""
    inherited = "-r __ns:=/rover/owl -p base_frame:=base_link -p learn_every:=7"
    script = f'exec "$0" "$@" --ros-args {inherited}'
    command = ("sh", "-c", script, sys.executable, executable_path("supervisor"))
    agent = start(command=command, role="manager")
    agent.namespace = "/rover/owl"

    assert agent.get("manager", "learn_every") == 7


def test_a_device_that_is_not_there_is_refused(start):
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("this machine may have CUDA")
    agent = start(device="cuda")

    assert agent.finish() == 2
    assert "cannot run on cuda" in agent.log
