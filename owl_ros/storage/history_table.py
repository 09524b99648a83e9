"""Reads and writes the undo history in a state file. The table is in teaching.sql."""

import sqlite3
from base64 import b64encode
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Base64Bytes, BaseModel

from owl_ros.learning.memory.memory import UndoStep
from owl_ros.learning.memory.records import ClassRecord, Role, Sighting, Status


class _Sighting(BaseModel):
    embedding: Base64Bytes  # Little-endian float32
    stamp: int
    track_id: int
    robot: str
    camera: str
    thumbnail: Base64Bytes
    role: Role


class _Step(BaseModel):
    """An `UndoStep`."""

    text: str
    classes: dict[int, dict[str, bool | int | str | list[_Sighting]]]
    objects: dict[int, dict[str, int]]
    known_names: tuple[str, ...]
    class_list: tuple[str, ...]


def save(db: sqlite3.Connection, steps: list[UndoStep], saved: list[UndoStep]) -> None:
    """Makes `steps` the file's, which has `saved`, in the caller's open transaction."""
    rows = [row for [row] in db.execute("SELECT id FROM history ORDER BY id")]
    removed = [[row] for row, step in zip(rows, saved, strict=True) if step not in steps]
    db.executemany("DELETE FROM history WHERE id = ?", removed)
    for step in (step for step in steps if step not in saved):
        classes = {i: {k: _pack(v) for k, v in old.items()} for i, old in step.classes.items()}
        document = _Step.model_validate(vars(step) | {"classes": classes})
        db.execute("INSERT INTO history VALUES (NULL, ?)", [document.model_dump_json()])


def load(db: sqlite3.Connection) -> list[UndoStep]:
    """The steps, oldest first. Raises ValueError or TypeError for damaged content."""
    steps = []
    for [text] in db.execute("SELECT step FROM history ORDER BY id"):
        step = _Step.model_validate_json(text)
        classes = {i: {k: _unpack(k, v) for k, v in old.items()} for i, old in step.classes.items()}
        for old in classes.values():
            replace(ClassRecord(0, ""), **old)  # Checks the fields' names.
        steps.append(UndoStep(step.text, classes, step.objects, step.known_names, step.class_list))
    return steps


def _pack(value: Any) -> Any:
    if not isinstance(value, tuple):
        return int(value) if isinstance(value, Status) else value
    return [
        vars(s)
        | {
            "embedding": b64encode(s.embedding.astype("<f4").tobytes()),
            "thumbnail": b64encode(s.thumbnail),
        }
        for s in value
    ]


def _unpack(name: str, value: Any) -> Any:
    if not isinstance(value, list):
        return Status(value) if name == "status" else value
    return tuple(
        replace(Sighting(**dict(s)), embedding=np.frombuffer(s.embedding, "<f4")) for s in value
    )
