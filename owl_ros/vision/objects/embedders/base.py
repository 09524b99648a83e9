"""The interface of an embedder."""

from collections.abc import Sequence

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.runtime.session import Session


class Embedder(Backbone):
    """A backbone that runs on objects' crops. Its fields are saved in the profile.

    By itself, it gives the network's embedding of each crop, stretched to a square. A subclass sets
    `kind` to its name in the registry. It overrides `preprocess` or `embed` if it needs to, and
    adds to `identity` every field of its own that changes the embeddings.
    """

    kind: str = "plain"

    @property
    def identity(self) -> tuple:
        return (*super().identity, "crops", self.kind)

    @property
    def description(self) -> str:
        return f"{super().description}, on crops"

    def embed(self, session: Session, crops: Sequence[Array]) -> Array:
        """The (n, width) embeddings of RGB crops of any size. `session` runs `graph`."""
        return session.run(np.concatenate(list(map(self.preprocess, crops))))["embedding"]
