"""The detector's presets and int8 graphs: with a tiny random OWL-ViT, and with the real one."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import transformers

from owl_ros import Perception, demo
from owl_ros.arrays import unit
from owl_ros.pipeline.profiles import open_extractor
from owl_ros.settings import ExtractorSettings
from owl_ros.training import export, owlvit, quantization
from owl_ros.vision.extractor import CameraFrame, Extractor
from owl_ros.vision.image.boxes import iou
from owl_ros.vision.image.decoding import read_picture
from owl_ros.vision.regions import Queries
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.runtime.reference import Reference
from support.command import owl

BOTTLES = Path(demo.__file__).with_name("photos") / "bottles.jpg"
WIDE = read_picture(BOTTLES)
TALL = np.ascontiguousarray(WIDE.transpose(1, 0, 2))


class Bare(Extractor):
    finds_objects = True
    regions = subject = without_tracks = None


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}
    sizes["num_hidden_layers"] = 2
    vision = {**sizes, "image_size": 64, "patch_size": 8}
    config = transformers.OwlViTConfig(text_config=sizes, vision_config=vision, projection_dim=64)
    model = transformers.OwlViTForObjectDetection(config).eval()
    with torch.no_grad():
        for weight in model.parameters():
            if weight.ndim > 1:
                weight.normal_(0, weight[0].numel() ** -0.5)
            else:
                weight += 0.1 * torch.randn_like(weight)
        for layer in model.owlvit.vision_model.encoder.layers:  # An outlier channel, as in CLIP
            layer.layer_norm2.weight[3] *= 300
            layer.mlp.fc1.weight[:, 3] /= 300
    return model


@pytest.fixture(scope="module")
def tiny(model, tmp_path_factory):
    """A folder with the graphs and their reference, and the backbone with an oblong input."""
    folder, axes = tmp_path_factory.mktemp("tiny"), {0: "batch", 2: "height", 3: "width"}
    export.write_graph(
        owlvit.ImageTower(model), "pixels", axes, export.noise(64), folder / "g.onnx"
    )
    fields = {"name": "tiny", "weights_sha256": "", "mean": (0.5,) * 3, "std": (0.3,) * 3}
    square = quantization.with_int8(Backbone(**fields, size=64, width=64, graph="g.onnx"), folder)
    oblong = square.model_copy(update={"size": 56, "short_side": 40})
    Reference.compute(folder, [square], [oblong]).save(folder)
    return folder, oblong


def bare(folder, backbone, cache, **values):
    return Bare(folder, [backbone], ExtractorSettings(device="cpu", **values), cache)


def test_the_tower_is_owlvit_itself_on_the_full_square(model):
    pixels = torch.from_numpy(export.noise(64))
    with torch.no_grad():
        boxes, embedding, *_ = owlvit.ImageTower(model)(pixels)
        patches = (grid := model.image_embedder(pixels)[0]).flatten(1, 2)

        assert torch.allclose(boxes, model.box_predictor(patches, grid), atol=1e-5)
        assert np.allclose(embedding, unit(model.class_head.dense0(patches).numpy()), atol=1e-5)


@pytest.mark.parametrize(("asked", "used"), [("auto", "int8"), ("fp16", "fp16"), ("fp32", "fp32")])
def test_wide_and_tall_frames_in_one_pass_get_pytorchs_results(model, tiny, tmp_path, asked, used):
    extractor = bare(*tiny, tmp_path, precision=asked, batch=2)
    inputs = [extractor.prepare(pixels) for pixels in (WIDE, TALL, WIDE[::-1])]

    results = extractor.infer(inputs)

    assert [each.shape[2:] for [each] in inputs] == [(40, 56), (56, 40), (40, 56)]
    assert extractor.sessions[0].backend.precision == used
    for [pixels], [outputs] in zip(inputs, results, strict=True):
        with torch.no_grad():
            boxes, embedding, *_ = owlvit.ImageTower(model)(torch.from_numpy(pixels))
        assert (outputs["embedding"] * embedding.numpy()).sum(axis=-1).mean() > 0.999
        assert np.abs(outputs["boxes"] - boxes.numpy()).mean() < 0.005


def test_an_int8_graph_that_fails_the_check_gives_way_to_fp32(tiny, tmp_path):
    folder, backbone = Path(shutil.copytree(tiny[0], tmp_path / "copy")), tiny[1]
    graph = onnx.load(folder / backbone.int8_graph)
    for tensor in (t for t in graph.graph.initializer if t.data_type == onnx.TensorProto.INT8):
        tensor.raw_data = tensor.raw_data[::-1]
    onnx.save(graph, folder / backbone.int8_graph)

    [warning] = bare(folder, backbone, tmp_path).fallback_warnings()

    assert warning.startswith("stepped down from cpu int8 to cpu: its embeddings differ")


def test_every_quality_finds_the_same_bottles_in_a_wide_and_in_a_tall_photo(built_in_objects):
    tall = np.pad(WIDE, [(0, WIDE.shape[1] // 2), (0, 0), (0, 0)], mode="edge")

    def bottles(quality):
        extractor = open_extractor(built_in_objects, ExtractorSettings(quality=quality))
        extractor.queries = Queries(("bottle",))
        assert [session.backend.precision for session in extractor.sessions] == ["int8"] * 2
        found = (extractor.without_tracks().extract([CameraFrame(p)])[0] for p in (WIDE, tall))
        return [regions.select(regions.known_scores[:, 0] > 0.4) for regions in found]

    best, _ = bottles("best")

    assert len(best) == 3
    for found in (*bottles("fast"), *bottles("balanced")):
        assert iou(found.boxes, best.boxes).max(axis=0).min() > 0.75
        assert (unit(found.embeddings) @ unit(best.embeddings).T).max(axis=0).min() > 0.85


def test_auto_takes_best_for_a_photo_balanced_for_video_and_fast_in_a_hurry(built_in_objects):
    frames = [CameraFrame(WIDE, 0), CameraFrame(WIDE, 1), CameraFrame(WIDE, 2, is_hurried=True)]

    def scores(quality):
        extractor = open_extractor(built_in_objects, ExtractorSettings(quality=quality))
        extractor.queries = Queries(("bottle",))
        return [np.sort(extractor.extract([frame])[0].ranking.scores) for frame in frames]

    for index, (quality, own) in enumerate(
        zip(("best", "balanced", "fast"), scores("auto"), strict=True)
    ):
        assert np.allclose(own, scores(quality)[index], atol=1e-4)


def test_a_class_taught_at_one_quality_is_known_at_another(built_in_objects, tmp_path):
    values = {"mode": "objects", "classes": ["cat"], "state": tmp_path / "s.db"}
    with Perception(**values, quality="best") as perception:
        perception.teach("my bottle", [WIDE])

    options = ("--mode", "objects", "--json", "quality:=fast", f"state:={values['state']}")
    line = json.loads(owl("label", BOTTLES, *options).stdout)

    assert "my bottle" in [label["name"] for label in line["labels"]]


def test_a_profile_without_presets_refuses_a_quality(stage_profile):
    result = owl("label", BOTTLES, "--profile", stage_profile.folder, "quality:=fast", code=2)

    assert "has no presets" in result.stderr
