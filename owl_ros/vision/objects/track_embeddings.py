"""Runs the embedder on tracked objects' crops, within a budget for each key frame."""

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
    """Which tracks are embedded again. Set by hand.

    Attributes:
        budget: The crops that are embedded for each key frame, and the batch on a GPU. It keeps a
            key frame within 1.3 times the detector's own time on a CPU.
        same_view: The correlation of two crops above which the later one is no new view.
        max_age: The key frames after which even an unchanged view is embedded again.
        known_discount: Divides a known object's priority when tracks compete for the budget, since
            its embedding only serves to correct its class.
    """

    budget: int = 10
    same_view: float = 0.9
    max_age: int = 6
    known_discount: float = 4.0


C = Constants()
_PLACEHOLDER = 1e-6  # Fills a missing embedding, which is then like no class and moves no mean


@dataclass(eq=False)
class _View:
    """A track's last embedded crop.

    Attributes:
        embedding: (width,).
        patch: `Track.patch` at that time.
        storable: Whether the crop was clear and not private.
        age: In key frames.
    """

    embedding: Array
    patch: Array
    storable: bool
    age: int = 0


class TrackEmbeddings:
    """Caches each track's last embedding, and runs the embedder only on new tracks and views."""

    def __init__(self, embedder: Embedder, session: Session) -> None:
        self._embedder, self._session = embedder, session
        self._views: WeakKeyDictionary[Track, _View] = WeakKeyDictionary()

    def embed(self, crops: Sequence[Array]) -> Array:
        """The (n, width) embeddings of one or more RGB crops of any size."""
        return self._embedder.embed(self._session, crops)

    def update(
        self,
        tracks: Sequence[Track],
        crops: Sequence[Array],
        storable: Array,
        may_be_known: Array,
        skipped: Array,
        is_cut: bool,
    ) -> tuple[Array, Array]:
        """Embeds the crops of a key frame's n tracks that have the highest priority.

        A new track that the budget has no room for gets a placeholder, and comes first next time.

        Args:
            storable: (n,) whether each crop is clear and not private.
            may_be_known: (n,) whether the detector takes it for a known class.
            skipped: (n,) the tracks that are not embedded, whatever their priority.
            is_cut: Whether the frame continues no earlier one. It then has no budget, since a
                photo has no next time.

        Returns:
            Each track's newest embedding, (n, width), and whether its crop was storable, (n,).
        """
        priority = np.array([self._priority(*pair) for pair in zip(tracks, storable, strict=True)])
        rank = np.where(may_be_known, priority / C.known_discount, priority)
        due = [r for r in np.argsort(-rank, kind="stable") if priority[r] >= 1 and not skipped[r]]
        rows = due if is_cut else due[: C.budget]
        fresh = self.embed([crops[row] for row in rows]) if rows else ()
        for row, embedding in zip(rows, fresh, strict=True):
            self._views[tracks[row]] = _View(embedding, tracks[row].patch, storable[row])

        embeddings = np.full((len(tracks), self._embedder.width), _PLACEHOLDER, np.float32)
        was_storable = np.zeros(len(tracks), bool)
        for row, track in enumerate(tracks):
            if view := self._views.get(track):
                embeddings[row], was_storable[row] = view.embedding, view.storable
                view.age += 1
        return embeddings, was_storable

    def _priority(self, track: Track, storable: bool) -> float:
        """How much the track needs a new embedding. From 1 on, it is worth one.

        It is highest for a track without any, or whose crop is storable where the last was not.
        """
        if not (view := self._views.get(track)) or (storable and not view.storable):
            return 1000.0
        return view.age / C.max_age + (1 - float(view.patch @ track.patch)) / (1 - C.same_view)
