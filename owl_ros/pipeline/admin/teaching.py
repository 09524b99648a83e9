"""The views that an operator teaches from: a camera's recent ones, or photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array, usable
from owl_ros.errors import ImageError, RequestError
from owl_ros.learning.memory.records import Sighting
from owl_ros.learning.tracks import DistinctViews, LruCache
from owl_ros.pipeline.labeller import is_learnable, is_private, sightings
from owl_ros.pipeline.profiles import open_extractor
from owl_ros.settings import ExtractorSettings
from owl_ros.sources.folder import find_pictures, text
from owl_ros.storage.profile import Profile
from owl_ros.vision.image.decoding import decode_compressed
from owl_ros.vision.regions import Queries, Regions

MAX_PHOTOS = 100
MAX_PHOTO_BYTES = 64 * 10**6  # In all
_FAINT = 0.02  # A score
_WITHHELD = "may show a class that never_learn keeps from being stored"
_UNCLEAR = "is too dark, bright or blurred (min_sharpness)"


@dataclass(frozen=True)
class Photo:
    name: str
    data: bytes


class RecentViews:
    """The views of the last tracks. They stay on the robot unless an operator asks for them."""

    def __init__(self) -> None:
        self._tracks = LruCache(lambda: DistinctViews(capacity=30), capacity=256)
        self._current: dict[str, list[Sighting] | str] = {}  # By camera: views, or why none

    def note(self, regions: Regions, withheld: Array, robot: str) -> None:
        views = sightings(regions, is_learnable(regions) & ~withheld, robot)
        for view in views:
            self._tracks.use((view.camera, view.track_id)).add(view)
        if len(regions) != 1:
            why, views = f"shows {len(regions)} objects. Pick one by its track", []
        else:
            why = _WITHHELD if withheld.any() else _UNCLEAR
        self._current[regions.camera] = views or f"the current view {why}"

    def views(self, camera: str, track_id: int) -> list[Sighting]:
        """A track's, or for 0, the current one."""
        if not track_id:
            if isinstance(current := self._current[camera], str):
                raise RequestError(current)
            return current
        if not (track := self._tracks.get((camera, track_id))):
            raise RequestError(
                f"{camera} has no recent track {track_id} with a view to learn from. "
                f"It is gone, {_UNCLEAR}, or {_WITHHELD}."
            )
        return track.sightings


def check_photos(sizes: Sequence[int]) -> None:
    if len(sizes) > MAX_PHOTOS or sum(sizes) > MAX_PHOTO_BYTES:
        raise RequestError(
            f"a lesson may have {MAX_PHOTOS} photos of {MAX_PHOTO_BYTES // 10**6} MB in all, and "
            f"this has {len(sizes)} of {sum(sizes) / 10**6:.0f} MB"
        )


def read_photos(paths: Sequence[Path]) -> list[Photo]:
    """Files, and the pictures in folders."""
    files = []
    for path in map(Path.expanduser, paths):
        if not (found := find_pictures(path) if path.is_dir() else [path]):
            raise RequestError(f"{path} holds no pictures")
        files += found
    check_photos([file.stat().st_size for file in files])
    return [Photo(text(file), file.read_bytes()) for file in files]


def subject_queries(profile: Profile, banned: Sequence[str] = ()) -> Queries:
    """What a detector is asked, to find the one object that a picture is known to show."""
    return Queries(profile.known.queried(profile.examples.names), tuple(banned), _FAINT)


def photo_views(
    photos: Sequence[Photo], profile: Profile, banned: Sequence[str], robot: str = ""
) -> list[Sighting]:
    """On the CPU, which needs no engine built. One bad photo refuses them all."""
    check_photos([len(photo.data) for photo in photos])
    extractor = open_extractor(profile, ExtractorSettings.parse({"device": "cpu"}))
    extractor.queries = subject_queries(profile, banned)
    guard, views = profile.known.never_learn(banned), []
    for photo in photos:
        try:
            pixels = decode_compressed(np.frombuffer(photo.data, np.uint8))
        except ImageError as error:
            raise RequestError(f"{photo.name}: {error}") from None
        if not (subject := extractor.subject(pixels)):
            raise RequestError(f"{photo.name}: the network finds no object in it")
        if not usable(subject.embeddings).all():
            raise RequestError(f"{photo.name}: the network gives NaN or zeros for it")
        if is_private(subject, guard).any():
            raise RequestError(f"{photo.name} {_WITHHELD}")
        views.append(Sighting(subject.embeddings[0], robot=robot, thumbnail=subject.thumbnails[0]))
    return views
