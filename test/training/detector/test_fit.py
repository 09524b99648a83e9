import shutil

import numpy as np
import pytest
import timm
import torch

from owl_ros.errors import DataError, ProfileError, SettingError
from owl_ros.pipeline.offline import label_frames
from owl_ros.pipeline.profiles import open_extractor
from owl_ros.settings import ExtractorSettings
from owl_ros.storage.profile import Profile
from owl_ros.training.detector import trainer
from owl_ros.training.detector.config import DetectorConfig
from owl_ros.training.detector.fit import extend, fit
from owl_ros.training.detector.model import trunk
from owl_ros.training.detector.model.network import Network
from owl_ros.training.detector.stages import Stages
from owl_ros.vision.image.boxes import iou
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.objects.detectors.trained import detect
from owl_ros.vision.regions import Queries
from support import shapes
from support.command import owl
from support.extraction import extract
from support.stage import frames

BRIEF = DetectorConfig("random", epochs=1)


@pytest.fixture
def base(trained_folder, tmp_path):
    return Profile.load(shutil.copytree(trained_folder, tmp_path / "base"))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def weights(profile):
    return dict(np.load(profile.folder / profile.detector.trained.weights))


def finds(profile, *names):
    """Whether each is the surest label on its box, in a picture that training never saw."""
    pixels, boxes = shapes.scene(names, 99)
    values = {"profile": str(profile.folder), "never_learn": ""}
    [result] = label_frames(frames([pixels]), values, pytest.fail)
    fits = iou(np.array(list(boxes.values())), result.regions.boxes) > 0.5
    return fits.any(axis=1).all() and [result.names[row] for row in fits.argmax(axis=1)] == [*names]


def test_the_profile_gives_pytorchs_boxes_and_scores(base, tiny_backbone):
    pixels, names = shapes.scene(["apple", "bolt"], 99)[0], base.examples.names
    with torch.no_grad():
        batch = torch.from_numpy(base.backbones[0].preprocess(pixels))
        [grid] = trunk.load("tiny", tiny_backbone, 112)(batch)
    network = Network.load(base.folder / base.detector.trained.weights, names, BRIEF)
    extractor = open_extractor(base, ExtractorSettings())
    extractor.queries = Queries(names, (), 0.05)
    expected = detect(network.run(grid), extractor.queries, base.detector.min_objectness)

    regions = extract(extractor, pixels, 0, "")

    assert finds(base, "apple", "bolt")
    assert regions.boxes == pytest.approx(expected.boxes * shapes.SIDE, abs=0.01)
    assert regions.known_scores == pytest.approx(expected.known_scores, abs=1e-4)
    assert regions.embeddings == pytest.approx(expected.embeddings, abs=1e-3)


def test_classes_are_added_without_the_old_data_and_no_anchor_moves(base, tmp_path):
    def respell(document):
        document["categories"] = [{"id": "gear", "name": "=齿轮"}, {"id": "bolt", "name": "BOLT"}]
        document["categories"].append({"id": 0, "name": "spare"})

    boxes = shapes.write_coco(tmp_path / "new", ["gear", "bolt"], edit=respell)
    said = owl("fit", boxes, "--from", base.folder, "--out", tmp_path / "grown").stderr
    grown = Profile.load(tmp_path / "grown")

    assert "more examples: bolt" in said and "are left out: spare" in said
    assert grown.examples.names == ("apple", "bolt", "=齿轮")
    assert grown.fingerprint == base.fingerprint
    assert (weights(grown)["head.anchors"][:3] == weights(base)["head.anchors"]).all()
    assert finds(grown, "apple", "bolt")
    assert not (tmp_path / "grown.fitting").exists()


def test_an_interrupted_fit_leaves_the_profile_whole_and_resumes_to_the_same_weights(
    base, tmp_path, monkeypatch, capsys
):
    boxes, before = shapes.write_coco(tmp_path / "new", ["gear"], 4), contents(base.folder)
    whole, head_loss, steps = extend(boxes, tmp_path / "whole", base, BRIEF), Stages._head_loss, []

    def interrupted(*arguments):
        if len(steps) == 7:
            raise KeyboardInterrupt
        steps.append(None)
        return head_loss(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "_SAVE_EVERY", 0)
        patch.setattr(Stages, "_head_loss", interrupted)
        extend(boxes, base.folder, base, BRIEF)
    assert contents(base.folder) == before

    capsys.readouterr()
    resumed = extend(boxes, base.folder, base, BRIEF)
    said = capsys.readouterr().err
    assert "Training the classes: resuming at step 7" in said and "Features" not in said
    np.testing.assert_equal(weights(resumed), weights(whole))


def test_a_trained_backbone_is_another_embedding_space(base, tiny_backbone, tmp_path):
    boxes = shapes.write_coco(tmp_path / "one class", ["gear"], 6)
    config = DetectorConfig("random", epochs=2)
    tuned = fit(
        boxes, tmp_path / "out", config, str(tiny_backbone), 112, "cpu", train_backbone=True
    )

    graphs = [(p.folder / p.backbones[0].graph).read_bytes() for p in (base, tuned)]
    assert tuned.fingerprint != base.fingerprint and graphs[0] != graphs[1]
    assert finds(tuned, "gear")


def test_a_resnet_can_be_the_backbone_and_a_plain_vit_cannot(tmp_path):
    for name in ("test_resnet", "test_vit"):
        timm.models._hub.save_for_hf(
            timm.create_model(name), tmp_path / name, safe_serialization=True
        )
    boxes = shapes.write_coco(tmp_path / "set", ["gear"], 4)

    profile = fit(boxes, tmp_path / "out", BRIEF, str(tmp_path / "test_resnet"), 128)
    assert open_extractor(profile, ExtractorSettings()).sessions[0].shapes["embedding"][1] == 64
    with pytest.raises(ProfileError, match="cannot be a detector's backbone"):
        fit(boxes, tmp_path / "out", BRIEF, str(tmp_path / "test_vit"), 128)


def every(key, **values):
    return lambda document: [entry.update(values) for entry in document[key]]


def many_classes(document):
    document["categories"] = [{"id": n, "name": f"class {n}"} for n in range(249)]
    box = document["annotations"][0]
    document["annotations"] = [{**box, "category_id": n} for n in range(249)]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda document: document["annotations"].clear(), "has no boxes"),
        (every("annotations", bbox=[300, 200, 90, 90]), "outside their picture.*resized"),
        (every("annotations", iscrowd=1), "is a crowd or difficult"),
        (every("categories", name="Unknown"), "a name that the agent gives by itself"),
        (every("categories", name="two\nlines"), "one line of text"),
        (many_classes, "251 classes, and the limit is 250"),
    ],
)
def test_a_bad_data_set_is_refused_and_changes_nothing(base, tmp_path, edit, cause):
    boxes, before = shapes.write_coco(tmp_path / "new", ["gear"], 2, edit), contents(base.folder)
    with pytest.raises(DataError, match=cause):
        extend(boxes, base.folder, base, BRIEF)
    assert contents(base.folder) == before
    assert {file.name for file in tmp_path.iterdir()} == {"base", "new"}


def test_a_bad_option_is_refused(base, stage_profile, profile, tmp_path):
    for options, cause in [
        (["--from", base.folder, "--anchors", "bert"], "takes no --anchors"),
        (["--from", base.folder, "--train-backbone"], "takes no --train-backbone"),
        (["--from", stage_profile.folder], "finds classes by name"),
        (["--from", "objects"], "finds classes by name"),
        (["--from", profile.folder, "--mode", "objects"], "is a profile for frames"),
        (["--mode", "objects", "--anchors", "word2vec"], "There are: clip, bert, random"),
        (["--mode", "objects", "--gate", "none"], "its own head"),
        (["--epochs", 2], "takes no --epochs"),
    ]:
        assert cause in owl("fit", tmp_path, "--out", tmp_path / "out", *options, code=2).stderr


def test_its_classes_cannot_be_set_by_name(base):
    with pytest.raises(SettingError, match="`owl fit --from` adds to its classes"):
        list(label_frames([], {"profile": str(base.folder), "classes": "cup"}, pytest.fail))


def test_a_detector_can_use_the_built_in_embedder_and_keeps_it(
    tiny_backbone, owlvit_folder, tmp_path
):
    options = ["--mode", "objects", "--backbone", tiny_backbone, *shapes.QUICK, "--embedder"]
    owl("fit", shapes.write_coco(tmp_path / "a", ["apple"]), "--out", tmp_path / "first", *options)
    more = shapes.write_coco(tmp_path / "b", ["bolt"])
    owl("fit", more, "--from", tmp_path / "first", "--out", tmp_path / "second", "--epochs", 1)

    profile, built_in = Profile.load(tmp_path / "second"), Profile.load(owlvit_folder)
    shown = frames([read_picture(next((tmp_path / "a").rglob("*.png")))])
    [result] = label_frames(shown, {"profile": str(profile.folder)}, print)
    assert profile.fingerprint == built_in.fingerprint
    assert len(result.regions) and result.regions.embeddings.shape[1] == built_in.width
