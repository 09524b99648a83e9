"""Cheaper settings of frames mode's network: each one's time, and what it does to accuracy.

    python -m benchmarks.speed.cheaper_networks IMAGENET_1K COCO

int8 is calibrated on COCO's train pictures. It is scored on the odd-numbered ImageNet classes.
"""

import argparse
import shutil
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from onnxruntime import quantization

from owl_ros.arrays import unit
from owl_ros.pipeline.profiles import open_extractor, open_profile
from owl_ros.settings import ExtractorSettings
from owl_ros.sources.boxed import read_scenes
from owl_ros.sources.folder import find_pictures
from owl_ros.storage.profile import Profile
from owl_ros.training import export
from owl_ros.training.eager import fetch_weights
from owl_ros.vision.image.decoding import read_picture

_WEIGHTS = {"per_channel": True, "reduce_range": True}  # With all 8 bits, AVX2's sums saturate.


class Pictures(quantization.CalibrationDataReader):
    def __init__(self, profile: Profile, files: list[Path]) -> None:
        self._feeds = ({"pixels": profile.backbones[0].preprocess(read_picture(f))} for f in files)

    def get_next(self):
        return next(self._feeds, None)


def calibrated(method: str, count: int):
    def make(profile: Profile, graph: Path, files: list[Path]):
        quantization.quant_pre_process(graph, graph, skip_symbolic_shape=True)
        quantization.quantize_static(
            graph,
            graph,
            Pictures(profile, files[:count]),
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod[method],
            **_WEIGHTS,
        )
        return profile.backbones[0]

    return make


def resized(size: int):
    def make(profile: Profile, graph: Path, _):
        return export.export(
            profile.backbones[0].name, fetch_weights(profile)[0], size, graph, True
        )

    return make


SETTINGS = {
    "As shipped": lambda profile, *_: profile.backbones[0],
    "192 px": resized(192),
    "160 px": resized(160),
    "int8, calibrated by range": calibrated("MinMax", 100),
    "int8, calibrated by percentile": calibrated("Percentile", 32),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imagenet", type=Path)
    parser.add_argument("coco", type=Path)
    options = parser.parse_args()
    shipped, first = open_profile("frames"), None
    scenes = sorted(read_scenes(options.coco, "train", print)[1], key=lambda scene: scene.path)
    files = sorted(find_pictures(options.imagenet))[1::2]
    for title, make in SETTINGS.items():
        with TemporaryDirectory() as name:
            folder = shutil.copytree(shipped.folder, Path(name, "profile"))
            backbone = make(shipped, folder / "backbone.onnx", [scene.path for scene in scenes])
            (profile := replace(shipped, folder=folder, backbones=[backbone])).save()
            extractor = open_extractor(profile, ExtractorSettings.parse({"device": "cpu"}))
            outputs, seconds = [], []
            for file in files:
                inputs, started = extractor.prepare(read_picture(file)), time.perf_counter()
                outputs += extractor.infer([inputs])[0]
                seconds.append(time.perf_counter() - started)
            embeddings = unit(np.vstack([output["embedding"] for output in outputs]))
            first = embeddings if first is None else first
            cosine = (embeddings * first).sum(axis=-1).mean()
            scores = np.vstack([output["scores"] for output in outputs])
            accepted = scores.max(axis=1) >= shipped.calibrations["adaptive"].constants["threshold"]
            right = accepted & (scores.argmax(axis=1) == np.arange(1, 1000, 2))
            quality = f"right {right.mean():.1%}, rejected {1 - accepted.mean():.1%}"
        print(
            f"{title}: {1000 * np.median(seconds):.0f} ms, cosine {cosine:.3f}, {quality}",
            flush=True,
        )


if __name__ == "__main__":
    main()
