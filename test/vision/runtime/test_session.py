"""The GPU's path, as far as a CPU can take it: fp16, bound buffers and fixed batches."""

import shutil
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest

from owl_ros.arrays import unit
from owl_ros.errors import DeviceError
from owl_ros.pipeline.profiles import open_extractor
from owl_ros.settings import ExtractorSettings
from owl_ros.storage.profile import Profile
from owl_ros.vision.regions import Queries
from owl_ros.vision.runtime.backends import Backend, cache_key, candidate_backends, providers
from owl_ros.vision.runtime.session import Session
from support import stage
from support.extraction import extract
from support.things import WIDTH, embedding, picture

_FRAGILE = """
<ir_version: 8, opset_import: ["": 17]>
fragile (float[n, 3, 16, 16] pixels) => (float[n, 48] embedding) {
    pooled = AveragePool <kernel_shape = [4, 4], strides = [4, 4]> (pixels)
    flat = Flatten (pooled)
    embedding = Mul (flat, gains)
}
"""


def extractor_of(profile, **values):
    return open_extractor(profile, ExtractorSettings.parse({"device": "cpu", **values}))


@pytest.mark.parametrize(
    ("device", "precision", "expected"),
    [
        ("auto", "auto", "tensorrt fp16, tensorrt, cuda fp16, cuda, cpu"),
        ("auto", "fp32", "tensorrt, cuda, cpu"),
        ("cuda", "auto", "cuda fp16, cuda"),
        ("cpu", "fp16", "cpu fp16, cpu"),
    ],
)
def test_a_named_device_steps_down_only_in_precision(device, precision, expected):
    assert ", ".join(map(str, candidate_backends(device, precision))) == expected


def test_tensorrt_keeps_its_engine_in_the_keyed_folder_and_has_cuda_behind_it(tmp_path):
    (first, options), second = providers(Backend("tensorrt", "fp16"), tmp_path)

    assert (first, second) == ("TensorrtExecutionProvider", "CUDAExecutionProvider")
    assert options["trt_fp16_enable"] and options["trt_engine_cache_path"] == str(tmp_path)
    assert not providers(Backend("tensorrt", "fp32"), tmp_path)[0][1]["trt_fp16_enable"]


def test_whatever_goes_into_an_engine_changes_its_key(tmp_path):
    for name in "aAb":
        (tmp_path / name).write_text(name.lower())
    usual = {
        "graph": tmp_path / "a",
        "backend": Backend("tensorrt", "fp16"),
        "shape": (1, 3, 16, 16),
        "platform": ["1.22", "Orin", "8.7"],
    }
    others = [tmp_path / "b", Backend("tensorrt", "fp32"), (2, 3, 16, 16), ["1.22", "H100", "9.0"]]

    keys = {cache_key(**usual | {name: other}) for name, other in zip(usual, others, strict=True)}

    assert len(keys | {cache_key(**usual)}) == 5
    assert cache_key(**usual | {"graph": tmp_path / "A"}) == cache_key(**usual)


def test_the_real_networks_pass_their_check_in_fp16(built_in, owlvit_folder):
    for profile in (built_in, Profile.load(owlvit_folder)):
        extractor = extractor_of(profile, precision="fp16")

        assert extractor.sessions[0].backend.precision == "fp16"
        assert extractor.fallback_warnings() == []


def test_a_network_that_overflows_in_fp16_steps_down_with_a_warning(profile, tmp_path):
    model = onnx.parser.parse_model(_FRAGILE)
    gains = np.geomspace(1, 1e9, WIDTH, dtype=np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(gains, "gains"))
    onnx.save(model, tmp_path / "blocks.onnx")
    replace(profile, folder=tmp_path).save()

    extractor = extractor_of(Profile.load(tmp_path), precision="fp16")

    [warning] = extractor.fallback_warnings()
    assert "from cpu fp16 to cpu" in warning and "the profile's reference" in warning
    assert np.allclose(
        unit(extractor.embed(picture("cup"))[0][0]), unit(embedding("cup") * gains), atol=1e-5
    )


def test_a_damaged_cache_costs_one_start_in_fp32(profile, ros_home):
    extractor_of(profile, precision="fp16")
    [cached] = ros_home.rglob("fp16.onnx")
    cached.write_bytes(cached.read_bytes()[:50])

    used = [str(extractor_of(profile, precision="fp16").sessions[0].backend) for _ in range(2)]

    assert used == ["cpu", "cpu fp16"]


def test_a_graph_that_is_not_the_one_of_the_reference_is_refused(profile, tmp_path):
    shutil.copytree(profile.folder, folder := tmp_path / "copy")
    shifted = profile.backbones[0].model_copy(update={"mean": (0, 0, 0)})

    with pytest.raises(DeviceError, match="differ from the profile's reference"):
        extractor_of(replace(profile, folder=folder, backbones=[shifted]))


@pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="it may have CUDA"
)
def test_a_missing_gpu_is_no_cause_for_a_warning(profile):
    extractor = extractor_of(profile, device="auto")

    assert list(extractor.sessions[0].absent) == ["tensorrt", "cuda"]
    assert extractor.fallback_warnings() == []


@pytest.fixture
def shapes_fed(monkeypatch):
    """Every input shape that reaches ONNX Runtime, bound or not. The real calls still run."""
    shapes = []

    def watch(owner, method, shape_of):
        real = getattr(owner, method)

        def watched(self, *arguments):
            shapes.append(shape_of(*arguments))
            return real(self, *arguments)

        monkeypatch.setattr(owner, method, watched)

    watch(onnxruntime.OrtValue, "update_inplace", np.shape)
    watch(onnxruntime.InferenceSession, "run", lambda _, feed: [v.shape for v in feed.values()])
    return shapes


def test_any_number_of_frames_feeds_one_shape_and_gets_its_own_rows(profile, shapes_fed):
    backbone = profile.backbones[0]
    rows = np.vstack([backbone.preprocess(picture("cup", view)) for view in range(33)])
    session = Session(profile.folder / backbone.graph, rows[:1], batch=32)

    results = [session.run(rows[-count:])["embedding"] for count in (1, 7, 32, 33)]

    assert set(shapes_fed) == {(32, 3, 16, 16)}
    for found in results:  # Checked only now, since a later run must not overwrite an earlier one.
        expected = [embedding("cup", view) for view in range(33 - len(found), 33)]
        assert np.allclose(found, expected, atol=1e-5)


def test_1_7_0_32_then_33_objects_feed_no_new_shape_after_warm_up(
    tmp_path, shapes_fed, monkeypatch
):
    colours = [(r, g, b) for r in (0, 85, 170, 255) for g in (0, 128, 255) for b in (30, 110, 230)]
    monkeypatch.setattr(stage, "PROPS", {f"p{n}": (c, {"cup": 1}) for n, c in enumerate(colours)})
    extractor = extractor_of(stage.make_profile(tmp_path / "crowd"), batch=4)
    extractor.queries = Queries(stage.CLASSES, (), 0.05)
    warm_up, counts = shapes_fed[-1], [1, 7, 0, 32, 33]
    shapes_fed.clear()

    found = []
    for stamp, count in enumerate(counts):
        boxes = {f"p{n}": (n % 7 * 90, n // 7 * 90, 70, 70) for n in range(count)}
        found.append(len(extract(extractor, stage.scene(**boxes), stamp, "/c")))

    assert found == counts
    assert shapes_fed == [warm_up] * 5
