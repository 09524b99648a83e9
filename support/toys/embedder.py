"""A toy embedder that looks only at the middle of each crop."""

from owl_ros.vision.objects.embedders.base import Embedder


class MiddleEmbedder(Embedder):
    kind: str = "middle"
    border: float  # The fraction of each side that is cut off at each end

    @property
    def identity(self):
        return (*super().identity, self.border)

    def preprocess(self, pixels):
        top, left = (int(self.border * side) for side in pixels.shape[:2])
        return super().preprocess(pixels[top : len(pixels) - top, left : pixels.shape[1] - left])
