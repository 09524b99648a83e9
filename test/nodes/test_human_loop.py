"""The second paper's loop: discover, name, export, fit, and know."""

import shutil
from itertools import count

import numpy as np
import pytest

from owl_ros.learning.memory.records import Status
from owl_ros.msg import Label
from owl_ros.storage.state import list_classes
from owl_ros.vision.image.boxes import iou
from support import shapes
from support.command import owl
from support.ros import eventually


@pytest.mark.timeout(600)  # It trains twice.
def test_a_discovery_becomes_a_known_class_and_the_state_stays(
    start, probe, trained_folder, tmp_path
):
    profile, state = shutil.copytree(trained_folder, tmp_path / "profile"), tmp_path / "state.db"
    settings = {"profile": profile, "state": state, "keep_frames": 50, "use_composition": "true"}
    camera, seeds = probe.camera("/camera/image_raw"), count(100)

    def label_of(name):
        pixels, boxes = shapes.scene([name], next(seeds))
        labels = agent.show(camera, pixels, after=300_000_000).labels
        found = [[each.box.x, each.box.y, each.box.width, each.box.height] for each in labels]
        fits = iou(np.array([boxes[name]]), np.reshape(found, (-1, 4)))[0] > 0.5
        return labels[fits.argmax()] if fits.any() else Label()

    def discover(name):
        return eventually(lambda: (a := label_of(name)).kind == Label.DISCOVERED and a.class_id)

    agent = start(**settings)
    agent.await_manager()
    apple, gear, key = label_of("apple"), discover("gear"), discover("key")
    assert (apple.kind, apple.name) == (Label.KNOWN, "apple") and gear != key
    owl("classes", "rename", gear, "gear", "--state", state)
    eventually(lambda: label_of("gear").name == "gear")
    owl("classes", "export", tmp_path / "named", "--format", "coco", "--state", state)
    agent.stop()
    before = {record.class_id: record for record in list_classes(state)}

    owl("fit", tmp_path / "named", "--from", profile, "--out", profile)

    agent = start(**settings, learning="false")
    agent.await_manager()
    known = label_of("gear")
    assert (known.kind, known.name) == (Label.KNOWN, "gear")
    assert (label_of("apple").class_id, discover("key")) == (apple.class_id, key)
    agent.stop()
    after = {record.class_id: record for record in list_classes(state)}
    assert after[gear].merged_into == known.class_id
    assert (after[key].born, after[key].status) == (before[key].born, Status.ACTIVE)
