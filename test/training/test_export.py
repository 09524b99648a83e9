import json

import numpy as np
import pytest
import torch

from owl_ros.arrays import unit
from owl_ros.errors import ProfileError
from owl_ros.pipeline.profiles import open_extractor
from owl_ros.settings import ExtractorSettings
from owl_ros.storage.built_in import RECIPES
from owl_ros.training import export, hub
from owl_ros.vision.image.decoding import read_picture
from support.command import label
from support.things import picture


def test_the_built_in_gives_pytorchs_embeddings_and_readable_names(built_in):
    recipe, pixels = RECIPES["frames"], picture("cup", 0, (320, 240))
    network = export.load(hub.fetch(recipe.model, recipe.revision), recipe.size)
    with torch.no_grad():
        [expected] = network(torch.from_numpy(built_in.backbones[0].preprocess(pixels)))

    found, scores = open_extractor(built_in, ExtractorSettings()).embed(pixels)

    assert unit(found[0]) @ unit(expected[0].numpy()) >= 0.999
    assert scores.sum() == pytest.approx(1, abs=1e-4)
    assert built_in.examples.names[898] == "water bottle"
    assert len({name.casefold() for name in built_in.examples.names}) == 1000


def test_the_built_in_says_which_learners_it_has(built_in):
    with pytest.raises(ProfileError, match=r"supports adaptive, lc-evm, .* not fevm"):
        built_in.learner("fevm")


def test_the_built_in_names_real_photos(built_in, unpacked):
    files = sorted((folder := unpacked("imagenet-1k")).iterdir())
    for file in set(files) - set(files[1::10]):
        file.unlink()
    assert read_picture(files[1]).ndim == 3

    found = [entry["class_id"] for entry in label(folder)]

    assert np.mean(np.array(found) == range(1, 1000, 10)) >= 0.75


def test_a_model_of_another_family_is_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))

    with pytest.raises(ProfileError, match="neither a timm model nor a DINOv2 or a SigLIP"):
        export.export("bert", tmp_path, None, tmp_path / "graph.onnx")


def test_a_name_that_is_no_model_gets_suggestions():
    with pytest.raises(ProfileError, match="Try facebook/dinov2-small"):
        hub.fetch("resnet5o")
