"""Suggested names for discovered classes."""

from collections.abc import Sequence

import numpy as np

from owl_ros.learning.manager import Suggest
from owl_ros.learning.memory import ClassRecord, points_of
from owl_ros.storage.profile import Profile
from owl_ros.vision.objects.naming import Namer, PictureNamer
from owl_ros.vision.objects.words import plain, read_vocabulary


def suggester(profile: Profile, vocabulary: str) -> Suggest | None:
    """How this profile names its classes, if it can. `vocabulary` is the setting."""
    entries = read_vocabulary(vocabulary)
    if files := profile.detector and profile.detector.namer:
        pictures = PictureNamer(profile.folder, files, entries)

        def from_pictures(records: Sequence[ClassRecord], known: Sequence[str]) -> list[str]:
            """The network is slow, so a class keeps its suggestion for as long as that is valid."""
            valid = set(map(plain, pictures.names)) - set(map(plain, known))
            return [
                record.suggested_name
                if record.named or plain(record.suggested_name) in valid
                else pictures.suggest((view.thumbnail for view in record.exemplars), known)
                for record in records
            ]

        return from_pictures
    if profile.text and not profile.embedder:
        namer = Namer(profile.text, entries)
        return lambda records, known: namer.suggest(
            np.stack([points_of(record.exemplars).mean(axis=0) for record in records]), known
        )
    return None
