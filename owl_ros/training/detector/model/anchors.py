"""Semantic anchors: for each class, a fixed vector that comes from its name alone (§3.4.1)."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch
import transformers

from owl_ros.arrays import Array, unit
from owl_ros.storage.built_in import RECIPES
from owl_ros.training import hub, owlvit
from owl_ros.training.detector.config import Source

_PROMPT = "a photo of a {}"
_RANDOM_WIDTH = 512


def embed(names: Sequence[str], source: Source) -> Array:
    """Computes the anchors of these class names: (n, d), of unit length.

    A name that is too long for the language model is truncated. A random anchor is seeded by its
    name.
    """
    if source == "random":
        seeds = [zlib.crc32(name.encode()) for name in names]
        return unit(np.stack([np.random.default_rng(s).normal(size=_RANDOM_WIDTH) for s in seeds]))
    transformers.logging.set_verbosity_error()  # It lists the weights of BERT's unused heads.
    transformers.logging.disable_progress_bar()
    texts = [_PROMPT.format(name.replace("_", " ")) for name in names]
    with torch.no_grad():
        return unit(_clip(texts) if source == "clip" else _bert(texts))


def _clip(texts: Sequence[str]) -> Array:
    """Embeds texts with OWL-ViT's text tower, which is a CLIP."""
    folder = hub.fetch(RECIPES["objects"].model, RECIPES["objects"].revision, hub.CLIP_TOKENIZER)
    model = owlvit.load(folder)
    tokenizer = transformers.CLIPTokenizerFast.from_pretrained(folder, split_special_tokens=True)
    limit = model.config.text_config.max_position_embeddings
    tokens = tokenizer(texts, padding=True, truncation=True, max_length=limit, return_tensors="pt")
    return owlvit.TextTower(model)(tokens.input_ids)[0].numpy()


def _bert(texts: Sequence[str]) -> Array:
    """Embeds each text as the sum of BERT's last-layer tokens, which is their mean once scaled."""
    folder = hub.fetch(hub.BERT, extras=("vocab.txt", "tokenizer_config.json"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
    tokens = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
    hidden = transformers.AutoModel.from_pretrained(folder).eval()(**tokens).last_hidden_state
    return (hidden * tokens.attention_mask[..., None]).sum(dim=1).numpy()
