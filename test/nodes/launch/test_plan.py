import json
from pathlib import Path

import pytest

from owl_ros.errors import OwlError, SettingError
from owl_ros.nodes.launch.dds import variable
from owl_ros.nodes.launch.plan import make_plan

VARIABLE = variable()
SHIPPED = Path(__file__).parents[3] / "config/agent.yaml"


def parameters(**arguments):
    """What each process is given."""
    return {
        process.executable: {
            name: json.loads(value)
            for name, _, value in (a.partition(":=") for a in process.ros_arguments if ":=" in a)
        }
        for process in make_plan(arguments).processes
    }


@pytest.fixture
def from_file(tmp_path):
    def plan(text, encoding="utf-8", **arguments):
        (tmp_path / "p.yaml").write_bytes(text.encode(encoding))
        return parameters(params_file=str(tmp_path / "p.yaml"), **arguments)

    return plan


@pytest.mark.parametrize(
    ("arguments", "executables"),
    [
        ({}, ["extractor", "classifier", "manager"]),
        ({"role": "robot", "source": "."}, ["extractor", "classifier", "replay"]),
        ({"role": "manager"}, ["manager"]),
        ({"use_composition": "True"}, ["agent"]),
    ],
)
def test_the_arguments_pick_the_processes(arguments, executables):
    assert list(parameters(**arguments)) == executables


def test_a_protocol_implies_the_papers_batches():
    given = parameters(source=".", protocol="U10")

    assert given["manager"]["learn_every"] == 100
    assert given["extractor"]["image_topic"] == given["replay"]["image_topic"] == ["replay/image"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"sorce": "x"}, "Did you mean source"),
        ({"device": "gpu"}, "device cannot be 'gpu'.*'cuda'"),
        ({"learner": "svm"}, "no learner called 'svm'"),
        ({"rate": "nan", "source": "."}, "rate cannot be"),
        ({"source": "/no/such.mp4"}, "does not exist"),
        ({"source": "rtsp://admin:secret@cam/1"}, "is a rtsp:// address.*ROS driver"),
        ({"loop": "true"}, "there is no source"),
        ({"role": "manager", "source": "."}, "cannot take a source"),
        ({"console_port": "80"}, "there is no console"),
        ({"console": "true", "console_host": "0.0.0.0"}, "needs a token"),
        ({"console": "true", "console_token": "short"}, "12 or more"),
        ({"namespace": "my-robot"}, "namespace cannot be 'my-robot'"),
        ({"image_topic": "/a,/2d"}, "image_topic cannot be '/2d'"),
        ({"image_topic": ","}, "image_topic cannot be"),
        ({"image_topic": "/"}, "image_topic cannot be"),
        ({"params_file": "/no/such.yaml"}, "No such file"),
    ],
)
def test_a_bad_argument_is_refused_by_name(arguments, cause):
    with pytest.raises(OwlError, match=cause):
        make_plan(arguments)


@pytest.mark.parametrize(
    "section",
    ["/**:", "classifier:", "/owl/classifier:", "/**/classifier:", "owl:\n classifier:", "/owl/*:"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_params_file_applies_however_it_is_laid_out(from_file, section, encoding):
    text = f"{section}\n  ros__parameters:\n    known_threshold: 1\n".replace("\n", "\r\n")

    assert repr(from_file(text, encoding)["classifier"]["known_threshold"]) == "1.0"


def test_arguments_beat_a_nodes_section_which_beats_the_shared_one(from_file):
    text = """
    manager: {ros__parameters: {cluster_at: 40, min_clusters: 2}}
    /**: {ros__parameters: {cluster_at: 30, learn_every: 7}}
    /robot2/manager: {ros__parameters: {learn_every: 9}}
    controller_server: {ros__parameters: {frequency: 20.0}}
    """
    given = from_file(text, min_clusters="3")["manager"]

    assert (given["cluster_at"], given["min_clusters"], given["learn_every"]) == (40, 3, 7)


def test_a_dump_of_a_node_and_the_parameters_of_other_nodes_pass(from_file):
    text = """
    /owl/extractor:
      ros__parameters:
        classes: []
        qos_overrides: {/parameter_events: {publisher: {depth: 1000}}}
        qos_overrides./tf.subscription.depth: 100
        robot: 12:30
        start_type_description_service: true
        use_sim_time: true
    /**: {ros__parameters: {devices: 2, model: yolo.pt, frame_id: base, planner: {rate: 5}}}
    """

    assert from_file(text)["extractor"]["robot"] == "12:30"
    assert from_file(text)["manager"]["use_sim_time"] is True


def test_the_params_file_of_an_including_launch_is_passed_over_with_a_warning(tmp_path):
    (tmp_path / "nav2.yaml").write_text("relay: {ros__parameters: {lazy: true}}")

    [warning] = make_plan({"params_file": tmp_path / "nav2.yaml"}).warnings

    assert "is not used" in warning


def test_the_shipped_params_file_changes_nothing():
    arguments = {"source": ".", "protocol": "U5"}

    assert parameters(params_file=str(SHIPPED), **arguments) == parameters(**arguments)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("manager: {ros__parameters: {cluster_att: 5}}", "Did you mean cluster_at"),
        ("manager: {ros__parameters: {cluster_at: 0}}", "cluster_at cannot be 0"),
        ("manger: {ros__parameters: {cluster_at: 5}}", "Did you mean manager"),
        ("manager: {ros_parameters: {cluster_at: 5}}", "cluster_at is not under"),
        ("cluster_at: 5", "cluster_at is not under"),
        ("/other/manager: {ros__parameters: {cluster_at: 5}}", "no section for this agent"),
        ("manager: {ros__parameters: [1]}", "must hold"),
        ("manager: {", "p.yaml"),
        ("/**: {ros__parameters: {lerner: ncm}}", "Did you mean learner"),
        ("/**: {ros__parameters: {mdoe: objects}}", "Did you mean mode"),
        ("/**: {ros__parameters: {Image-Topics: /a}}", "Did you mean image_topic"),
        ("/**: {ros__parameters: {robot: 2024-13-45}}", "2024-13-45 on line 1 is no date"),
        ("- " * 100_000, "nested more than 32"),
        ("", "nothing is under"),
        (
            "manager: {ros__parameters: {learner: ncm}}\n"
            "classifier: {ros__parameters: {learner: fevm}}",
            "learner has two values",
        ),
    ],
)
def test_a_bad_params_file_is_refused_with_the_cause(from_file, text, cause):
    with pytest.raises(SettingError, match=cause):
        from_file(text)


@pytest.mark.parametrize(
    ("role", "files"),
    [
        ("all", ["fastdds"] * 3),
        ("robot", ["fastdds", "fastdds_fleet"]),
        ("manager", ["fastdds_fleet"]),
    ],
)
def test_each_process_gets_a_dds_configuration_unless_the_user_has_one(role, files, monkeypatch):
    monkeypatch.delenv("ROS_LOCALHOST_ONLY", raising=False)  # Nothing is started here.
    environments = [process.environment for process in make_plan({"role": role}).processes]
    monkeypatch.setenv(VARIABLE, "own.xml")

    assert [
        Path(environment[VARIABLE]).stem.replace("3", "") for environment in environments
    ] == files
    assert not any(VARIABLE in p.environment for p in make_plan({"role": role}).processes)
