"""Exports OWL-ViT as two ONNX graphs, for pictures and for texts, and a tokenizer."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
import transformers
from timm.data import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from owl_ros.storage.profile import sha256
from owl_ros.training.export import backbone_of, noise, write_graph
from owl_ros.training.hub import WEIGHTS
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.text import words
from owl_ros.vision.text.encoder import TextEncoder, TextFiles

# In transformers 4, the encoders have no defaults for these.
_PLAIN = {"output_attentions": False, "output_hidden_states": False, "return_dict": False}


class ImageTower(torch.nn.Module):
    """OWL-ViT's image side, which gives a box and an embedding of unit length for each patch.

    A patch's logit for a text is (the cosine of their embeddings + `shift`) × `scale`.

    An input may be smaller than the square that the network was trained on. It then takes the top
    left of the position embeddings and box biases, as if the padding of a training picture had been
    left out. Interpolating them loses far more accuracy.
    """

    outputs = ("boxes", "embedding", "shift", "scale")

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model, self.vision = model, model.owlvit.vision_model
        self._side = side = self.vision.config.image_size // self.vision.config.patch_size
        self.register_buffer("box_bias", model.compute_box_bias(side, side))

    def forward(self, pixels: Any) -> tuple[Any, ...]:
        vision, head, side = self.vision, self.model.class_head, self._side
        grid = vision.embeddings.patch_embedding(pixels)
        rows, columns = grid.shape[2:]

        def top_left(table: Any) -> Any:
            return table.reshape(side, side, -1)[:rows, :columns].flatten(0, 1)

        positions = vision.embeddings.position_embedding.weight
        patches = grid.flatten(2).transpose(1, 2) + top_left(positions[1:])
        first = (vision.embeddings.class_embedding + positions[0]).expand(grid.shape[0], 1, -1)
        tokens = vision.pre_layernorm(torch.cat([first, patches], dim=1))
        tokens = vision.post_layernorm(vision.encoder(tokens, **_PLAIN)[0])
        patches = self.model.layer_norm(tokens[:, 1:] * tokens[:, :1])
        boxes = torch.sigmoid(self.model.box_head(patches) + top_left(self.box_bias))
        sides = torch.stack([torch.as_tensor(count) for count in (columns, rows) * 2])
        return (
            boxes * (side / sides.to(boxes)),
            torch.nn.functional.normalize(head.dense0(patches), dim=-1),
            head.logit_shift(patches)[..., 0],
            head.elu(head.logit_scale(patches))[..., 0] + 1,
        )


class TextTower(torch.nn.Module):
    """OWL-ViT's text side, from (n, length) token ids to (n, d) embeddings.

    Attention is causal and the end token is read, so the padding after it needs no mask.
    """

    outputs = ("embedding",)

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.text, self.projection = model.owlvit.text_model, model.owlvit.text_projection

    def forward(self, tokens: Any) -> tuple[Any, ...]:
        length = tokens.shape[1]
        hidden = self.text.embeddings(tokens)
        causal = torch.full((length, length), -1e4).triu(1).expand(tokens.shape[0], 1, -1, -1)
        hidden = self.text.encoder(hidden, attention_mask=causal, **_PLAIN)[0]
        hidden = self.text.final_layer_norm(hidden)
        is_end = (tokens == tokens.max(dim=1, keepdim=True).values).float()[..., None]
        return (self.projection((hidden * is_end).sum(dim=1)),)


def load(folder: Path) -> Any:
    transformers.logging.disable_progress_bar()
    detector = transformers.OwlViTForObjectDetection
    return detector.from_pretrained(folder, attn_implementation="eager").eval()


def export(name: str, folder: Path, size: int, graph: Path) -> tuple[Backbone, TextFiles]:
    """Writes the image graph, and beside it the text graph, tokenizer and built-in words."""
    model, out = load(folder), graph.parent
    axes = {0: "batch", 2: "height", 3: "width"}
    write_graph(ImageTower(model), "pixels", axes, noise(size), graph)

    files = TextFiles(most_tokens=model.config.text_config.max_position_embeddings)
    tokenizer = transformers.CLIPTokenizerFast.from_pretrained(folder)
    tokenizer.backend_tokenizer.save(str(out / files.tokenizer))
    tokens = tokenizer(list(words.SCENERY), padding="max_length", max_length=files.most_tokens)
    axes = {0: "batch", 1: "length"}
    write_graph(TextTower(model), "tokens", axes, np.array(tokens.input_ids), out / files.graph)
    text = TextEncoder(out, files)
    width = text.embed(words.ALL_WORDS).shape[1]
    text.save()
    inputs = SimpleNamespace(size=size, mean=OPENAI_CLIP_MEAN, std=OPENAI_CLIP_STD)
    return backbone_of(inputs, name, sha256(folder / WEIGHTS), width, graph), files
