"""Exports SAM 2, which makes masks of boxes, as two ONNX graphs: an encoder and a decoder."""

from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers

from owl_ros.arrays import Array
from owl_ros.errors import ProfileError
from owl_ros.storage.built_in import SegmenterRecipe
from owl_ros.storage.profile import sha256
from owl_ros.training import hub
from owl_ros.training.export import backbone_of, noise, write_graph
from owl_ros.vision.masks import network
from owl_ros.vision.runtime.reference import Reference

_STRIDES = (4, 8, 16)  # Of the three feature maps, in pixels


class Encoder(torch.nn.Module):
    """SAM's image encoder, for one picture.

    It gives the feature maps of strides 4 and 8, and that of stride 16 as (1, cells, 256).
    """

    outputs = ("fine", "middle", "embedding")
    mean, std = timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD

    def __init__(self, model: Any, size: int) -> None:
        super().__init__()
        self.model, self.size = model, size

    def forward(self, pixels: Any) -> tuple[Any, ...]:
        fine, middle, coarse = self.model.get_image_embeddings(pixels)
        return fine, middle, coarse.flatten(2).transpose(1, 2)


class Decoder(torch.nn.Module):
    """SAM's prompt encoder and mask decoder, for any number of boxes in one picture."""

    outputs = ("logits",)

    def __init__(self, model: Any, size: int) -> None:
        super().__init__()
        self.model, self.size = model, size

    def forward(self, corners: Any, fine: Any, middle: Any, embedding: Any) -> tuple[Any, ...]:
        cells = self.size // _STRIDES[-1]
        coarse = embedding.transpose(1, 2).reshape(1, -1, cells, cells)
        found = self.model(
            image_embeddings=[fine, middle, coarse],
            input_boxes=corners[None] * self.size,
            multimask_output=False,
        )
        return (found.pred_masks[0, :, 0],)


def write(recipe: SegmenterRecipe, weights: Path, folder: Path) -> None:
    """Writes both graphs, PyTorch's masks of the reference photo, and the manifest."""
    model = _load(weights, recipe.size)
    encoder, decoder = Encoder(model, recipe.size), Decoder(model, recipe.size)
    graph = folder / network.ENCODER
    *_, embedding = write_graph(encoder, "pixels", {}, noise(recipe.size), graph)
    digest = sha256(weights / hub.WEIGHTS)
    backbone = backbone_of(encoder, recipe.model, digest, embedding.shape[-1], graph)
    reference = Reference.compute(folder, [backbone])
    reference.save(folder)

    features = _features(encoder, backbone.preprocess(reference.photo))
    corners = network.REFERENCE_CORNERS[[0, 0, 1]]  # The first is only traced.
    graph = folder / network.DECODER
    [logits] = write_graph(decoder, "corners", {0: "batch"}, corners, graph, shared=features)
    np.save(folder / network.REFERENCE_MASKS, logits > 0)
    checksums = {name: sha256(folder / name) for name in network.FILES}
    manifest = network.SegmenterManifest(encoder=backbone, sha256=checksums)
    (folder / network.MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", "utf-8")


def _load(weights: Path, size: int) -> Any:
    """Loads SAM for inputs of `size` pixels, in place of the 1,024 that it was trained on."""
    if not hasattr(transformers, "Sam2Model"):
        raise ProfileError(
            f"exporting SAM 2 needs transformers 4.56, and this is {transformers.__version__}. "
            "`pip install --upgrade transformers` adds it."
        )
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # It warns that the weights are also for video.
    config = transformers.Sam2Config.from_pretrained(weights)
    config.prompt_encoder_config.image_size = size
    config.vision_config.backbone_feature_sizes = [[size // stride] * 2 for stride in _STRIDES]
    # Falling back on another mask where the first is unstable gains nothing from boxes.
    config.mask_decoder_config.dynamic_multimask_via_stability = False
    model = transformers.Sam2Model.from_pretrained(
        weights, config=config, attn_implementation="eager"
    )
    # The position embeddings are resized once. ONNX Runtime has no bicubic resize in fp16.
    trunk = model.vision_encoder.backbone
    positions = trunk._get_pos_embed((size // _STRIDES[0],) * 2).detach()
    trunk._get_pos_embed = lambda _: positions
    return model.eval()


def _features(encoder: Encoder, pixels: Array) -> dict[str, Array]:
    """The encoder's outputs in PyTorch, by name."""
    with torch.no_grad():
        maps = encoder(torch.from_numpy(pixels))
    return {name: m.contiguous().numpy() for name, m in zip(encoder.outputs, maps, strict=True)}
