"""`owl classes migrate`, between two toy profiles."""

import json
from contextlib import closing

import pytest
from typer.testing import CliRunner

from owl_ros.cli import app
from owl_ros.learning.memory.records import Status, without_thumbnail
from owl_ros.pipeline.admin import migration
from owl_ros.pipeline.admin.file_admin import FileClassAdmin
from owl_ros.pipeline.offline import label_frames
from owl_ros.storage.state import StateFile
from support.command import owl
from support.stage import frames, scene

BUSY = scene(gear=(20, 20, 120, 120), key=(300, 200, 80, 80))


def label(profile, state, count=1, **values):
    values = {"profile": str(profile.folder), "state": str(state), **values}
    *_, last = label_frames(frames([BUSY] * count), values, pytest.fail)
    return dict(zip(last.names, last.verdicts.class_id.tolist(), strict=True))


def files(state):
    return {path.name: path.read_bytes() for path in state.parent.iterdir()}


@pytest.fixture
def state(tmp_path, stage_profile):
    path = tmp_path / "states/my robot.db"
    label(stage_profile, path, 16, keep_frames=5)
    FileClassAdmin(path).rename(30000, "sprocket")
    return path


@pytest.fixture
def migrate(state, calibrated_profile):
    def migrate(*options, profile=calibrated_profile, code=0):
        target = ["--state", state, "--profile", profile.folder]
        return owl("classes", "migrate", *target, *options, code=code)

    return migrate


def test_ids_names_and_pictures_move_and_the_old_file_stays(
    state, migrate, stage_profile, calibrated_profile
):
    expected, before = label(stage_profile, state), state.read_bytes()

    done = json.loads(migrate("--json").stdout)

    new = state.with_name(f"my robot.{calibrated_profile.fingerprint}.db")
    assert (done["state"], done["classes"]) == (str(new), 2)
    assert [(c["name"], c["why"]) for c in done["teach_again"]] == [
        ("sprocket", "it has only 1 picture")
    ]
    assert label(calibrated_profile, state) == expected
    with closing(StateFile(state, None)) as old, closing(StateFile(new, None)) as moved:
        assert moved.memory.uuid == old.memory.uuid
        assert moved.memory.classes[30000].thumbnails == old.memory.classes[30000].thumbnails
        assert [f.jpeg for f in moved.memory.frames] == [f.jpeg for f in old.memory.frames] != []
    owl("classes", "rename", 30001, "latch", "--state", state)
    assert "latch" in label(calibrated_profile, state)
    assert state.read_bytes() == before
    assert label(stage_profile, state) == expected


def test_a_second_migration_does_not_overwrite_the_first(state, migrate):
    migrate()
    before = files(state)
    assert "exists already" in migrate(code=2).stderr
    assert files(state) == before


def test_a_profile_of_the_other_mode_or_the_same_one_is_refused(migrate, profile, stage_profile):
    assert "is a profile for frames" in migrate(profile=profile, code=2).stderr
    assert "needs no migration" in migrate(profile=stage_profile, code=2).stderr


def test_a_state_without_pictures_is_refused(state, migrate, stage_profile):
    label(stage_profile, state, thumbnails=False)
    before = files(state)
    assert "holds no pictures" in migrate(code=2).stderr
    assert files(state) == before


def test_a_class_without_pictures_is_retired_and_named(state, calibrated_profile):
    with closing(StateFile(state, None)) as file:
        exemplars = file.memory.classes[30000].exemplars
        file.memory.set_exemplars(30000, list(map(without_thumbnail, exemplars)))
        file.save()

    done = migration.migrate(state, str(calibrated_profile.folder))

    assert [(r.name, why) for r, why in done.teach_again] == [
        ("sprocket", "it has no pictures, so it was retired")
    ]
    with closing(StateFile(done.state, None)) as file:
        assert file.memory.classes[30000].status is Status.RETIRED


def test_an_interrupted_migration_says_so_and_leaves_nothing(
    state, migrate, calibrated_profile, monkeypatch
):
    def interrupt(_):
        raise KeyboardInterrupt

    before = files(state)
    monkeypatch.setattr(StateFile, "save", interrupt)
    options = ["--state", str(state), "--profile", str(calibrated_profile.folder)]

    result = CliRunner().invoke(app, ["classes", "migrate", *options])

    assert result.exit_code and "was interrupted" in result.stderr
    assert files(state) == before
    assert "Carried 2 classes" in migrate().stdout
