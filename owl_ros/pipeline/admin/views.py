"""The recent views of a robot's cameras, from which an operator teaches."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

from owl_ros.arrays import Array
from owl_ros.errors import RequestError
from owl_ros.learning.memory.records import Sighting
from owl_ros.learning.tracks import DistinctViews, LruCache
from owl_ros.learning.verdicts import UNKNOWN_ID
from owl_ros.pipeline.labeller import is_learnable, to_sightings
from owl_ros.vision.regions import Regions

# Why a view cannot be taught, as parts of error messages
WITHHELD = "may show a class that never_learn keeps from being stored"
_UNCLEAR = "is too dark, bright or blurred (min_sharpness)"
_MAX_VIEWS, _MAX_TRACKS, _MAX_NEARBY = 30, 256, 64


@dataclass(frozen=True)
class Views:
    """The views of one thing, and what else the camera has seen lately.

    Attributes:
        own: At least one, oldest first.
        nearby: The class id and the last view of some other tracks, for a preview.
    """

    own: Sequence[Sighting]
    nearby: Sequence[tuple[int, Sighting]] = ()


@dataclass
class _Track:
    views: DistinctViews = field(default_factory=lambda: DistinctViews(capacity=_MAX_VIEWS))
    class_id: int = UNKNOWN_ID


class RecentViews:
    """The views of a robot's most recent tracks. They leave it only if an operator asks."""

    def __init__(self) -> None:
        self._tracks = LruCache(_Track, _MAX_TRACKS)
        self._current: dict[str, list[Sighting] | str] = {}  # By camera: a view, or why not

    def add(self, regions: Regions, withheld: Array, robot: str, class_ids: Array) -> None:
        """Takes a key frame's n regions, except the unclear ones and the (n,) mask `withheld`."""
        chosen = is_learnable(regions) & ~withheld
        views = to_sightings(regions, chosen, robot)
        for view, class_id in zip(views, compress(class_ids.tolist(), chosen), strict=True):
            track = self._tracks.use((view.camera, view.track_id))
            track.views.add(view)
            track.class_id = class_id
        if len(regions) != 1:
            why, views = f"shows {len(regions)} objects. Pick one by its track", []
        else:
            why = WITHHELD if withheld.any() else _UNCLEAR
        self._current[regions.camera] = views or f"the current view {why}"

    def views(self, camera: str, track_id: int) -> Views:
        """A track's views, or for track 0 the camera's current view, if that shows one region.

        If there are none, it raises a RequestError that says why.
        """
        if not track_id:
            if isinstance(own := self._current[camera], str):
                raise RequestError(own)
        elif track := self._tracks.get((camera, track_id)):
            own = track.views.sightings
        else:
            raise RequestError(
                f"{camera} has no recent track {track_id} with a view to learn from. "
                f"It is gone, {_UNCLEAR}, or {WITHHELD}."
            )
        last = ((track.class_id, track.views.sightings[-1]) for track in self._tracks.values())
        others = [(i, v) for i, v in last if v.camera == camera and v.track_id != own[0].track_id]
        return Views(own, others[-_MAX_NEARBY:])
