"""Exports PyTorch networks to ONNX, and checks the result. It loads timm, DINOv2 and SigLIP."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch

from owl_ros.arrays import Array, Arrays, unit
from owl_ros.errors import ProfileError, describe
from owl_ros.storage.profile import sha256
from owl_ros.training.hub import CONFIG, WEIGHTS
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.runtime.session import Session

SIGLIP_TYPES = ("siglip", "siglip_vision_model")  # In config.json: both towers, or only one
_OPSET = 17
_MIN_COSINE = 0.999  # Between a backbone's embeddings in ONNX and in PyTorch
_MAX_ERROR = 1e-2  # The absolute difference between the two, for any other graph


class _Timm(torch.nn.Module):
    """A timm model, whose embedding is the last layer before the logits (TOWL §4.1).

    With `head`, it also gives its own classifier's probabilities.
    """

    def __init__(self, folder: Path, size: int | None, head: bool) -> None:
        super().__init__()
        config = json.loads((folder / CONFIG).read_bytes())["pretrained_cfg"]
        self.size = size or config["input_size"][-1]
        self.mean, self.std, self.head = config["mean"], config["std"], head
        options = {"img_size": self.size} if config.get("fixed_input_size") else {}
        self.model = timm_model(folder, **options)

    def forward(self, pixels: Any) -> tuple[Any, ...]:
        embedding = self.model.forward_head(self.model.forward_features(pixels), pre_logits=True)
        if self.head:
            return embedding, self.model.get_classifier()(embedding).softmax(dim=1)
        return (embedding,)


class _Dinov2(torch.nn.Module):
    """A DINOv2, whose embedding is the class token."""

    mean, std = timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD

    def __init__(self, folder: Path, size: int | None) -> None:
        import transformers

        super().__init__()
        transformers.logging.disable_progress_bar()
        self.size = size or 224
        self.model = transformers.AutoModel.from_pretrained(folder, attn_implementation="eager")
        _check_size(self.size, self.model.config.patch_size)

    def forward(self, pixels: Any) -> tuple[Any, ...]:
        return (self.model(pixel_values=pixels).pooler_output,)


class _Siglip(torch.nn.Module):
    """The image tower of a SigLIP, whose embedding is the output of its attention pooling."""

    mean = std = (0.5, 0.5, 0.5)

    def __init__(self, folder: Path, size: int | None) -> None:
        import transformers

        super().__init__()
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()  # It lists the text tower's unused weights.
        tower = transformers.SiglipVisionModel
        self.model = tower.from_pretrained(folder, attn_implementation="eager", dtype=torch.float32)
        self.size = size or self.model.config.image_size
        self._resizes = self.size != self.model.config.image_size
        if self._resizes:
            _check_size(self.size, patch := self.model.config.patch_size)
            embeddings = getattr(self.model, "vision_model", self.model).embeddings
            fix_positions(embeddings, self.size, (self.size // patch) ** 2, self.model.config)

    def forward(self, pixels: Any) -> tuple[Any, ...]:
        return (self.model(pixels, interpolate_pos_encoding=self._resizes).pooler_output,)


def _check_size(size: int, patch: int) -> None:
    if size % patch:
        nearest = max(1, round(size / patch)) * patch
        raise ValueError(f"its size must be a multiple of {patch}, such as {nearest}")


def fix_positions(embeddings: Any, side: int, tokens: int, config: Any) -> None:
    """Resizes a ViT's position embeddings once. ONNX Runtime has no bicubic resize in fp16.

    `side` is the input's in pixels, and `tokens` the length of the sequence that it becomes.
    """
    sequence = torch.zeros(1, tokens, config.hidden_size)
    positions = embeddings.interpolate_pos_encoding(sequence, side, side).detach()
    embeddings.interpolate_pos_encoding = lambda *_: positions


def timm_model(folder: Path, **options: int) -> Any:
    # The file is named, since older versions of timm unpickle whichever they find in a folder.
    weights = {"pretrained_cfg_overlay": {"source": "file", "file": str(folder / WEIGHTS)}}
    return timm.create_model(f"local-dir:{folder}", True, exportable=True, **weights, **options)


def load(folder: Path, size: int | None, head: bool = False) -> Any:
    """Loads a downloaded model for inputs of `size` pixels, or else of its own size.

    The module has the attributes `size`, `mean` and `std`, and returns a tuple with the embedding
    first. With `head`, a timm model's class probabilities follow.
    """
    config = json.loads((folder / CONFIG).read_bytes())
    if config.get("model_type", "").startswith("dinov2"):
        return _Dinov2(folder, size).eval()
    if config.get("model_type") in SIGLIP_TYPES:
        return _Siglip(folder, size).eval()
    if "pretrained_cfg" in config:
        return _Timm(folder, size, head).eval()
    raise ValueError("it is neither a timm model nor a DINOv2 or a SigLIP")


def export(name: str, folder: Path, size: int | None, graph: Path, head: bool = False) -> Backbone:
    """Writes a backbone's graph, and checks that ONNX Runtime gives PyTorch's embeddings."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            network = load(folder, size, head)
        sample, outputs = noise(network.size), ["embedding", "scores"] if head else ["embedding"]
        expected = _trace(network, "pixels", {0: "batch"}, outputs, sample, {}, graph)[0]
    except (ValueError, RuntimeError, AssertionError, KeyError, ImportError) as error:
        raise ProfileError(f"{name} cannot be exported: {describe(error)}") from None

    actual = Session(graph, sample[:1]).run(sample[1:])["embedding"]
    if not (agreement := float(unit(actual[0]) @ unit(expected[0]))) >= _MIN_COSINE:
        raise ProfileError(f"{name} in ONNX agrees with PyTorch only at cosine {agreement:.4f}")
    return backbone_of(network, name, sha256(folder / WEIGHTS), expected.shape[1], graph)


def backbone_of(
    network: Any, name: str, weights_sha256: str, width: int, graph: Path, pooled: bool = False
) -> Backbone:
    """Describes an exported network, which has `size`, `mean` and `std`, for a profile."""
    return Backbone(
        name=name,
        weights_sha256=weights_sha256,
        size=network.size,
        mean=network.mean,
        std=network.std,
        width=width,
        pooled=pooled,
        graph=graph.name,
    )


def noise(size: int, count: int = 2) -> Array:
    """Repeatable random pictures, (count, 3, size, size), to trace and check a graph with."""
    return np.random.default_rng(0).standard_normal((count, 3, size, size), np.float32)


def write_graph(
    network: Any,
    name: str,
    axes: dict[int, str],
    sample: Array,
    graph: Path,
    share: float = 1,
    shared: Arrays | None = None,
) -> list[Array]:
    """Exports a network to `graph`, and checks ONNX Runtime's outputs against PyTorch's.

    Args:
        network: A module that returns a tuple of tensors, which its attribute `outputs` names.
        name, axes: The input's name, and the names of its dynamic axes.
        sample: Inputs. The first is traced, and the others are checked.
        share: The share of each output's values that must agree.
        shared: The network's further inputs by name, in order. They hold for all rows.

    Returns:
        PyTorch's outputs for the inputs that were checked.
    """
    expected = _trace(network, name, axes, list(network.outputs), sample, shared or {}, graph)
    actual = Session(graph, sample[:1], shared=shared).run(sample[1:], shared)
    for output, values in zip(network.outputs, expected, strict=True):
        if not (error := np.quantile(np.abs(actual[output] - values), share)) <= _MAX_ERROR:
            raise ProfileError(f"{output} of {graph.name} differs from PyTorch's by {error:.2g}")
    return expected


def _trace(
    network: Any,
    name: str,
    axes: dict[int, str],
    outputs: list[str],
    sample: Array,
    shared: Arrays,
    graph: Path,
) -> list[Array]:
    """Writes the graph, traced on `sample[:1]`, and returns PyTorch's outputs for the rest."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # They are about tracing, and the callers check the graph.
        traced, checked, *others = map(torch.from_numpy, (sample[:1], sample[1:], *shared.values()))
        expected = [values.numpy() for values in network.eval()(checked, *others)]
        # An input of any height gives any number of patches.
        output_axes = {0: "batch", 1: "patches"} if 2 in axes else {0: "batch"}
        batched = dict.fromkeys(outputs, output_axes)
        torch.onnx.export(
            network,
            (traced, *others),
            str(graph),
            input_names=[name, *shared],
            output_names=outputs,
            dynamic_axes={name: axes, **batched} if axes else None,
            opset_version=_OPSET,
            dynamo=False,
        )
    return expected


def imagenet_names() -> list[str]:
    """Names ImageNet's 1,000 classes by their first synonyms, except where two would be equal."""
    info = timm.data.ImageNetInfo()
    synonyms = [info.index_to_description(index).split(", ") for index in range(1000)]
    special = {134: "crane bird", 517: "crane", 264: "Cardigan Welsh corgi", 639: "tank suit"}
    return [special.get(index, names[0]) for index, names in enumerate(synonyms)]
