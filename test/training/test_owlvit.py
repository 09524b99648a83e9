"""The built-in objects profile. Building it compares both graphs with PyTorch."""

from itertools import islice

import pytest

from owl_ros.errors import SettingError
from owl_ros.pipeline.offline import label_frames
from owl_ros.sources import open_source
from owl_ros.storage.profile import Profile


def test_a_name_is_embedded_alike_alone_and_beside_a_longer_one(owlvit_folder):
    alone, beside = (
        Profile.load(owlvit_folder).detector.text_encoder(owlvit_folder) for _ in range(2)
    )
    [point] = alone.embed(["Coffee_Mug"])
    points = beside.embed(["Coffee_Mug", "the red valve on the left", "mug", "zebra"])
    assert points[0] == pytest.approx(point, abs=1e-4)
    assert points[2] @ point > 0.8 > 0.5 > points[3] @ point
    with pytest.raises(SettingError, match="makes 11 tokens, and 10 fit"):
        alone.embed(["cup " * 11])


def test_real_bottles_become_one_class_or_are_known(owlvit_folder, data):
    frames = list(islice(open_source(data / "videos/bottle-detection.mp4", print), 0, 90, 10))
    values = {"profile": str(owlvit_folder), "classes": "person"}
    results = list(label_frames(frames, values, pytest.fail))
    [known] = label_frames(frames[:1], {**values, "classes": "person,bottle"}, pytest.fail)

    assert all(set(result.regions.track_ids) >= {1, 2, 3} for result in results)
    assert [e.record.suggested_name for result in results for e in result.events] == ["bottle"]
    assert known.names == ["bottle"] * 3
