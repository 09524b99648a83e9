"""The photos that an operator teaches from: reads them, and makes a view of each."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from owl_ros.arrays import usable
from owl_ros.errors import ImageError, RequestError
from owl_ros.learning.memory.records import Sighting
from owl_ros.pipeline.admin.requests import Photo
from owl_ros.pipeline.admin.views import WITHHELD
from owl_ros.pipeline.labeller import is_private
from owl_ros.pipeline.profiles import open_extractor
from owl_ros.settings import ExtractorSettings
from owl_ros.sources.folder import find_pictures, text
from owl_ros.storage.profile import Profile
from owl_ros.vision.extractor import Extractor
from owl_ros.vision.image.decoding import decode_compressed
from owl_ros.vision.regions import Queries

MAX_PHOTOS = 100
MAX_PHOTO_BYTES = 64 * 10**6  # In all
_SUBJECT_THRESHOLD = 0.02  # A raw score. It is low, since a photo is known to show an object.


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


def open_photo_extractor(profile: Profile) -> Extractor:
    """An extractor that finds the one object that a picture is known to show.

    It runs on the CPU, so that no GPU engine has to be built.
    """
    extractor = open_extractor(profile, ExtractorSettings.parse({"device": "cpu"}))
    classes = profile.known.queried(profile.examples.names)
    extractor.queries = Queries(classes, (), _SUBJECT_THRESHOLD)
    return extractor


class PhotoEmbedder:
    """Makes views of photos. It loads the networks on first use, and keeps them until `release`."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._extractor: Extractor | None = None
        self._is_used = False  # Since the last `release`

    def release(self) -> None:
        """Frees the networks, unless they were used since the last call."""
        self._extractor, self._is_used = self._extractor if self._is_used else None, False

    def views(
        self, photos: Sequence[Photo], never_learn: Sequence[str], robot: str = ""
    ) -> list[Sighting]:
        """One sighting of each photo's subject. A photo that cannot be used refuses them all."""
        check_photos([len(photo.data) for photo in photos])
        self._extractor = extractor = self._extractor or open_photo_extractor(self._profile)
        extractor.queries = replace(extractor.queries, never_learn=tuple(never_learn))
        privacy_filter, views = self._profile.known.never_learn(never_learn), []
        self._is_used = True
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
                raise RequestError(f"{photo.name} {WITHHELD}. Leave it out.")
            thumbnail = subject.thumbnails[0]
            views.append(Sighting(subject.embeddings[0], robot=robot, thumbnail=thumbnail))
        return views
