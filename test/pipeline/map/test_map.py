"""The map in the whole pipeline, on bags of the toy room."""

import sqlite3
from contextlib import closing
from itertools import count

import numpy as np
import pytest

from owl_ros.errors import SettingError, StateError
from owl_ros.learning import Kind
from owl_ros.learning.memory.records import Sighting
from owl_ros.pipeline.admin.file_admin import FileClassAdmin
from owl_ros.pipeline.admin.requests import TeachRequest, ViewSource
from owl_ros.pipeline.admin.views import Views
from owl_ros.pipeline.map.listing import Query
from owl_ros.pipeline.map.search import find
from owl_ros.pipeline.offline import label_source
from owl_ros.pipeline.session import LearningSession
from owl_ros.storage.state import read_map
from owl_ros.vision.masks.instances import index_image
from support import room
from support.bags import link, write_bag
from support.room import Prop
from support.stage import calibration

PROPS = {"cup": Prop(-0.6), "gear": Prop(0), "key": Prop(0.6)}


@pytest.fixture
def state(tmp_path):
    return tmp_path / "s.db"


@pytest.fixture
def run(calibrated_profile, tmp_path, state):
    numbers = count()

    def run(views, warn=pytest.fail, tf=None, **values):
        bag = room.write(tmp_path / f"bag{(n := next(numbers))}", views, 100 * n + 1, tf)
        given = {"profile": str(calibrated_profile.folder), "state": str(state), **room.SETTINGS}
        return list(label_source(bag, given | values, warn))

    return run


def listed(state, **query):
    return {o.object_id: o for o in find(read_map(state), Query(**query), None).objects}


def test_each_object_has_its_place_and_class_and_people_are_left_out(run, state):
    *_, last = run(room.pan(PROPS | {"person": Prop(0, 1.6)}))
    objects = listed(state)
    assert sorted(last.object_ids)[-3:] == sorted(objects) == [1, 2, 3]
    for object_id, name in zip(last.object_ids, last.names, strict=True):
        assert not object_id or objects[object_id].name == name != "unknown"
    places = sorted(each.position for each in objects.values())
    assert np.allclose(places, [prop.centre for prop in PROPS.values()], atol=0.02)


def test_objects_that_look_alike_share_a_class_unless_their_sizes_differ(run, state):
    for x, side in [(0, 0.3), (5, 0.3), (10, 0.6)]:
        *_, last = run(room.pan({"gear": Prop(x, side=side)}, x - 0.1, x + 0.1))
    small, twin, large = (each.class_id for each in listed(state).values())
    assert small == twin != large and last.verdicts.class_id.tolist() == [large]


def test_a_search_finds_by_name_by_class_and_by_a_text_that_has_the_name(run, state):
    run(room.pan(PROPS))
    gear = next(o for o in listed(state).values() if abs(o.position[0]) < 0.1)
    FileClassAdmin(state, "").rename(gear.class_id, "Küche gear")
    assert list(listed(state, text="küche_GEAR", min_score=0.9)) == [gear.object_id]
    assert list(listed(state, class_ids=[gear.class_id])) == [gear.object_id]
    assert [o.name for o in listed(state, text="the green cup", min_score=0.5).values()] == ["cup"]
    assert not listed(state, class_ids=[12345]) and len(listed(state, max_results=2)) == 2


def test_forgetting_a_class_erases_its_objects_and_their_pixels(run, state):
    run(room.pan(PROPS))
    entry = next(o for o in read_map(state).objects.values() if o.class_id >= 30000)
    FileClassAdmin(state, "").forget(entry.class_id)
    assert len(listed(state)) == 2 and entry.picture[-60:] not in state.read_bytes()


def test_an_ignored_class_leaves_the_list_and_maps_nothing_until_that_is_undone(run, state):
    run(room.pan(PROPS))
    before = listed(state)
    gear = next(o for o in before.values() if abs(o.position[0]) < 0.1)
    FileClassAdmin(state).ignore(gear.class_id)

    results = run(room.pan(PROPS) + room.pan({"gear": Prop(5)}, 4.9, 5.1))

    assert not any(gear.class_id in result.verdicts.class_id for result in results)
    assert listed(state).keys() == before.keys() - {gear.object_id}
    FileClassAdmin(state).undo()
    assert listed(state).keys() == before.keys()


def test_a_mapped_object_follows_a_correction_and_its_undoing(run, state, calibrated_profile):
    run(room.pan(PROPS))
    entry = next(o for o in read_map(state).objects.values() if abs(o.centre[0]) < 0.1)

    with FileClassAdmin(state, str(calibrated_profile.folder)).with_profile() as admin:

        def class_id():
            return admin.find_objects(Query(object_ids=[entry.object_id])).objects[0].class_id

        source = ViewSource(capture=admin.hold(Views([Sighting(entry.embedding * 1.01)])))
        [cup] = admin.teach(TeachRequest("cup", source, add=True)).class_ids
        assert class_id() == cup
        admin.undo()
        assert class_id() == entry.class_id
        admin.teach(TeachRequest("cup", source, add=True))
        admin.reject(cup, source)
        assert class_id() == entry.class_id


def test_editing_the_file_keeps_the_objects_that_its_agent_was_allowed_to_map(
    run, state, calibrated_profile
):
    run(room.pan({"person": Prop(0)}), never_learn="", classes="person,cup")

    FileClassAdmin(state, str(calibrated_profile.folder)).set_class_list(["person", "key"])

    assert [each.name for each in listed(state).values()] == ["person"]


def test_without_thumbnails_the_map_has_no_pictures(run, state):
    run(room.pan(PROPS))
    run(room.pan(PROPS | {"taxi": Prop(0, 0.4)}), thumbnails=False)
    assert [entry.picture for entry in read_map(state).objects.values()] == [b""] * 4


def test_a_class_that_joins_never_learn_leaves_the_map(run, state):
    run(room.pan(PROPS))
    run(room.pan(PROPS), never_learn="cup", classes="table")
    assert {Kind.of(each.class_id) for each in listed(state).values()} == {Kind.DISCOVERED}


def test_another_map_id_starts_a_new_map_and_keeps_the_old(run, state):
    for map_id, ids in [("", [1, 2, 3]), ("after restart", [4, 5, 6]), ("", [1, 2, 3])]:
        run(room.pan(PROPS), map_id=map_id)
        assert sorted(listed(state)) == ids


def test_past_max_objects_the_longest_unseen_is_dropped_and_its_id_is_not_reused(run, state):
    for x in (0, 5, 10):
        run(room.pan({"gear": Prop(x)}, x, x), max_objects=2)
    assert sorted(listed(state)) == [2, 3]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"tf": []}, "no transform has come"),
        ({"tf": [("/tf", link("map", "cam", 50))]}, "map -> cam"),
        ({"tf": [("/tf_static", link("map", "cam", 0, (np.nan, 0, 0)))]}, "NaN"),
        ({"map_frame": "odom"}, "no frame 'odom'"),
        ({"depth_topic": ""}, "needs depth"),
    ],
)
def test_without_a_pose_or_depth_labels_go_on_and_one_warning_names_the_cause(
    run, state, values, cause
):
    run(room.pan(PROPS))
    before, warnings = read_map(state).objects.keys(), []
    results = run(room.pan({"taxi": Prop(0)}), warnings.append, **values)
    assert all(len(result.regions) == 1 for result in results)
    assert len(warnings) == 1 and cause in warnings[0]
    assert read_map(state).objects.keys() == before


def test_masks_are_propagated_with_their_boxes(run):
    views = room.pan(PROPS, -0.05, 0.05, 10)  # Slowly: optical flow cannot follow a plain square.
    results = run(views, masks=True, key_frames=True, key_interval=1.0)
    assert sum(result.regions.is_propagated for result in results) >= 6
    for regions in (result.regions for result in results):
        areas = np.bincount(index_image(regions.masks, regions.boxes, (640, 480)).ravel())
        assert areas[1:] == pytest.approx([75 * 75] * 3, rel=0.3)
        assert regions.positions[:, 2].tolist() == [2] * 3
    assert run(room.pan(PROPS, count=1))[0].regions.masks is None


def test_frames_mode_refuses_a_map(run, profile):
    with pytest.raises(SettingError, match="map_frame is a setting of mode:=objects"):
        run(room.pan(PROPS, count=1), profile=str(profile.folder))


def test_a_damaged_object_is_reported(run, state):
    run(room.pan(PROPS))
    with closing(sqlite3.connect(state)) as db, db:
        db.execute("UPDATE objects SET centre = x''")
    with pytest.raises(StateError, match="object 1 has no valid place"):
        run(room.pan(PROPS))


@pytest.mark.parametrize("learning", [True, False])
def test_a_forgotten_object_is_not_mapped_again_while_it_stays_in_view(
    run, state, monkeypatch, learning
):
    run(room.pan(PROPS))
    learn_from, frames = LearningSession.learn_from, count()

    def forget_at_the_third(session, *arguments, **options):
        if next(frames) == 3:
            session.edit(lambda editor: editor.forget(30000))
        return learn_from(session, *arguments, **options)

    monkeypatch.setattr(LearningSession, "learn_from", forget_at_the_third)
    *_, last = run(room.pan(PROPS, count=20), learning=learning)
    assert len(listed(state)) == 2 and last.names.count("unknown") == 1


def test_a_propagated_frame_without_depth_has_no_position(calibrated_profile, tmp_path):
    views = [room.render(view) for view in room.pan(PROPS, count=3)]
    frames = [("/image", (1 + k) * 10**8, pixels) for k, (pixels, _) in enumerate(views)]
    bag = write_bag(
        tmp_path / "bag", "mcap", [("/depth", 10**8, views[0][1]), *frames], k=calibration().k
    )
    values = room.SETTINGS | {"profile": str(calibrated_profile.folder), "key_frames": True}
    results = label_source(bag, values | {"map_frame": ""}, lambda _: None)
    assert [np.isfinite(r.regions.positions).any() for r in results] == [True, False, False]
