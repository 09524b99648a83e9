import io
from contextlib import closing

import pytest
from PIL import Image

from owl_ros.errors import OwlError, RequestError
from owl_ros.learning.memory.records import Change, Status
from owl_ros.pipeline.admin.file_admin import FileClassAdmin
from owl_ros.pipeline.admin.requests import Photo, TeachRequest, ViewSource
from owl_ros.pipeline.labeller import Labeller
from owl_ros.pipeline.offline import label_frames
from owl_ros.pipeline.session import LearningSession
from owl_ros.settings import ClassifierSettings, ManagerSettings
from owl_ros.storage.state import StateFile, list_classes
from support.stage import frames, scene

GEAR = (20, 20, 120, 120)
BUSY = scene(gear=GEAR, cup=(500, 20, 80, 80), person=(200, 40, 240, 400), key=(300, 200, 80, 80))


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state.db"


@pytest.fixture
def run(stage_profile, state):
    def run(scenes, **values):
        values = {"profile": str(stage_profile.folder), "state": str(state), **values}
        return list(label_frames(frames(scenes), values, pytest.fail))

    return run


def said(result):
    return dict(zip(result.names, result.verdicts.class_id.tolist(), strict=True))


def photo(**props):
    Image.fromarray(scene(**props)).save(file := io.BytesIO(), "PNG")
    return Photo("photo.png", file.getvalue())


def test_a_new_object_becomes_a_class_and_nothing_of_a_person_is_stored(run, state):
    results = run([BUSY] * 16)
    [event] = [event for result in results for event in result.events]

    assert (event.record.class_id, event.record.suggested_name) == (30000, "gear")
    assert sorted(zip(results[-1].names, results[-1].suggested_names, strict=True)) == [
        ("cup", ""),
        ("discovered_30000", "gear"),
        ("unknown", "key"),
        ("unknown", "person"),
    ]
    assert len({tuple(result.regions.track_ids) for result in results}) == 1
    with closing(StateFile(state, None)) as file:
        held = [*file.memory.residuals, *file.memory.classes[30000].exemplars]
    assert len(held) == 1


def test_other_classes_keep_every_id_and_all_that_was_learned(run, state):
    run([BUSY] * 16)
    FileClassAdmin(state).rename(30000, "Gear")

    assert said(run([BUSY], classes="key,cup")[0]).items() >= {("key", 3), ("Gear", 30000)}
    assert said(run([BUSY], classes="gear,cup")[0]).items() >= {("gear", 4), ("cup", 0)}
    assert (list_classes(state)[-1].status, list_classes(state)[-1].merged_into) == (1, 4)
    assert said(run([BUSY])[0])["Gear"] == 30000


def test_setting_the_classes_announces_what_it_merges_and_brings_back(run, state, stage_profile):
    run([BUSY] * 16)
    FileClassAdmin(state).rename(30000, "gear")
    with closing(LearningSession(stage_profile, ManagerSettings(), state)) as session:
        [merged] = session.set_classes(["gear", "GEAR"])
        assert session.snapshot.names == {3: "gear"}
        assert session.memory.classes[30000].thumbnails
        [back] = session.set_classes(["cup"])
    assert (merged.change, merged.others) == (Change.MERGED, (3,))
    assert (back.change, back.record.status) == (Change.TAUGHT, Status.ACTIVE)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([], "has 0 names"),
        (["cup", " "], "empty"),
        (["a very long name for a cup"], "too long for the tokenizer"),
        (["Unknown"], "gives by itself"),
        ([str(number) for number in range(1001)], "1 to 1000"),
    ],
)
def test_a_bad_class_list_changes_nothing(stage_profile, names, cause):
    session = LearningSession(stage_profile, ManagerSettings(), None)
    before = session.snapshot
    with pytest.raises(OwlError, match=cause):
        session.set_classes(names)
    assert session.snapshot is before


def test_a_frame_under_way_has_the_old_classes_and_none_of_it_is_learned(run, stage_profile):
    regions = run([BUSY])[0].regions
    session = LearningSession(stage_profile, ManagerSettings(), None)
    labeller = Labeller(stage_profile, ClassifierSettings(), print)
    session.set_classes(["key"])
    labeller.apply(session.snapshot)
    verdicts = labeller.label(regions)
    assert "cup" in labeller.names(regions, verdicts)
    assert len(labeller.evidence(regions, verdicts).sightings) == 1

    labeller.configure(ClassifierSettings.parse({"never_learn": "person,gear"}))
    assert not labeller.evidence(regions, verdicts).sightings


def test_a_photo_teaches_its_subject(run, state, stage_profile):
    admin = FileClassAdmin(state, str(stage_profile.folder))
    admin.teach(TeachRequest("sprocket", ViewSource([photo(gear=(200, 120, 240, 240), key=GEAR)])))
    assert said(run([scene(gear=GEAR)])[0]) == {"sprocket": 30000}
    assert said(run([scene(key=GEAR)])[0]) == {"unknown": -1}
    for props, cause in [({}, "no object"), ({"person": GEAR}, "never_learn")]:
        with pytest.raises(RequestError, match=cause):
            admin.teach(TeachRequest("other", ViewSource([photo(**props)])))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"mode": "objects"}, "is for frames"),
        ({"classes": "cup"}, "classes"),
        ({"vocabulary": "words.txt"}, "a setting of mode:=objects"),
    ],
)
def test_a_frames_profile_refuses_what_is_for_objects(run, profile, values, cause):
    with pytest.raises(OwlError, match=cause):
        run([BUSY], profile=str(profile.folder), **values)
