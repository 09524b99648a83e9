import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image

from owl_ros.errors import DataError, ProfileError
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners import LEARNERS
from owl_ros.storage.profile import Profile
from owl_ros.training.fit import fit
from support.command import assignments, label, owl
from support.things import EAGER, KNOWN, NEW, picture, write_classes, write_stream


def small_timm(folder):
    torch.manual_seed(0)
    timm.models._hub.save_for_hf(timm.create_model("test_resnet"), folder, safe_serialization=True)
    return folder


def small_dinov2(folder):
    torch.manual_seed(0)
    config = transformers.Dinov2Config(hidden_size=24, num_hidden_layers=1, num_attention_heads=2)
    transformers.Dinov2Model(config).save_pretrained(folder)
    return folder


def test_plain_class_folders_give_a_working_profile_on_timm_and_dinov2_joined(tmp_path):
    dataset = write_classes(tmp_path / "set", ["cup", "Küche 杯", "bolt"], range(16))
    (dataset / "cup/broken.jpg").write_bytes(b"junk")
    timm_model, dinov2 = small_timm(tmp_path / "timm"), small_dinov2(tmp_path / "dino")

    networks = ["--backbone", timm_model, "--backbone", dinov2, "--size", 28]
    result = owl("fit", dataset, "--out", tmp_path / "out", *networks)

    profile = Profile.load(tmp_path / "out")
    assert "broken.jpg" in result.stderr
    assert profile.examples.names == ("Küche 杯", "bolt", "cup")
    assert (len(profile.examples.train), len(profile.examples.val)) == (36, 12)
    assert (profile.width, profile.learners) == (96 + 24, list(LEARNERS))
    for part in np.split(profile.examples.train.x, [96], axis=1):
        assert np.linalg.norm(part, axis=1) == pytest.approx(1, abs=0.01)
    truth = write_stream(tmp_path / "in", profile.examples.names, range(100, 110))
    found = [entry["name"] for entry in label(tmp_path / "in", "--profile", profile.folder)]
    assert np.mean(np.array(found) == truth) > 0.7


def test_a_failed_fit_leaves_the_old_profile(tmp_path, profile):
    dataset = write_classes(tmp_path / "set", "ab", range(3))
    fit(dataset, tmp_path / "out", base=profile)

    with pytest.raises(ProfileError, match="a multiple of 14, such as 28"):
        fit(dataset, tmp_path / "out", [str(small_dinov2(tmp_path / "dino"))], size=30)

    assert Profile.load(tmp_path / "out").fingerprint == profile.fingerprint


def test_added_classes_keep_the_ids_and_all_that_was_learned(tmp_path, profile):
    state = ["--state", tmp_path / "s.db"]
    write_stream(tmp_path / "tour", NEW, range(30))
    write_stream(tmp_path / "check", ["cup", "gear", "anvil"], [99])
    label(tmp_path / "tour", "--profile", profile.folder, *state, *assignments(EAGER))
    before = [f["class_id"] for f in label(tmp_path / "check", "--profile", profile.folder, *state)]

    more = write_classes(tmp_path / "more", ["anvil"], range(20))
    owl("fit", more, "--from", profile.folder, "--out", tmp_path / "out")

    after = [
        f["class_id"] for f in label(tmp_path / "check", "--profile", tmp_path / "out", *state)
    ]
    assert before[1] >= 30000
    assert after == [*before[:2], len(KNOWN)]


def test_classes_can_be_added_to_the_built_in(tmp_path, built_in):
    (tmp_path / "set/widget").mkdir(parents=True)
    for view in range(12):
        Image.fromarray(picture("widget", view)).save(tmp_path / f"set/widget/{view}.png")
    write_stream(tmp_path / "in", ["widget"], range(100, 105))

    profile = fit(tmp_path / "set", tmp_path / "out", base=built_in)

    assert profile.fingerprint == built_in.fingerprint
    found = [entry["class_id"] for entry in label(tmp_path / "in", "--profile", profile.folder)]
    assert found.count(1000) >= 4


def test_one_class_is_refused_before_any_download(tmp_path):
    with pytest.raises(DataError, match="only the class 'cup'"):
        fit(write_classes(tmp_path / "set", ["cup"], range(3)), tmp_path / "out", ["no/model"])


def test_the_chosen_detector_and_gate_are_kept_in_the_profile(tmp_path, profile):
    more = write_classes(tmp_path / "more", ["anvil"], range(20))
    choices = ["--detector", "energy", "--gate", "none"]

    owl("fit", more, "--from", profile.folder, "--out", tmp_path / "out", *choices)

    calibration = Profile.load(tmp_path / "out").calibrations["gmm"]
    assert calibration.variant == Variant(detector="energy", gate="none")
    write_stream(tmp_path / "in", ["anvil", "gear"], [0])
    found = label(tmp_path / "in", "--profile", tmp_path / "out", "--learner", "gmm")
    assert [entry["name"] for entry in found] == ["anvil", "unknown"]
