"""timm models and DINOv2, exported to ONNX."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch

from owl_ros.arrays import Array, unit
from owl_ros.errors import ProfileError, describe
from owl_ros.storage.profile import sha256
from owl_ros.training.hub import CONFIG, WEIGHTS
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.runtime.session import Session

_OPSET = 17
_LEAST_AGREEMENT = 0.999
_MOST_ERROR = 1e-2


class _Timm(torch.nn.Module):
    """The embedding is the last layer before the logits (TOWL §4.1)."""

    def __init__(self, folder: Path, size: int | None, head: bool) -> None:
        super().__init__()
        config = json.loads((folder / CONFIG).read_bytes())["pretrained_cfg"]
        self.size = size or config["input_size"][-1]
        self.mean, self.std, self.head = config["mean"], config["std"], head
        options = {"img_size": self.size} if config.get("fixed_input_size") else {}
        self.model = timm.create_model(
            f"local-dir:{folder}", pretrained=True, exportable=True, **options
        )

    def forward(self, pixels: Any) -> tuple[Any, ...]:
        embedding = self.model.forward_head(self.model.forward_features(pixels), pre_logits=True)
        if self.head:
            return embedding, self.model.get_classifier()(embedding).softmax(dim=1)
        return (embedding,)


class _Dinov2(torch.nn.Module):
    """The embedding is the class token."""

    mean, std = timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD

    def __init__(self, folder: Path, size: int | None) -> None:
        import transformers

        super().__init__()
        transformers.logging.disable_progress_bar()
        self.size = size or 224
        self.model = transformers.AutoModel.from_pretrained(folder, attn_implementation="eager")
        if self.size % (patch := self.model.config.patch_size):
            nearest = max(1, round(self.size / patch)) * patch
            raise ValueError(f"its size must be a multiple of {patch}, such as {nearest}")

    def forward(self, pixels: Any) -> tuple[Any, ...]:
        return (self.model(pixel_values=pixels).pooler_output,)


def load(folder: Path, size: int | None, head: bool = False) -> Any:
    """The PyTorch network of a downloaded model."""
    config = json.loads((folder / CONFIG).read_bytes())
    if config.get("model_type", "").startswith("dinov2"):
        return _Dinov2(folder, size).eval()
    if "pretrained_cfg" in config:
        return _Timm(folder, size, head).eval()
    raise ValueError("it is neither a timm model nor a DINOv2")


def export(name: str, folder: Path, size: int | None, graph: Path, head: bool = False) -> Backbone:
    """Writes the graph, and checks that ONNX Runtime gives PyTorch's embeddings."""
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")  # About tracing. The check below is what counts.
            network = load(folder, size, head)
            shape = (2, 3, network.size, network.size)
            sample = np.random.default_rng(0).standard_normal(shape, np.float32)
            expected = network(torch.from_numpy(sample))[0].numpy()
            outputs = ["embedding", "scores"] if head else ["embedding"]
            torch.onnx.export(
                network,
                (torch.from_numpy(sample[:1]),),
                str(graph),
                input_names=["pixels"],
                output_names=outputs,
                dynamic_axes={value: {0: "batch"} for value in ("pixels", *outputs)},
                opset_version=_OPSET,
                dynamo=False,
            )
    except (ValueError, RuntimeError, AssertionError, KeyError, ImportError) as error:
        raise ProfileError(f"{name} cannot be exported: {describe(error)}") from None

    found = Session(graph, sample[:1]).run(sample[1:])["embedding"]
    if not (agreement := float(unit(found[0]) @ unit(expected[1]))) >= _LEAST_AGREEMENT:
        raise ProfileError(f"{name} in ONNX agrees with PyTorch only at cosine {agreement:.4f}")
    return Backbone(
        name=name,
        weights_sha256=sha256(folder / WEIGHTS),
        size=network.size,
        mean=network.mean,
        std=network.std,
        width=expected.shape[1],
        graph=graph.name,
    )


def write_graph(
    network: Any, name: str, axes: dict[int, str], sample: Array, graph: Path, share: float = 1
) -> list[Array]:
    """Traces the first row of `sample`, and checks ONNX Runtime against PyTorch on the others.

    `name` and `axes` are the input's. This `share` of each output's values must agree.
    Gives the outputs, which `network.outputs` names.
    """
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # About tracing. The check is what counts.
        expected = [values.numpy() for values in network.eval()(torch.from_numpy(sample[1:]))]
        batched = {output: {0: "batch"} for output in network.outputs}
        torch.onnx.export(
            network,
            (torch.from_numpy(sample[:1]),),
            str(graph),
            input_names=[name],
            output_names=list(network.outputs),
            dynamic_axes={name: axes, **batched} if axes else None,
            opset_version=_OPSET,
            dynamo=False,
        )
    found = Session(graph, sample[:1]).run(sample[1:])
    for output, values in zip(network.outputs, expected, strict=True):
        if not (error := np.quantile(np.abs(found[output] - values), share)) <= _MOST_ERROR:
            raise ProfileError(f"{output} of {graph.name} differs from PyTorch's by {error:.2g}")
    return expected


def imagenet_names() -> list[str]:
    """Each class's first synonym. Where two classes share one, one is renamed."""
    info = timm.data.ImageNetInfo()
    synonyms = [info.index_to_description(index).split(", ") for index in range(1000)]
    special = {134: "crane bird", 517: "crane", 264: "Cardigan Welsh corgi", 639: "tank suit"}
    return [special.get(index, names[0]) for index, names in enumerate(synonyms)]
