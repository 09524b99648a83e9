"""Chooses how a profile suggests names for discovered classes."""

from collections.abc import Callable, Sequence

import numpy as np

from owl_ros.learning.discovery.manager import Suggest
from owl_ros.learning.memory.records import ClassRecord, unit_embeddings
from owl_ros.storage.profile import Profile
from owl_ros.vision.text.naming import Namer, PictureNamer
from owl_ros.vision.text.words import THINGS, name_key, read_vocabulary

# Gives a class's suggested name, which is none of the known names that it is given, or ""
NameClass = Callable[[ClassRecord, Sequence[str]], str]


def picture_namer_of(profile: Profile, vocabulary: str) -> PictureNamer | None:
    """The profile's namer, if it has one. `vocabulary` is the setting of that name."""
    if not (profile.detector and (files := profile.detector.namer)):
        return None
    return PictureNamer(profile.folder, files, read_vocabulary(vocabulary))


def suggester(profile: Profile, vocabulary: str, name_class: NameClass) -> Suggest | None:
    """The function that suggests names, or None if the profile has no network for it.

    A profile with a namer names a class by its thumbnails, through `name_class`. Otherwise, if
    classes are learned from the detector's own embeddings, their mean is compared with the words'
    embeddings. `vocabulary` is the setting of that name.
    """
    if not (detector := profile.detector):
        return None
    entries = read_vocabulary(vocabulary)
    if detector.namer:
        names = {name_key(entry[0]) for entry in entries or THINGS}

        def from_pictures(records: Sequence[ClassRecord], known: Sequence[str]) -> list[str]:
            """Runs the slow namer only for unnamed classes without a valid suggestion."""
            valid = names - set(map(name_key, known))
            return [
                record.suggested_name
                if record.named or name_key(record.suggested_name) in valid
                else name_class(record, known)
                for record in records
            ]

        return from_pictures
    if not detector.embedder and (text := detector.text_encoder(profile.folder)):
        namer = Namer(text, entries)
        return lambda records, known: namer.suggest(
            np.stack([unit_embeddings(record.exemplars).mean(axis=0) for record in records]), known
        )
    return None
