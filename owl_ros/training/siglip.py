"""Exports SigLIP, which suggests names for classes, as two ONNX graphs and a tokenizer."""

import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer

from owl_ros.storage.built_in import Weights
from owl_ros.training import hub, quantization
from owl_ros.training.export import export, write_graph
from owl_ros.vision.text import words
from owl_ros.vision.text.encoder import TextEncoder
from owl_ros.vision.text.naming import NamerFiles

_TOKENIZER = "tokenizer.json"
_PAD_ID = 1  # SigLIP reads the last position, so every text is padded as in its training.


class TextTower(torch.nn.Module):
    """SigLIP's text model, with the pooled embedding as its only output."""

    outputs = ("embedding",)

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: Any) -> tuple[Any, ...]:
        return (self.model(inputs).pooler_output,)


def write(recipe: Weights, folder: Path) -> NamerFiles:
    """Writes both towers, the tokenizer and the built-in words into a profile's folder."""
    weights = hub.fetch(recipe.model, recipe.revision, [_TOKENIZER])
    image = export(recipe.model, weights, None, folder / "namer_image.onnx")
    image = quantization.with_int8(image, folder)
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()  # It warns of token ids that SigLIP does not use.
    model = transformers.SiglipTextModel.from_pretrained(weights, attn_implementation="eager")
    files = NamerFiles(image=image, most_tokens=model.config.max_position_embeddings)

    tokenizer = Tokenizer.from_file(str(weights / _TOKENIZER))
    tokenizer.enable_padding(length=files.most_tokens, pad_id=_PAD_ID)
    tokenizer.save(str(folder / files.tokenizer))
    tokens = np.array([tokenizer.encode(word).ids for word in words.ANYTHING])
    write_graph(TextTower(model), "tokens", {0: "batch"}, tokens, folder / files.graph)
    _quantise(folder / files.graph)
    text = TextEncoder(folder, files)
    text.embed([word for entry in words.THINGS for word in entry])
    text.save()
    return files


def _quantise(graph: Path) -> None:
    """Quantises a graph's weights to 8-bit integers, in place.

    They use 7 of the bits, so that no sum saturates on a CPU without VNNI. This suits a text tower,
    whose token table is most of its size, but would ruin an image tower.
    """
    from onnxruntime.quantization import quantize_dynamic

    logging.disable(logging.WARNING)  # Hides its advice to pre-process the graph.
    try:
        kinds = ["MatMul", "Gather"]
        quantize_dynamic(graph, graph, kinds, per_channel=True, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)
