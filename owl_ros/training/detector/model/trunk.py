"""The backbone: pixels to a square grid of features, in PyTorch and in ONNX."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch

from owl_ros.errors import ProfileError, SettingError, describe
from owl_ros.training import export
from owl_ros.training.hub import CONFIG
from owl_ros.vision.runtime.backbone import Backbone

SIZE = 336
_STRIDE = 16  # Of a convolutional network: ResNet-50's last stage is dilated.
_SMALLEST, _LARGEST = 112, 768


class Trunk(torch.nn.Module):
    """Gives each cell's features, row by row, at zero mean and unit variance."""

    outputs = ("embedding",)

    def __init__(self, folder: Path, size: int) -> None:
        super().__init__()
        self.size, config = size, json.loads((folder / CONFIG).read_bytes())
        self.is_timm = "pretrained_cfg" in config
        if self.is_timm:
            self.mean, self.std = (config["pretrained_cfg"][key] for key in ("mean", "std"))
            self.model = timm.create_model(
                f"local-dir:{folder}", pretrained=True, exportable=True, output_stride=_STRIDE
            )
        else:
            dinov2 = export.load(folder, size)
            self.model, self.mean, self.std = dinov2.model, dinov2.mean, dinov2.std

    def forward(self, pixels: Any) -> tuple[Any, ...]:
        if self.is_timm:
            cells = self.model.forward_features(pixels).flatten(2).transpose(1, 2)
        else:
            skipped = 1 + getattr(self.model.config, "num_register_tokens", 0)
            cells = self.model(pixel_values=pixels).last_hidden_state[:, skipped:]
        centred = cells - cells.mean(dim=2, keepdim=True)
        return (centred * (centred.square().mean(dim=2, keepdim=True) + 1e-6).rsqrt(),)


def load(name: str, folder: Path, size: int) -> Trunk:
    if not _SMALLEST <= size <= _LARGEST:
        raise SettingError(f"a detector's size is {_SMALLEST} to {_LARGEST} pixels, not {size}")
    try:
        return Trunk(folder, size).eval()
    except (ValueError, RuntimeError, AssertionError, KeyError, TypeError, ImportError) as error:
        raise ProfileError(
            f"{name} cannot be a detector's backbone: {describe(error)}. "
            "A DINOv2 can, and so can a ResNet from timm."
        ) from None


def write(trunk: Trunk, name: str, weights_sha256: str, graph: Path) -> Backbone:
    pixels = np.random.default_rng(0).standard_normal((2, 3, trunk.size, trunk.size), np.float32)
    [cells] = export.write_graph(trunk, "pixels", {0: "batch"}, pixels, graph)
    return Backbone(
        name=name,
        weights_sha256=weights_sha256,
        size=trunk.size,
        mean=trunk.mean,
        std=trunk.std,
        width=cells.shape[2],
        pooled=True,
        graph=graph.name,
    )
