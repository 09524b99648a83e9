import shutil
from contextlib import closing

import pytest

from owl_ros.errors import StateError
from owl_ros.learning.memory.records import Sighting
from owl_ros.pipeline.session import LearningSession
from owl_ros.settings import ManagerSettings
from owl_ros.storage import backup, locations, model_cache
from owl_ros.storage.state import list_classes, read_header
from support.command import owl
from support.things import embedding


@pytest.fixture
def state(tmp_path):
    return tmp_path / "states/robot.db"


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def run(profile, state, warnings):
    return lambda: closing(LearningSession(profile, ManagerSettings(), state, warn=warnings.append))


def teach(session, name):
    session.teach(name, [Sighting(embedding(name, view)) for view in range(5)], add=False)


def names(path):
    return [record.name for record in list_classes(path) if record.named]


@pytest.mark.parametrize("put_back", [shutil.copy, backup.restore])
def test_each_restore_of_a_backup_has_a_uuid_of_its_own(run, state, tmp_path, put_back):
    with run() as session:
        teach(session, "gear")
        backup.back_up(state, tmp_path / "backup.db")
        teach(session, "hinge")
    uuids = {session.memory.uuid}

    for _ in range(2):
        put_back(tmp_path / "backup.db", state)
        with run() as session:
            uuids.add(session.memory.uuid)
        assert (names(state), read_header(state).uuid) == (["gear"], session.memory.uuid)

    assert len(uuids) == 3


def test_a_plain_copy_that_is_put_back_by_hand_is_noticed_too(run, state, profile, tmp_path):
    with run() as first:
        shutil.copy(state, tmp_path / "copy.db")
        teach(first, "gear")
        model_cache.write(locations.model_cache(state), profile.fingerprint, first.snapshot)
    with run() as again:
        shutil.copy(tmp_path / "copy.db", tmp_path / "older.db")
    shutil.copy(tmp_path / "older.db", state)

    with run() as restored:
        assert first.memory.uuid == again.memory.uuid != restored.memory.uuid


def test_the_commands_keep_the_old_file_and_overwrite_nothing_else(run, state, tmp_path):
    copy = tmp_path / "backups/monday.db"
    with run() as session:
        teach(session, "gear")
        owl("classes", "backup", copy, "--state", state)
        teach(session, "hinge")
        with pytest.raises(StateError, match="is not a backup"):
            backup.back_up(copy, state)
        with pytest.raises(StateError, match="in use"):
            backup.restore(copy, state)
    (tmp_path / "cut.db").write_bytes(copy.read_bytes()[:9000])
    with pytest.raises(StateError, match="damaged"):
        backup.restore(tmp_path / "cut.db", state)

    with pytest.raises(StateError, match="not a file"):
        backup.restore(copy, state.parent)

    owl("classes", "restore", copy, "--state", state)

    assert [names(file) for file in sorted(state.parent.iterdir())] == [["gear"], ["gear", "hinge"]]
    assert copy.stat().st_mode & 0o777 == state.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("delete", [lambda p: p.unlink(), lambda p: shutil.rmtree(p.parent)])
def test_a_deleted_file_is_written_again_from_memory(run, state, warnings, delete):
    with run() as session:
        teach(session, "gear")
        uuid = session.memory.uuid
        session.check_file()
        delete(state)

        teach(session, "hinge")

        assert (names(state), read_header(state).uuid) == (["gear", "hinge"], uuid)
    assert len(warnings) == 1 and "was deleted" in warnings[0]


@pytest.mark.parametrize("replace", [shutil.copy, shutil.move])
def test_a_file_that_takes_its_place_is_left_alone(run, state, warnings, tmp_path, replace):
    with run() as session:
        teach(session, "gear")
        older = shutil.copy(state, tmp_path / "older.db").read_bytes()
        teach(session, "hinge")
        replace(tmp_path / "older.db", state)

        session.check_file()
        teach(session, "kettle")

    assert state.read_bytes() == older
    assert names(session.path) == ["gear", "hinge", "kettle"]
    assert len(warnings) == 1 and str(session.path) in warnings[0]
