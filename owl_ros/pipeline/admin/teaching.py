"""The views that an operator teaches from: a camera's recent ones, or photos."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from owl_ros.arrays import Array, usable
from owl_ros.errors import ImageError, RequestError
from owl_ros.learning.memory.records import Sighting
from owl_ros.learning.tracks import DistinctViews, LruCache
from owl_ros.pipeline.labeller import is_learnable, is_private, to_sightings
from owl_ros.pipeline.profiles import open_extractor
from owl_ros.settings import ExtractorSettings
from owl_ros.sources.folder import find_pictures, text
from owl_ros.storage.profile import Profile
from owl_ros.vision.extractor import Extractor
from owl_ros.vision.image.decoding import decode_compressed
from owl_ros.vision.regions import Queries, Regions

MAX_PHOTOS = 100
MAX_PHOTO_BYTES = 64 * 10**6  # In all
_SUBJECT_THRESHOLD = 0.02  # A raw score. It is low, since a photo is known to show an object.
# Why a view cannot be taught, as parts of error messages
_WITHHELD = "may show a class that never_learn keeps from being stored"
_UNCLEAR = "is too dark, bright or blurred (min_sharpness)"


@dataclass(frozen=True)
class Photo:
    """An encoded picture, such as a JPEG. Error messages refer to it by `name`."""

    name: str
    data: bytes


class RecentViews:
    """The views of a robot's most recent tracks, from which an operator can teach.

    They stay on the robot unless an operator asks for them.
    """

    def __init__(self) -> None:
        self._tracks = LruCache(lambda: DistinctViews(capacity=30), capacity=256)
        self._current: dict[str, list[Sighting] | str] = {}  # By camera: a view, or why not

    def add(self, regions: Regions, withheld: Array, robot: str) -> None:
        """Takes a key frame's regions, except the unclear ones and the (n,) mask `withheld`."""
        views = to_sightings(regions, is_learnable(regions) & ~withheld, robot)
        for view in views:
            self._tracks.use((view.camera, view.track_id)).add(view)
        if len(regions) != 1:
            why, views = f"shows {len(regions)} objects. Pick one by its track", []
        else:
            why = _WITHHELD if withheld.any() else _UNCLEAR
        self._current[regions.camera] = views or f"the current view {why}"

    def views(self, camera: str, track_id: int) -> list[Sighting]:
        """A track's views, or for track 0 the camera's current view, if that shows one region.

        If there are none, it raises a RequestError that says why.
        """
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
    """Raises RequestError for too many photos, or too large ones. `sizes` are in bytes."""
    if len(sizes) > MAX_PHOTOS or sum(sizes) > MAX_PHOTO_BYTES:
        raise RequestError(
            f"a teaching request may have {MAX_PHOTOS} photos of {MAX_PHOTO_BYTES // 10**6} MB "
            f"in all, and this has {len(sizes)} of {sum(sizes) / 10**6:.0f} MB"
        )


def read_photos(paths: Sequence[Path]) -> list[Photo]:
    """Reads the given files, and the pictures in the given folders."""
    files = []
    for path in map(Path.expanduser, paths):
        if not (pictures := find_pictures(path) if path.is_dir() else [path]):
            raise RequestError(f"{path} holds no pictures")
        files += pictures
    check_photos([file.stat().st_size for file in files])
    return [Photo(text(file), file.read_bytes()) for file in files]


def open_photo_extractor(profile: Profile, never_learn: Sequence[str] = ()) -> Extractor:
    """An extractor that finds the one object that a picture is known to show.

    It runs on the CPU, so that no GPU engine has to be built.
    """
    extractor = open_extractor(profile, ExtractorSettings.parse({"device": "cpu"}))
    classes = profile.known.queried(profile.examples.names)
    extractor.queries = Queries(classes, tuple(never_learn), _SUBJECT_THRESHOLD)
    return extractor


def photo_views(
    photos: Sequence[Photo], profile: Profile, never_learn: Sequence[str], robot: str = ""
) -> list[Sighting]:
    """One sighting of each photo's subject. A photo that cannot be used refuses them all."""
    check_photos([len(photo.data) for photo in photos])
    extractor = open_photo_extractor(profile, never_learn)
    privacy_filter, views = profile.known.never_learn(never_learn), []
    for photo in photos:
        try:
            pixels = decode_compressed(np.frombuffer(photo.data, np.uint8))
        except ImageError as error:
            raise RequestError(f"{photo.name}: {error}") from None
        if not (subject := extractor.subject(pixels)):
            raise RequestError(f"{photo.name}: the network finds no object in it")
        if not usable(subject.embeddings).all():
            raise RequestError(f"{photo.name}: the network gives NaN or zeros for it")
        if is_private(subject, privacy_filter).any():
            raise RequestError(f"{photo.name} {_WITHHELD}")
        views.append(Sighting(subject.embeddings[0], robot=robot, thumbnail=subject.thumbnails[0]))
    return views
