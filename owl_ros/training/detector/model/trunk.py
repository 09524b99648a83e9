"""The detector's backbone, from pixels to a square grid of features, and its export to ONNX."""

import json
from pathlib import Path
from typing import Any

import torch

from owl_ros.errors import ProfileError, SettingError, describe
from owl_ros.training import export
from owl_ros.training.hub import CONFIG
from owl_ros.vision.runtime.backbone import Backbone

SIZE = 336  # The input's default side, in pixels
_STRIDE = 16  # Of a convolutional network: ResNet-50's last stage is dilated.
_MIN_SIZE, _MAX_SIZE = 112, 768  # Pixels


class Trunk(torch.nn.Module):
    """A DINOv2 or a convolutional timm model, which gives features for each cell of a grid.

    The input is (n, 3, size, size), normalised by `mean` and `std`. The output is (n, cells,
    width), row by row, with each cell's features at zero mean and unit variance.
    """

    outputs = ("embedding",)

    def __init__(self, folder: Path, size: int) -> None:
        super().__init__()
        self.size, config = size, json.loads((folder / CONFIG).read_bytes())
        self.is_timm = "pretrained_cfg" in config
        if self.is_timm:
            self.mean, self.std = (config["pretrained_cfg"][key] for key in ("mean", "std"))
            self.model = export.timm_model(folder, output_stride=_STRIDE)
        elif config.get("model_type") in export.SIGLIP_TYPES:
            raise ValueError("a SigLIP embeds only whole pictures")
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
    """Loads the model in `folder` for inputs of `size` pixels. `name` is for error messages."""
    if not _MIN_SIZE <= size <= _MAX_SIZE:
        raise SettingError(f"a detector's size is {_MIN_SIZE} to {_MAX_SIZE} pixels, not {size}")
    try:
        return Trunk(folder, size).eval()
    except (ValueError, RuntimeError, AssertionError, KeyError, TypeError, ImportError) as error:
        raise ProfileError(
            f"{name} cannot be a detector's backbone: {describe(error)}. "
            "A DINOv2 can, and so can a ResNet from timm."
        ) from None


def write(trunk: Trunk, name: str, weights_sha256: str, graph: Path) -> Backbone:
    """Exports the trunk to `graph`, and returns its description for a profile."""
    [cells] = export.write_graph(trunk, "pixels", {0: "batch"}, export.noise(trunk.size), graph)
    return export.backbone_of(trunk, name, weights_sha256, cells.shape[2], graph, pooled=True)
