import ctypes
import os

import pytest

from owl_ros.nodes.topics import latched
from support import vision_msgs_layout
from support.ros import eventually, image
from support.things import KNOWN, picture


@pytest.fixture
def vision_msgs(tmp_path_factory, monkeypatch):
    """The package for this process, and the environment in which the nodes find it."""
    prefix = vision_msgs_layout.build(tmp_path_factory.mktemp("vision_msgs"))
    for name, digest in vision_msgs_layout.HASHES.items():
        assert digest in (prefix / f"share/vision_msgs/msg/{name}.json").read_text()
    # A running process does not read LD_LIBRARY_PATH again, so each library is loaded by its path.
    libraries = sorted(prefix.glob("lib/*.so"), key=lambda path: "generator_c." not in path.name)
    for library in sorted(libraries, key=lambda path: "generator_py" in path.name):
        ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
    monkeypatch.syspath_prepend(prefix / "python")
    from vision_msgs import msg

    return msg, {
        **os.environ,
        "PYTHONPATH": str(prefix / "python"),
        "LD_LIBRARY_PATH": f"{prefix}/lib:{os.environ['LD_LIBRARY_PATH']}",
    }


def test_labels_come_as_vision_msgs_too(vision_msgs, start, probe):
    msg, environment = vision_msgs
    agent = start(namespace="standard", environment=environment)
    detections = probe.listen(msg.Detection2DArray, "/standard/detections")
    detections_3d = probe.listen(msg.Detection3DArray, "/standard/detections_3d")
    classifications = probe.listen(msg.Classification, "/standard/classification")
    infos = probe.listen(msg.LabelInfo, "/standard/label_info", latched())
    camera, frame = probe.camera("/camera/image_raw"), image(picture("cup", 0, (64, 48)), 123456)
    outputs = (detections, detections_3d, classifications)

    eventually(lambda: agent.send(camera, frame) and all(outputs) and infos)

    assert all(messages[0].header == frame.header for messages in outputs)
    [detection] = detections[0].detections
    box = detection.bbox
    assert (box.center.position.x, box.center.position.y, box.size_x, box.size_y) == (
        32,
        24,
        64,
        48,
    )
    assert detection.results[0].hypothesis == classifications[0].results[0]
    assert detection.results[0].hypothesis.class_id == str(KNOWN.index("cup"))
    assert not detections_3d[0].detections
    assert [(c.class_id, c.class_name) for c in infos[-1].class_map] == list(enumerate(KNOWN))
    assert infos[-1].threshold == 0.5
