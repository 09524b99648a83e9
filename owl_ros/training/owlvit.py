"""OWL-ViT, exported as two ONNX graphs and a tokenizer."""

import warnings
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
import transformers
from timm.data import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from owl_ros.arrays import Array
from owl_ros.errors import ProfileError
from owl_ros.storage.profile import sha256
from owl_ros.training.hub import WEIGHTS
from owl_ros.vision.backbone import Backbone
from owl_ros.vision.objects import words
from owl_ros.vision.objects.text import Text, TextFiles
from owl_ros.vision.runtime import Session

_OPSET = 17
_MOST_ERROR = 1e-2


class ImageTower(torch.nn.Module):
    """For each patch: a box, a unit embedding, and how its cosine to a text becomes a logit."""

    outputs = ("boxes", "embedding", "shift", "scale")
    axes: ClassVar = {0: "batch"}

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: Any) -> tuple[Any, ...]:
        grid, head = self.model.image_embedder(pixels)[0], self.model.class_head
        patches = grid.flatten(1, 2)
        return (
            self.model.box_predictor(patches, grid),
            torch.nn.functional.normalize(head.dense0(patches), dim=-1),
            head.logit_shift(patches)[..., 0],
            head.elu(head.logit_scale(patches))[..., 0] + 1,
        )


class TextTower(torch.nn.Module):
    """Attention is causal and the end token is read, so the padding after it needs no mask."""

    outputs = ("embedding",)
    axes: ClassVar = {0: "batch", 1: "length"}

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.text, self.projection = model.owlvit.text_model, model.owlvit.text_projection

    def forward(self, tokens: Any) -> tuple[Any, ...]:
        length = tokens.shape[1]
        hidden = self.text.embeddings(tokens)
        future = torch.full((length, length), -1e4).triu(1)[None, None]
        hidden = self.text.final_layer_norm(self.text.encoder(hidden, attention_mask=future)[0])
        is_end = (tokens == tokens.max(dim=1, keepdim=True).values).float()[..., None]
        return (self.projection((hidden * is_end).sum(dim=1)),)


def load(folder: Path) -> Any:
    transformers.logging.disable_progress_bar()
    detector = transformers.OwlViTForObjectDetection
    return detector.from_pretrained(folder, attn_implementation="eager").eval()


def export(name: str, folder: Path, size: int, graph: Path) -> tuple[Backbone, TextFiles]:
    """Writes the image tower's graph, and beside it all that turns names into queries."""
    model, out = load(folder), graph.parent
    pixels = np.random.default_rng(0).standard_normal((2, 3, size, size), np.float32)
    _write(ImageTower(model), "pixels", pixels, graph)

    files = TextFiles(most_tokens=model.config.text_config.max_position_embeddings)
    tokenizer = transformers.CLIPTokenizerFast.from_pretrained(folder)
    tokenizer.backend_tokenizer.save(str(out / files.tokenizer))
    tokens = tokenizer(list(words.SCENERY), padding="max_length", max_length=files.most_tokens)
    _write(TextTower(model), "tokens", np.array(tokens.input_ids), out / files.graph)
    text = Text(out, files)
    width = text.embed(words.EVERY).shape[1]
    text.save()
    backbone = Backbone(
        name=name,
        weights_sha256=sha256(folder / WEIGHTS),
        size=size,
        mean=OPENAI_CLIP_MEAN,
        std=OPENAI_CLIP_STD,
        width=width,
        graph=graph.name,
    )
    return backbone, files


def _write(tower: Any, name: str, sample: Array, graph: Path) -> None:
    """Traces the first row of `sample`, and checks ONNX Runtime against PyTorch on the others."""
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # About tracing. The check is what counts.
        expected = tower(torch.from_numpy(sample[1:]))
        torch.onnx.export(
            tower.eval(),
            (torch.from_numpy(sample[:1]),),
            str(graph),
            input_names=[name],
            output_names=list(tower.outputs),
            dynamic_axes={name: tower.axes, **{output: {0: "batch"} for output in tower.outputs}},
            opset_version=_OPSET,
            dynamo=False,
        )
    found = Session(graph, sample[:1], "cpu", 0, graph.parent).run(sample[1:])
    for output, values in zip(tower.outputs, expected, strict=True):
        if not (error := np.abs(found[output] - values.numpy()).max()) <= _MOST_ERROR:
            raise ProfileError(f"{output} of {graph.name} differs from PyTorch's by {error:.2g}")
