"""Migrates classes to another profile, by embedding their stored pictures with its network."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from owl_ros.arrays import Array, unit, usable
from owl_ros.errors import ImageError, RequestError
from owl_ros.learning.memory import records
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.objects import MappedObject
from owl_ros.learning.memory.records import ClassRecord, KeptFrame, Sighting
from owl_ros.pipeline.admin.photos import open_photo_extractor
from owl_ros.pipeline.profiles import open_profile
from owl_ros.storage import exchange, locations
from owl_ros.storage.built_in import OBJECTS_V1, OBJECTS_V2, RECIPES
from owl_ros.storage.pause import PauseFile
from owl_ros.storage.profile import Profile, manifest_if_readable
from owl_ros.storage.state import EmbeddingSpace, StateFile, StateHeader
from owl_ros.terminal import progress
from owl_ros.vision.image.boxes import window
from owl_ros.vision.image.decoding import decode_compressed

_V1_SPACE = EmbeddingSpace(RECIPES[OBJECTS_V1].fingerprint, OBJECTS_V1, 512)


@dataclass(frozen=True)
class Constants:
    """What a named class needs after a migration, or it should be taught again. Set by hand.

    Attributes:
        min_pictures: The number of its pictures.
        min_size: Its median picture's longer side, as a fraction of the network's input side.
        min_recognised: The fraction of its pictures that are nearer to another of its own than to
            any picture of another named class.
    """

    min_pictures: int = 3
    min_size: float = 0.5
    min_recognised: float = 0.8


C = Constants()


@dataclass(frozen=True)
class Migration:
    """What `migrate` did.

    Attributes:
        state: The new state file.
        classes: The number of discovered classes in it.
        teach_again: Each class that should be taught again, with the reason.
    """

    state: Path
    classes: int
    teach_again: Sequence[tuple[ClassRecord, str]]


def migrate(path: Path, profile_name: str = "") -> Migration:
    """Writes the memory in `path` to a new file beside it, which appears whole or not at all.

    Ids, names, counts and the state's uuid stay. A class without pictures is retired.
    """
    with closing(StateFile(path, None)) as old:  # Its lock keeps agents out until the end.
        classes = old.memory.discovered()
        if classes and not any(record.thumbnails for record in classes):
            raise RequestError(
                f"{path} holds no pictures, as after thumbnails:=false, so its classes cannot be "
                "migrated. Go on with its own profile, or teach them in a new state file. "
                "The file was not changed."
            )
        profile = _target_profile(old.header, profile_name)
        out = locations.migrated_state(path, profile.fingerprint)
        if out.exists():
            raise RequestError(
                f"{out} exists already, and may have learned more since. To migrate {path} again, "
                "move that file away. Nothing was changed."
            )
        memory = PictureEmbedder(profile).memory(old.memory)
        with TemporaryDirectory(prefix=".migrating-", dir=out.parent) as folder:
            partial = Path(folder) / "state"
            with closing(StateFile(partial, profile, old.header.namespace, memory.uuid)) as new:
                new.memory = memory
                new.save()
            is_paused = PauseFile(locations.pause_file(path)).is_set()
            PauseFile(locations.pause_file(out)).set(is_paused)
            partial.rename(out)
    return Migration(out, len(memory.discovered()), _weak_classes(classes, memory, profile))


def unpack_export(data: bytes, space: EmbeddingSpace, profile: Profile | str) -> list[ClassRecord]:
    """An export's classes, with embeddings in `space`, which is the profile's.

    An export of objects-v1 is migrated for objects-v2. Only then is the profile needed, so it may
    be given by name.
    """
    is_v2 = space.fingerprint == RECIPES[OBJECTS_V2].fingerprint
    if not (is_v2 and exchange.has_fingerprint(data, _V1_SPACE.fingerprint)):
        return exchange.unpack(data, space)
    classes = exchange.unpack(data, _V1_SPACE)
    embedder = PictureEmbedder(open_profile(profile) if isinstance(profile, str) else profile)
    classes = [  # Counter-examples are exported without pictures.
        replace(r, exemplars=tuple(embedder.sightings(r.exemplars)), counter_examples=())
        for r in classes
    ]
    if empty := [record.name for record in classes if not record.exemplars]:
        raise RequestError(
            f"the classes were learned with {OBJECTS_V1}, and {empty[0]!r} has no pictures to "
            f"migrate it with. Import them into an agent with profile:={OBJECTS_V1}."
        )
    return classes


class PictureEmbedder:
    """Embeds stored pictures again, on the CPU. What has no usable picture is left out."""

    def __init__(self, profile: Profile) -> None:
        self._extractor = open_photo_extractor(profile)

    def memory(self, old: Memory) -> Memory:
        """A copy of the memory with new embeddings. A class with no picture left is retired.

        Nothing can be undone in it, since the history holds the old embeddings.
        """
        new = replace(old.copy(), version=old.version + 1, history=[])
        classes = [record for record in old.classes.values() if record.examples]
        for record in progress(classes, "Embedding the classes' pictures", len(classes)):
            new.set_examples(record.class_id, self.sightings(record.examples))
        for record in new.discovered():
            if not record.exemplars:
                new.retire(record.class_id)
        new.residuals = self.sightings(old.residuals)
        new.frames = list(filter(None, map(self._frame, old.frames)))
        objects = progress(
            old.objects.values(), "Embedding the objects' pictures", len(old.objects)
        )
        new.objects = {entry.object_id: entry for entry in filter(None, map(self._object, objects))}
        return new

    def sightings(self, old: Iterable[Sighting]) -> list[Sighting]:
        """The sightings that have a usable thumbnail, each with that thumbnail's embedding."""
        pairs = ((sighting, self._embed(_decode(sighting.thumbnail))) for sighting in old)
        return [replace(s, embedding=embedding) for s, embedding in pairs if embedding is not None]

    def _object(self, entry: MappedObject) -> MappedObject | None:
        """The mapped object with its picture as its only view, or None if that is not usable."""
        if (embedding := self._embed(_decode(entry.picture))) is None:
            return None
        # The new profile may have another namer.
        entry = replace(entry, picture_embedding=entry.picture_embedding[:0], described_quality=0)
        return replace(entry, embedding=unit(embedding), views=1)

    def _frame(self, frame: KeptFrame) -> KeptFrame | None:
        """The kept frame with its boxes embedded again, or None if none of them is usable."""
        if (pixels := _decode(frame.jpeg)) is None:
            return None
        boxes = frame.boxes * np.tile(pixels.shape[1::-1], 2)
        embedded = {row: self._embed(pixels[window(box)]) for row, box in enumerate(boxes)}
        kept = {row: embedding for row, embedding in embedded.items() if embedding is not None}
        if not kept:
            return None
        return KeptFrame(frame.jpeg, frame.boxes[list(kept)], np.stack(list(kept.values())))

    def _embed(self, pixels: Array | None) -> Array | None:
        embedding = None if pixels is None else self._extractor.embed_crop(pixels)
        return embedding if embedding is not None and usable(embedding[None]).all() else None


def _decode(jpeg: bytes) -> Array | None:
    """The RGB pixels of a JPEG, or None if it is empty or damaged."""
    try:
        return decode_compressed(np.frombuffer(jpeg, np.uint8)) if jpeg else None
    except ImageError:
        return None


def _target_profile(header: StateHeader, name: str) -> Profile:
    """The profile to migrate to, which must be another of the same mode."""
    is_v1 = header.space.fingerprint == _V1_SPACE.fingerprint
    if not (name or is_v1):
        raise RequestError(f"the state was learned with {header.space.words}. Give --profile.")
    profile = open_profile(name or OBJECTS_V2)
    if profile.fingerprint == header.space.fingerprint:
        raise RequestError(f"the state was learned with {profile.space}, so it needs no migration")
    old = manifest_if_readable(Path(header.profile))
    mode = "objects" if is_v1 else old and old.mode
    if mode and mode != profile.mode:
        raise RequestError(
            f"the state is of {mode} mode, but {profile.folder} is a profile for {profile.mode}"
        )
    return profile


def _weak_classes(
    classes: Sequence[ClassRecord], memory: Memory, profile: Profile
) -> list[tuple[ClassRecord, str]]:
    """The classes that were lost, and the named ones that their pictures describe badly.

    `classes` are from before the migration, and `memory` from after it. Each comes with the reason.
    """
    learner, migrated = profile.learner(), memory.discovered()
    embeddings = {
        r.class_id: learner.project(records.unit_embeddings(r.exemplars)) for r in migrated
    }
    named = {r.class_id: embeddings[r.class_id] for r in migrated if r.protected}
    input_side = profile.embedding_networks[0].size

    def weakness(record: ClassRecord) -> str:
        if record.class_id not in embeddings:
            return "it has no pictures, so it was retired"
        if not record.protected:
            return ""
        own, exemplars = named[record.class_id], memory.classes[record.class_id].exemplars
        if len(own) < C.min_pictures:
            return f"it has only {len(own)} picture{'s' * (len(own) > 1)}"
        pictures = (_decode(exemplar.thumbnail) for exemplar in exemplars)
        side = int(np.median([max(p.shape[:2]) for p in pictures if p is not None]))
        if side < C.min_size * input_side:
            return f"its pictures have {side} pixels a side, and the network takes {input_side}"
        # Subtracting 2 on the diagonal keeps a picture from being its own nearest neighbour.
        nearest_own = (own @ own.T - 2 * np.eye(len(own))).max(axis=1)
        for other in named.keys() - {record.class_id}:
            if np.mean(nearest_own > (own @ named[other].T).max(axis=1)) < C.min_recognised:
                return f'its pictures are hard to tell from "{memory.classes[other].name}"'
        return ""

    return [(record, why) for record in classes if (why := weakness(record))]
