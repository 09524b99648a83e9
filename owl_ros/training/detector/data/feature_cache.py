"""A frozen backbone's features of each sample, computed once and kept on disk."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from owl_ros.arrays import Array
from owl_ros.errors import DataError
from owl_ros.storage import locations
from owl_ros.terminal import progress
from owl_ros.training.detector.data import segments
from owl_ros.training.detector.data.samples import Sample
from owl_ros.vision.runtime.backbone import Backbone, fingerprint
from owl_ros.vision.runtime.session import Session


class FeatureCache:
    """Stores each view's grid of features as a float16 file.

    The features come from ONNX Runtime, so the head is trained on what it will get on the robot.

    Attributes:
        backbone: The description of the graph that computes them.
        space: The backbone's fingerprint, which names the folder that holds them.
    """

    def __init__(self, backbone: Backbone, graph: Path, device: str, cache: Path) -> None:
        self.backbone, self.space = backbone, fingerprint([backbone])
        self._graph, self._device, self._folder = graph, device, cache / self.space
        self._folder.mkdir(parents=True, exist_ok=True)

    def compute(self, samples: Sequence[Sample]) -> None:
        """Computes and saves the features of the samples that are not on disk yet."""
        if not (missing := [sample for sample in samples if not self._file(sample).exists()]):
            return
        backbone = self.backbone
        first = backbone.preprocess(missing[0].pixels(backbone.size))
        session = Session(self._graph, first, self._device, 0, locations.engine_cache(self.space))
        needed = 2 * int(np.prod(session.shapes["embedding"])) * len(missing)
        if needed > (free := shutil.disk_usage(self._folder).free):
            raise DataError(
                f"the features need {needed / 1e9:.1f} GB in {self._folder.parent}, which has "
                f"{free / 1e9:.1f} GB free. Use another disk, fewer pictures or a smaller --size."
            )
        for sample in progress(missing, f"Features on {session.device}", len(missing)):
            pixels = backbone.preprocess(sample.pixels(backbone.size))
            cells = session.run(pixels)["embedding"][0]
            if not np.isfinite(cells).all():
                raise DataError(f"{backbone.name} gives NaN on {session.device}")
            _save(self._file(sample), cells.astype(np.float16))

    def with_unknowns(self, samples: Sequence[Sample]) -> list[Sample]:
        """Adds pseudo-labelled unknown boxes to computed samples. The segments are cached too."""
        files = {sample: self._file(sample).with_suffix(".segments.npy") for sample in samples}
        if missing := [sample for sample, file in files.items() if not file.exists()]:
            for sample in progress(missing, "Finding unlabelled objects", len(missing)):
                _save(files[sample], segments.find(np.load(self._file(sample))))
        return [segments.with_unknowns(sample, np.load(files[sample])) for sample in samples]

    def __call__(self, samples: Sequence[Sample]) -> Any:
        """Loads computed samples' grids as one float32 tensor, (samples, cells, width)."""
        return torch.from_numpy(np.stack([np.load(self._file(s)) for s in samples])).float()

    def _file(self, sample: Sample) -> Path:
        return self._folder / f"{sample.digest}-{sample.view}.npy"


def _save(file: Path, array: Array) -> None:
    """Writes the file atomically, since several processes may share a cache."""
    np.save(partial := file.with_suffix(f".{os.getpid()}.npy"), array)
    partial.rename(file)
