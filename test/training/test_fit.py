from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from typer.testing import CliRunner

from owl_ros.arrays import unit
from owl_ros.cli import app
from owl_ros.errors import DataError, ProfileError
from owl_ros.learning.known.examples import Examples
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners import LEARNERS
from owl_ros.pipeline.profiles import open_extractor
from owl_ros.settings import ExtractorSettings
from owl_ros.storage.built_in import OBJECTS_SIGLIP, RECIPES, EmbedderRecipe
from owl_ros.storage.profile import Profile
from owl_ros.training import embedder, export
from owl_ros.training.eager import eager_network
from owl_ros.training.fit import assess, fit
from owl_ros.training.held_out import Confusion
from owl_ros.vision.objects.embedders import parse_embedder
from owl_ros.vision.runtime.backbone import fingerprint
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


def small_siglip(folder):
    """Both towers, as on the hub."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 24, "intermediate_size": 24, "num_hidden_layers": 1}
    tower = {**sizes, "num_attention_heads": 2}
    vision = {**tower, "image_size": 32, "patch_size": 16}
    config = transformers.SiglipConfig(text_config=tower, vision_config=vision)
    transformers.SiglipModel(config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("size", [None, 48])
def test_a_siglip_gives_the_same_embeddings_in_transformers_onnx_fp16_and_eagerly(tmp_path, size):
    weights, pixels = small_siglip(tmp_path / "siglip"), picture("cup", 0, (size or 32,) * 2)
    dataset = write_classes(tmp_path / "set", ["cup", "bolt"], range(4))

    profile = fit(dataset, tmp_path / "out", [str(weights)], size)

    tower = transformers.SiglipModel.from_pretrained(weights).vision_model
    inputs = torch.from_numpy(pixels.transpose(2, 0, 1)[None] / 127.5 - 1).float()
    expected = tower(inputs, interpolate_pos_encoding=True).pooler_output.detach().numpy()
    assert eager_network(profile, "cpu", 1)(pixels)[0].numpy() == pytest.approx(expected, abs=1e-4)
    for precision, error in (("fp32", 1e-4), ("fp16", 0.03)):
        settings = ExtractorSettings.parse({"device": "cpu", "precision": precision})
        extractor = open_extractor(profile, settings)
        assert extractor.sessions[0].backend.precision == precision
        assert extractor.embed(pixels)[0] == pytest.approx(expected, abs=error)


def test_the_siglip_profile_embeds_crops_with_the_graph_that_it_has_for_names(tmp_path):
    weights = small_siglip(tmp_path / "siglip")
    recipe = EmbedderRecipe(model=str(weights), revision="", size=32, whitening="")
    namer = export.export(recipe.model, weights, None, tmp_path / "namer.onnx")

    crops = embedder.write(recipe, tmp_path, namer)

    assert [graph.name for graph in tmp_path.glob("*.onnx")] == [crops.graph]
    assert parse_embedder(crops.model_dump()) == crops
    assert fingerprint([crops]) != fingerprint([namer])  # Crops are not whole frames.
    built_in = RECIPES[OBJECTS_SIGLIP]
    assert built_in.embedder.model == built_in.namer.model
    assert built_in.embedder.revision == built_in.namer.revision
    assert built_in.calibrations()["adaptive"].arrays["whitening"].shape == (768, 768)


def test_nested_folders_are_listed_with_a_note_and_can_be_the_classes(tmp_path, capsys):
    dataset = write_classes(tmp_path / "set/Juice", ["Lime", "Orange"], range(4)).parent
    write_classes(dataset / "Milk", ["Whole"], range(4))
    options = ["--out", tmp_path / "out", "--backbone", small_siglip(tmp_path / "siglip")]

    with pytest.raises(ProfileError):  # So what it printed came before any fitting.
        fit(dataset, tmp_path / "out", ["nothing"])
    before = capsys.readouterr().err
    result = CliRunner().invoke(app, list(map(str, ["fit", dataset, "--innermost", *options])))

    assert "8  Juice\n" in before and "4  Milk\n" in before
    assert "Juice is one class" in before and "--innermost" in before
    assert "4  Lime\n" in result.stderr and "is one class" not in result.stderr
    assert Profile.load(tmp_path / "out").examples.names == ("Lime", "Orange", "Whole")
    assert "of 12 pictures (cross-validated)" in result.stdout


def test_a_test_split_is_scored_as_owl_label_names_it(tmp_path, profile):
    write_classes(tmp_path / "set/train", ["anvil", "bolt", "cup"], range(8))
    write_classes(tmp_path / "set/test", ["anvil", "Cup", "gear"], range(100, 104))
    write_stream(tmp_path / "set/test/anvil/mislabelled", ["bolt"], [100])
    no_classes = Examples((), profile.examples.train[:0], profile.examples.val[:0])
    fitted = fit(tmp_path / "set", tmp_path / "out", base=replace(profile, examples=no_classes))

    scores = assess(fitted, tmp_path / "set")

    labels = [entry["name"] for entry in label(tmp_path / "set/test", "--profile", fitted.folder)]
    named = [*scores.known.named, *scores.others.named]
    assert sorted(name or "unknown" for name in named) == sorted(labels)
    assert (scores.method, len(scores.known), len(scores.others)) == ("the test split", 9, 4)
    assert scores.known.confusions() == [Confusion("anvil", "bolt", 1, 5)]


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

    assert assess(profile, tmp_path / "set").known.is_right.mean() > 0.7
    assert profile.fingerprint == built_in.fingerprint
    found = [entry["class_id"] for entry in label(tmp_path / "in", "--profile", profile.folder)]
    assert found.count(1000) >= 4


def test_one_class_is_refused_before_any_download(tmp_path):
    with pytest.raises(DataError, match="only the class 'cup'"):
        fit(write_classes(tmp_path / "set", ["cup"], range(3)), tmp_path / "out", ["no/model"])


def test_the_chosen_detector_and_gate_are_kept_in_the_profile(tmp_path, profile):
    more = write_classes(tmp_path / "more", ["anvil"], range(20))
    choices = ["--detector", "energy", "--gate", "none", "--true-positive-rate", "0.8"]

    owl("fit", more, "--from", profile.folder, "--out", tmp_path / "out", *choices)

    calibration = Profile.load(tmp_path / "out").calibrations["gmm"]
    assert calibration.variant == Variant(detector="energy", gate="none")
    fitted = Profile.load(tmp_path / "out")
    known = unit(fitted.examples.val.x[fitted.examples.val.of(fitted.examples.names)])
    passed = fitted.learner("gmm").classify({}, known, None, 0).class_id >= 0
    assert passed.mean() == pytest.approx(0.8, abs=0.02)
    write_stream(tmp_path / "in", ["anvil", "gear"], [0])
    found = label(tmp_path / "in", "--profile", tmp_path / "out", "--learner", "gmm")
    assert [entry["name"] for entry in found] == ["anvil", "unknown"]
