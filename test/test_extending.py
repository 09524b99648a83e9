"""A new learner, detector or embedder needs one file, and one entry in its registry."""

import shutil
from dataclasses import replace

import pytest

from owl_ros.errors import ProfileError
from owl_ros.learning.learners import LEARNERS
from owl_ros.pipeline.offline import label_frames
from owl_ros.storage.profile import Profile
from owl_ros.storage.state import StateFile
from owl_ros.vision.objects.detectors import DETECTORS
from owl_ros.vision.objects.embedders import EMBEDDERS
from support import things
from support.stage import frames, scene
from support.toys.detector import WideBoxSpec
from support.toys.embedder import MiddleEmbedder
from support.toys.learner import NearestMean


def run(folder, pictures, **values):
    return list(label_frames(frames(pictures), {"profile": str(folder), **values}, print))


def with_detector(profile, detector, folder):
    replace(profile, folder=shutil.copytree(profile.folder, folder), detector=detector).save()
    return folder


def test_a_new_learner_creates_a_class_revises_it_and_knows_it_after_a_restart(
    tmp_path, monkeypatch
):
    monkeypatch.setitem(LEARNERS, "toy", NearestMean)
    profile, state = things.make_profile(tmp_path / "profile"), tmp_path / "state.db"
    values = {"learner": "toy", "learn_every": 5, "state": str(state)}

    first = run(profile.folder, [things.picture("gear", view) for view in range(20)], **values)
    again = run(profile.folder, [things.picture(name, 99) for name in ("gear", "cup")], **values)

    assert [result.names[0] for result in first] == ["unknown"] * 5 + ["discovered_30000"] * 15
    assert [result.names[0] for result in again] == ["discovered_30000", "cup"]
    [record] = StateFile(state, None).memory.discovered()
    assert len(record.exemplars) == 20


def test_a_new_detector_gives_known_boxes_and_new_classes(stage_profile, tmp_path, monkeypatch):
    monkeypatch.setitem(DETECTORS, "min_width", WideBoxSpec)
    folder = with_detector(
        stage_profile, WideBoxSpec(min_objectness=0.5, min_width=0.4), tmp_path / "p"
    )

    first, *_, last = run(folder, [scene(key=(40, 40, 320, 80), gear=(400, 300, 80, 80))] * 30)

    assert sorted(first.names) == ["cup", "unknown"]
    assert sorted(last.names) == ["cup", "discovered_30000"]


def test_a_new_embedder_has_its_own_embedding_space(calibrated_profile, tmp_path, monkeypatch):
    network = calibrated_profile.embedder.model_dump(exclude={"kind", "colour_weight"})
    embedder = MiddleEmbedder(**network, border=0.4)
    detector = calibrated_profile.detector.model_copy(update={"embedder": embedder})
    folder = with_detector(calibrated_profile, detector, tmp_path / "p")
    with pytest.raises(ProfileError, match="its embedder is 'middle'"):
        Profile.load(folder)
    monkeypatch.setitem(EMBEDDERS, "middle", MiddleEmbedder)

    def largest(folder, **props):
        [result] = run(folder, [scene(**props)])
        return result.regions.embeddings[result.regions.boxes[:, 2].argmax()]

    box, middle = (100, 100, 300, 300), (200, 200, 100, 100)
    assert Profile.load(folder).fingerprint != calibrated_profile.fingerprint
    assert largest(folder, gear=box, key=middle) == pytest.approx(largest(folder, key=box))
    assert largest(folder, gear=box) != pytest.approx(largest(folder, key=box))
