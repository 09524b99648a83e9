"""Reads and writes the object map's tables in a state file. The schema is in map.sql."""

import sqlite3

import numpy as np

from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.objects import MapKey, MappedObject

_SCALARS = ["object_id", "is_gone", "known_id", "known_votes", "discovered_id", "confidence"]
_SCALARS += ["first_seen", "placed_at", "last_seen", "sightings", "views", "picture"]
_SCALARS += ["suggested_name", "word_cosine", "described_quality", "picture_quality"]
_ARRAYS = dict.fromkeys(["centre", "extent", "seen_from"], "<f8")
_ARRAYS |= dict.fromkeys(["surface", "embedding", "picture_embedding"], "<f4")
_COLUMNS = ", ".join(["map_frame", "map_id", *_SCALARS, *_ARRAYS])


def save(db: sqlite3.Connection, memory: Memory, saved: Memory) -> None:
    """Writes what differs from `saved`, in the caller's open transaction."""
    if memory.map_key == MapKey():
        return
    counters = memory.last_object_id, memory.object_sequence
    db.execute(
        "REPLACE INTO map (rowid, map_frame, map_id, last_object_id, sequence) "
        "VALUES (1, ?, ?, ?, ?)",
        (*memory.map_key, *counters),
    )
    removed = saved.objects.keys() - memory.objects.keys()
    db.executemany("DELETE FROM objects WHERE object_id = ?", [[i] for i in removed])
    changed = (entry for i, entry in memory.objects.items() if entry is not saved.objects.get(i))
    places = ", ".join("?" * (2 + len(_SCALARS) + len(_ARRAYS)))
    db.executemany(f"REPLACE INTO objects ({_COLUMNS}) VALUES ({places})", map(_row, changed))


def load(db: sqlite3.Connection, memory: Memory, width: int) -> None:
    """Puts the file's map, if it has one, into `memory`. Raises ValueError for damaged content."""
    for *key, last_object_id, sequence in db.execute("SELECT * FROM map"):
        memory.map_key = MapKey(*key)
        memory.last_object_id, memory.object_sequence = last_object_id, sequence
    for frame, map_id, *values in db.execute(f"SELECT {_COLUMNS} FROM objects ORDER BY object_id"):
        fields = dict(zip([*_SCALARS, *_ARRAYS], values, strict=True))
        fields |= {name: np.frombuffer(fields[name], kind) for name, kind in _ARRAYS.items()}
        fields |= {"surface": fields["surface"].reshape(-1, 3), "is_gone": bool(fields["is_gone"])}
        entry = MappedObject(map_key=MapKey(frame, map_id), **fields)
        vectors = entry.centre, entry.extent, entry.seen_from, entry.embedding
        if [*map(len, vectors)] != [3, 3, 3, width] or not np.isfinite(np.r_[vectors]).all():
            raise ValueError(f"object {entry.object_id} has no valid place or embedding")
        memory.objects[entry.object_id] = entry


def _row(entry: MappedObject) -> list:
    arrays = (getattr(entry, name).astype(kind).tobytes() for name, kind in _ARRAYS.items())
    return [*entry.map_key, *(getattr(entry, name) for name in _SCALARS), *arrays]
