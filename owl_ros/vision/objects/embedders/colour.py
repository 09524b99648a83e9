"""The default embedder: DINOv2 with a colour histogram. training/embedder.py exports its graph."""

from pydantic import Field

from owl_ros.vision.objects.embedders.base import Embedder


class ColourEmbedder(Embedder):
    """An embedder whose graph appends a colour histogram to the network's unit-length output.

    Attributes:
        colour_weight: The histogram's length.
    """

    kind: str = "colour"
    colour_weight: float = Field(gt=0)

    @property
    def identity(self) -> tuple:
        return (*super().identity[:-1], self.colour_weight)  # Fingerprints of this kind omit it.

    @property
    def description(self) -> str:
        return f"{self.name} at {self.size} px, with colours, on crops"
