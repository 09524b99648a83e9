"""Embedders, which turn an object's crop into the embedding that classes are learned from."""

from typing import Any

from owl_ros.vision.objects.embedders.base import Embedder
from owl_ros.vision.objects.embedders.colour import ColourEmbedder

# The registry, by each embedder's `kind`. To add one, subclass `Embedder` and list it here.
EMBEDDERS: dict[str, type[Embedder]] = {"colour": ColourEmbedder, "plain": Embedder}


def parse_embedder(entry: Any) -> Any:
    """The embedder that a profile's `embedder` entry describes. Other values pass through."""
    if not isinstance(entry, dict):
        return entry
    if (kind := entry.get("kind", "colour")) not in EMBEDDERS:
        raise ValueError(f"its embedder is {kind!r}, and this owl_ros has {', '.join(EMBEDDERS)}")
    return EMBEDDERS[kind].model_validate(entry)
