"""The format of `owl classes export` and `import`: discovered classes as one JSON document."""

from base64 import b64encode
from codecs import BOM_UTF8
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field

from owl_ros.arrays import Array, evenly, unit, usable
from owl_ros.documents import Limit, check_json
from owl_ros.errors import RequestError, describe
from owl_ros.learning.memory.records import (
    MAX_EXEMPLARS,
    MAX_TAUGHT,
    SHOWN_THUMBNAILS,
    ClassRecord,
    Role,
    Sighting,
)
from owl_ros.storage.state import EmbeddingSpace

FORMAT = 1
MAX_MB = 64  # The largest export
MAX_BYTES = MAX_MB * 10**6
_LIMIT = Limit(MAX_MB, 2_500_000)  # An example has 31 items.
_EXAMPLES = {"exemplars", "counter_examples"}
_MAX_THUMBNAIL = 50_000  # Bytes. A real one has about 3,000.
_MAX_TEXT = 256  # Characters of a robot's or a camera's name


class _Exemplar(BaseModel):
    embedding: Base64Bytes  # Little-endian float16, at unit length
    stamp: int = Field(ge=0, lt=2**31 * 10**9)
    track_id: int = Field(ge=0, lt=2**32)
    robot: str = Field(max_length=_MAX_TEXT)
    camera: str = Field(max_length=_MAX_TEXT)
    thumbnail: Base64Bytes  # A JPEG, or empty
    taught: bool | None = None  # The first release leaves it out.


class _Class(BaseModel):
    """One exported class. Its fields are those of `ClassRecord` with the same names."""

    name: str
    named: bool
    taught: bool
    ignored: bool = False
    sightings: int = Field(ge=0, lt=2**53)
    exemplars: list[_Exemplar] = Field(
        min_length=1, max_length=MAX_EXEMPLARS + MAX_TAUGHT, fail_fast=True
    )
    counter_examples: list[_Exemplar] = Field([], max_length=MAX_TAUGHT, fail_fast=True)


class _Version(BaseModel):
    """Only an export's format number, which is checked before the rest is parsed."""

    model_config = ConfigDict(strict=True)

    owl_ros_classes: int  # The format


class _Origin(BaseModel):
    """Only an export's fingerprint."""

    fingerprint: str


class _Document(BaseModel):
    """A whole export. `space` describes the embedding space, for messages."""

    owl_ros_classes: Literal[1]
    fingerprint: str
    space: str
    classes: list[_Class] = Field(min_length=1, fail_fast=True)


def pack(records: Sequence[ClassRecord], space: EmbeddingSpace) -> bytes:
    """Encodes classes as an export. Raises RequestError if there are none, or it is too large."""
    if not records:
        raise RequestError("there is no discovered class to export")
    origin = {"fingerprint": space.fingerprint, "space": space.words}
    document = _Document(owl_ros_classes=1, **origin, classes=list(map(_pack_class, records)))
    data = document.model_dump_json(indent=1).encode() + b"\n"
    try:
        check_json(data, _LIMIT)
    except ValueError as error:
        raise RequestError(f"the export is too large: {error}. Export fewer at a time.") from None
    return data


def _pack_class(record: ClassRecord) -> _Class:
    """Encodes one class with all its examples, but only `SHOWN_THUMBNAILS` thumbnails."""
    with_thumbnail = [exemplar for exemplar in record.exemplars if exemplar.thumbnail]
    shown = {with_thumbnail[row] for row in evenly(len(with_thumbnail), SHOWN_THUMBNAILS)}

    def packed(s: Sighting) -> _Exemplar:
        return _Exemplar(
            embedding=b64encode(unit(s.embedding).astype("<f2").tobytes()),
            stamp=max(s.stamp, 0),
            track_id=s.track_id,
            robot=s.robot[:_MAX_TEXT],
            camera=s.camera[:_MAX_TEXT],
            thumbnail=b64encode(s.thumbnail if s in shown else b""),
            taught=bool(s.role),
        )

    examples = {name: list(map(packed, getattr(record, name))) for name in _EXAMPLES}
    return _Class.model_validate(vars(record) | examples)


def has_fingerprint(data: bytes, fingerprint: str) -> bool:
    """Whether an export was made with a profile of this fingerprint. `unpack` checks the rest."""
    try:
        check_json(data, _LIMIT)
        return _Origin.model_validate_json(data.removeprefix(BOM_UTF8)).fingerprint == fingerprint
    except ValueError:
        return False


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise RequestError(f"the file is over the limit of {MAX_MB} MB")


def read(path: Path) -> bytes:
    check_size(path.stat().st_size)
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    check_size(len(data))
    return data


def write(path: Path, data: bytes) -> None:
    """Writes an export. It overwrites an earlier export or an empty file, and refuses any other."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if b'"owl_ros_classes"' not in file.read(100):
                raise RequestError(f"{path} exists, and is not an export. Choose another name.")
    path.write_bytes(data)


def unpack(data: bytes, space: EmbeddingSpace) -> list[ClassRecord]:
    """Decodes and validates an export. Every record's id is 0, until it is imported.

    Raises RequestError if it is too large, damaged, of a newer format, or of another space.
    """
    check_size(len(data))
    try:
        check_json(text := data.removeprefix(BOM_UTF8), _LIMIT)
        if (version := _Version.model_validate_json(text).owl_ros_classes) > FORMAT:
            raise RequestError(
                f"the classes have format {version}, which is newer than this owl_ros reads "
                f"({FORMAT}). Upgrade owl_ros."
            )
        document = _Document.model_validate_json(text)
        if document.fingerprint != space.fingerprint:
            raise RequestError(
                f"the classes were learned with {document.space} ({document.fingerprint}), but "
                f"this robot uses {space.words} ({space.fingerprint}). Give both one profile, or "
                "teach the classes here from photos."
            )
        return [_unpack_class(entry, space.width) for entry in document.classes]
    except ValueError as error:
        raise RequestError(
            f"the file is damaged, or is not from `owl classes export`: {describe(error)}"
        ) from None


def _unpack_class(entry: _Class, width: int) -> ClassRecord:
    def role(e: _Exemplar) -> Role:
        """Where the file does not say, a taught class's photos, which have no camera, were."""
        return Role(entry.taught and not e.camera if e.taught is None else e.taught)

    examples, count = entry.exemplars + entry.counter_examples, len(entry.exemplars)
    roles = [*map(role, entry.exemplars), *[Role.REJECTED] * len(entry.counter_examples)]
    values = np.frombuffer(b"".join(e.embedding for e in examples), "<f2").astype(np.float32)
    is_whole = all(len(e.embedding) == 2 * width for e in examples)
    if not is_whole or not usable(embeddings := values.reshape(-1, width)).all():
        raise ValueError(f"an embedding is not {width} finite numbers")
    sightings = tuple(map(_unpack_exemplar, examples, embeddings, roles))
    return ClassRecord(
        0,
        **entry.model_dump(exclude=_EXAMPLES),
        exemplars=sightings[:count],
        counter_examples=sightings[count:],
    )


def _unpack_exemplar(e: _Exemplar, embedding: Array, role: Role) -> Sighting:
    if len(e.thumbnail) > _MAX_THUMBNAIL or e.thumbnail[:2] not in (b"", b"\xff\xd8"):
        raise ValueError("a thumbnail is not a small JPEG")
    return Sighting(embedding, e.stamp, e.track_id, e.robot, e.camera, e.thumbnail, role)
