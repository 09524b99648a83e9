import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from owl_ros.errors import DataError, StateError
from owl_ros.learning.memory.records import ClassRecord, Sighting
from owl_ros.learning.model import Snapshot
from owl_ros.pipeline.profiles import open_profile
from owl_ros.storage import model_cache
from owl_ros.storage.state import StateFile, list_classes
from support.things import KNOWN, embedding

NAME = "'); DROP TABLE classes; -- 杯"


def sightings(count):
    return [Sighting(embedding("gear", v), v, 3, "r2", "/c", b"%d" % v * 999) for v in range(count)]


@pytest.fixture
def path(tmp_path, profile):
    with closing(StateFile(tmp_path / "a ?#%20.db", profile)) as state:
        state.memory.set_known_classes(KNOWN)
        state.memory.classes[30000] = ClassRecord(30000, NAME, exemplars=tuple(sightings(20)))
        state.memory.residuals = sightings(5)
        state.save()
    return state.path


def sql(statement):
    def run(path):
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(statement)

    return run


def test_all_that_is_saved_comes_back(path, profile):
    with closing(StateFile(path, profile)) as state:
        memory = state.memory

    assert [record.name for record in memory.classes.values()] == [*KNOWN, NAME]
    for found, saved in zip(memory.residuals, sightings(5), strict=True):
        assert np.array_equal(found.embedding, saved.embedding)
        assert vars(replace(found, embedding=0)) == vars(replace(saved, embedding=0))
    assert len(memory.classes[30000].exemplars) == 20


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_bytes(b"not a database" * 99), "is damaged"),
        (lambda path: os.truncate(path, path.stat().st_size // 2), "is damaged"),
        (sql("UPDATE sightings SET embedding = x'00000000'"), "is damaged"),
        (sql("DELETE FROM sightings"), "has no exemplars"),
        (sql("DELETE FROM state"), "is damaged"),
        (sql("PRAGMA application_id = 5"), "is not an owl_ros state file"),
        (sql("PRAGMA user_version = 99"), "newer than this owl_ros reads"),
        (sql("UPDATE state SET fingerprint = 'f', space = 'dino'"), "with dino .*uses blocks"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_and_left_alone(path, profile, damage, cause):
    damage(path)
    before = path.read_bytes()

    with pytest.raises(StateError, match=cause):
        StateFile(path, profile)
    assert path.read_bytes() == before


def test_there_is_one_writer_and_any_number_of_readers(path, profile):
    with closing(StateFile(path, profile)):
        with pytest.raises(StateError, match="in use"):
            StateFile(path, profile)
        assert list_classes(path)[-1].name == NAME
    StateFile(path, profile).close()


def die_in_a_save(path, profile):
    class Fatal:
        @property
        def __conform__(self):
            os.kill(os.getpid(), signal.SIGKILL)

    state = StateFile(path, profile)
    state.memory.classes[30001] = ClassRecord(30001, "half", exemplars=tuple(sightings(3)))
    # So much that SQLite writes to the file before the row that ends the process
    state.memory.residuals = [*sightings(3000), Sighting(embedding("x"), robot=Fatal())]
    state.save()


def test_a_kill_in_the_middle_of_a_save_leaves_the_last_one(path, profile):
    before = path.read_bytes()

    # Not a fork: it would hang on freeing an earlier test's network, whose threads it lacks.
    child = subprocess.run(
        [sys.executable, __file__, path, profile.folder],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )

    assert child.returncode == -signal.SIGKILL
    assert path.read_bytes() != before

    with closing(StateFile(path, profile)) as state:
        assert max(state.memory.classes) == 30000
        assert len(state.memory.residuals) == 5


def test_a_cached_model_is_read_only_for_its_own_embedding_space(tmp_path):
    assert model_cache.read(tmp_path / "m", "aa") is None
    model_cache.write(tmp_path / "m", "aa", Snapshot("ncm", {0: NAME}, version=7))

    assert model_cache.read(tmp_path / "m", "aa").names == {0: NAME}
    with pytest.raises(DataError, match="not a model of this embedding space"):
        model_cache.read(tmp_path / "m", "bb")
    os.truncate(tmp_path / "m", 50)
    with pytest.raises(DataError, match="damaged"):
        model_cache.read(tmp_path / "m", "aa")


if __name__ == "__main__":
    die_in_a_save(Path(sys.argv[1]), open_profile(sys.argv[2]))
