"""Embeds objects' crops, within a budget for each key frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from owl_ros.arrays import Array
from owl_ros.vision.objects.embedders.base import Embedder
from owl_ros.vision.objects.tracking import Track
from owl_ros.vision.runtime.session import Session


@dataclass(frozen=True)
class Constants:
    """The budget keeps a key frame within 1.3 times the detector's own time on a CPU."""

    budget: int = 10  # Crops for each key frame. It is also the batch on a GPU.
    same_view: float = 0.9  # The correlation of two crops from which the later adds nothing
    refresh: int = 6  # Key frames after which a view is embedded again even so
    known_discount: float = 4.0  # A known object's view only serves to correct its class.


CONSTANTS = Constants()
_NO_VIEW = 1e-6  # Each number of a placeholder, which is like no class and moves no mean


@dataclass(eq=False)
class _View:
    embedding: Array
    patch: Array  # The track's, when it was embedded
    storable: bool
    age: int = 0  # Key frames


class TrackEmbeddings:
    """Keeps each track's last embedding, and spends the network on new tracks and new views."""

    def __init__(self, embedder: Embedder, session: Session) -> None:
        self._embedder, self._session = embedder, session
        self._views: WeakKeyDictionary[Track, _View] = WeakKeyDictionary()

    def embed(self, crops: Sequence[Array]) -> Array:
        """The (n, width) embeddings of one or more RGB crops of any size."""
        return self._embedder.embed(self._session, crops)

    def update(
        self, tracks: Sequence[Track], crops: Sequence[Array], storable: Array, may_be_known: Array
    ) -> tuple[Array, Array]:
        """Each track's newest embedding, and whether the crop that it came from was `storable`.

        A new track that the budget has no room for gets a placeholder, and comes first next time.
        """
        c = CONSTANTS
        need = np.array([self._need(*pair) for pair in zip(tracks, storable, strict=True)])
        need = np.where(may_be_known, need / c.known_discount, need)
        rows = [row for row in np.argsort(-need, kind="stable")[: c.budget] if need[row] >= 1]
        for row, embedding in zip(
            rows, self.embed([crops[r] for r in rows]) if rows else (), strict=True
        ):
            self._views[tracks[row]] = _View(embedding, tracks[row].patch, storable[row])

        embeddings = np.full((len(tracks), self._embedder.width), _NO_VIEW, np.float32)
        was_storable = np.zeros(len(tracks), bool)
        for row, track in enumerate(tracks):
            if view := self._views.get(track):
                embeddings[row], was_storable[row] = view.embedding, view.storable
                view.age += 1
        return embeddings, was_storable

    def _need(self, track: Track, storable: bool) -> float:
        """How much the track needs a new embedding. From 1 on, it is worth one."""
        c = CONSTANTS
        if not (view := self._views.get(track)) or (storable and not view.storable):
            return 1000.0
        return view.age / c.refresh + (1 - float(view.patch @ track.patch)) / (1 - c.same_view)
