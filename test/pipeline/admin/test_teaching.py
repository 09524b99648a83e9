"""Teaching, correcting, ignoring and undoing, on an open session."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from owl_ros.arrays import unit
from owl_ros.errors import RequestError
from owl_ros.learning.memory import history
from owl_ros.learning.memory.records import (
    MAX_EXEMPLARS,
    MAX_TAUGHT,
    Change,
    Evidence,
    Role,
    Sighting,
    Status,
)
from owl_ros.learning.model import Model, Snapshot
from owl_ros.pipeline.admin.requests import TeachRequest, ViewSource
from owl_ros.pipeline.admin.session_admin import SessionAdmin
from owl_ros.pipeline.admin.views import Views
from owl_ros.pipeline.session import LearningSession
from owl_ros.settings import ManagerSettings
from support.things import KNOWN, embedding

CUP, BOLT = KNOWN.index("cup"), KNOWN.index("bolt")


def sibling(name, view, of="cup", apart=0.3):
    """A view of something that differs from `of` only a little."""
    return embedding(of, view) + apart * (embedding(name) - embedding(of))


def jpeg(row):
    """What stands for a view's picture. Learning never decodes one."""
    return b"\xff\xd8" + row.tobytes()


class Robot:
    def __init__(self, profile, path=None, **settings):
        self.profile, self.path, self.settings, self.tracks = profile, path, settings, 0
        self.session = LearningSession(profile, ManagerSettings.parse(settings), path)
        self.admin = SessionAdmin(self.session, profile)

    @property
    def memory(self):
        return self.session.memory

    def restarted(self):
        self.session.close()
        return Robot(self.profile, self.path, **self.settings)

    def source(self, rows, track=0, nearby=()):
        views = [Sighting(row, 0, track, thumbnail=jpeg(row)) for row in rows]
        return ViewSource(capture=self.admin.hold(Views(views, nearby)))

    def teach(self, name, rows, **fields):
        return self.admin.teach(TeachRequest(name, self.source(rows), **fields))

    def watch(self, rows):
        self.tracks += 1
        for frame, row in enumerate(rows):
            stamp = (self.tracks * 1000 + frame) * 10**8
            seen = Sighting(row, stamp, self.tracks, "", "/c", jpeg(row))
            self.session.learn_from(Evidence(5, [seen]))

    def names(self, rows, known_scores=None):
        """As a classifier gives them, from the model as it travels."""
        snapshot = Snapshot.from_bytes(self.session.snapshot.to_bytes())
        model = Model(self.profile.learner(), self.profile.examples.names, snapshot)
        return [model.name(i) for i in model.classify(np.stack(rows), known_scores).class_id]


def views(name, first=0, count=5):
    return [embedding(name, view) for view in range(first, first + count)]


@pytest.fixture
def robot(profile, tmp_path):
    robot = Robot(profile, tmp_path / "s.db")
    yield robot
    robot.session._file.close()


def test_taught_examples_outlast_any_number_of_learned_ones_and_a_restart(robot):
    robot.teach("gear", views("gear", count=1))
    robot.memory.add_exemplars(30000, list(map(Sighting, views("gear", 100, MAX_EXEMPLARS))))
    robot.teach("gear", photos := views("gear", 1, 10), add=True)

    for first in range(1000, 1600, 60):
        robot.memory.add_exemplars(30000, list(map(Sighting, views("gear", first, 60))))

    with closing((robot := robot.restarted()).session):
        exemplars = robot.memory.classes[30000].exemplars
        taught = [exemplar.embedding for exemplar in exemplars if exemplar.role is Role.TAUGHT]
        assert np.array_equal(taught[1:], photos) and len(exemplars) == MAX_EXEMPLARS + 11


def test_examples_past_the_limit_are_refused_and_none_is_dropped(robot):
    robot.teach("gear", views("gear", count=MAX_TAUGHT))
    robot.teach("gear", views("gear"), add=True)  # The same ones again take no room.

    with pytest.raises(RequestError, match=f"the limit is {MAX_TAUGHT}"):
        robot.teach("gear", views("gear", 900, 1), add=True)
    assert robot.admin.examples(30000).count == MAX_TAUGHT


def test_a_preview_shows_what_would_take_the_name_and_nothing_is_merged_unasked(robot):
    robot.watch(views("gear", count=30))
    robot.watch(views("hinge", count=30))
    nearby = [(BOLT, Sighting(embedding("bolt", 3)))]
    request = TeachRequest("cog", robot.source(views("gear", 50), nearby=nearby))
    before = robot.memory.copy()

    [affected] = robot.admin.preview(request).affected
    assert robot.memory == before
    assert (affected.class_id, affected.is_same, bool(affected.pictures)) == (30000, True, True)

    assert "30000 looks like the same thing" in robot.admin.teach(request).message
    robot.watch(views("gear", 60, 60))
    assert [record.class_id for record in robot.memory.discovered()] == [30000, 30001, 30002]
    assert robot.names(views("gear", 200) + views("hinge", 200, 1)) == [
        *["cog"] * 5,
        "discovered_30001",
    ]


def test_a_merge_that_is_asked_for_is_undone_with_the_teaching(robot):
    robot.watch(views("gear", count=30))
    before = robot.memory.classes[30000]
    robot.teach("cog", views("gear", 50), merge=[30000])
    assert robot.memory.resolve_id(30000) == 30001

    robot.admin.events.clear()
    robot.admin.undo()

    assert robot.memory.discovered() == [before]
    assert {event.change for event in robot.admin.events} == {Change.SPLIT, Change.RETIRED}
    assert robot.teach("cog", views("zip")).class_ids == [30002]


@pytest.mark.parametrize("of", ["cup", "gear"], ids=["known", "taught"])
def test_a_sibling_and_the_class_that_it_resembles_both_keep_their_names(robot, of):
    if of == "gear":
        robot.teach("gear", views("gear"))
    theirs, own = views(of, 500, 40), [sibling("twin", view, of) for view in range(600, 645)]
    assert robot.names(own).count(of) > 40

    result = robot.teach("twin", own[:5])

    assert not result.warning
    assert robot.names(theirs).count(of) >= 38 and robot.names(own[5:]).count("twin") >= 38


@pytest.mark.parametrize(("of", "track"), [("cup", 0), ("gear", 0), ("gear", 7)])
def test_a_second_name_for_one_thing_is_warned_of(robot, of, track):
    robot.teach("gear", views("gear", count=12))
    request = TeachRequest("other", robot.source(views(of, 700, 12), track))

    preview = robot.admin.preview(request)

    assert (preview.is_warning, preview.nearest_name) == (True, of)
    assert f'cannot be told reliably from "{of}"' in robot.admin.teach(request).message


def test_a_correction_to_a_known_class_holds_until_its_example_is_removed(robot):
    robot.watch(views("gear", count=30))

    assert robot.teach("Cup", views("gear", 40, 1), add=True).class_ids == [CUP]

    with closing((robot := robot.restarted()).session):
        assert robot.names(views("gear", 40, 3) + views("cup", 9, 1)) == ["cup"] * 4
        [example] = robot.admin.examples(CUP).examples
        robot.admin.remove_example(CUP, example.example_id)
        assert robot.names(views("gear", 40, 1)) == ["discovered_30000"]


def test_a_correction_takes_back_the_views_that_a_named_class_learned_wrongly(robot):
    robot.teach("gear", views("gear"))
    robot.teach("hinge", views("hinge"))
    robot.memory.add_exemplars(30000, list(map(Sighting, views("zip", count=20))))

    robot.teach("hinge", views("zip", 30, 1), add=True)

    assert len(robot.memory.classes[30000].exemplars) == 5
    assert robot.names(views("zip", 50) + views("gear", 50, 1)) == [*["hinge"] * 5, "gear"]


@pytest.mark.parametrize("of", ["cup", "gear"], ids=["known", "taught"])
def test_what_is_not_this_loses_the_name_and_gets_a_class_of_its_own(robot, of):
    robot.teach("gear", views("gear"))
    others = [sibling("twin", view, of) for view in range(600, 660)]
    assert robot.names(others[:5]) == [of] * 5

    robot.admin.reject(CUP if of == "cup" else 30000, robot.source(others[:5]))

    with closing((robot := robot.restarted()).session):
        assert robot.names(others).count(of) <= 2
        assert robot.names(views(of, 500, 40)).count(of) >= 38
        robot.watch(others)
        assert robot.names(others[-5:]) == ["discovered_30001"] * 5


def test_not_this_takes_a_second_object_out_of_a_class_that_was_learned_from_both(robot):
    robot.watch(views("gear", count=30))
    robot.memory.add_exemplars(30000, list(map(Sighting, views("zip", count=20))))

    robot.admin.reject(30000, robot.source(views("zip", 30, 1)))

    assert robot.names(views("zip", 50) + views("gear", 50, 1)) == [
        *["unknown"] * 5,
        "discovered_30000",
    ]


def test_a_networks_own_head_is_corrected_too(built_in):
    robot, head = Robot(built_in), np.eye(2, 1000, 968)[[0, 0]]
    wrong, other = unit(np.random.default_rng(0).normal(size=(2, built_in.width)))
    names = built_in.examples.names

    robot.admin.reject(968, robot.source([wrong]))
    assert robot.names([wrong, other], head) == ["unknown", names[968]]

    robot.teach(names[5], [wrong], add=True)
    assert robot.names([wrong, other], head) == [names[5], names[968]]


def test_a_learner_that_would_not_heed_a_correction_refuses_it(profile):
    robot = Robot(profile, learner="ncm")
    for request in (
        lambda: robot.teach("cup", views("gear"), add=True),
        lambda: robot.admin.reject(CUP, robot.source(views("gear"))),
    ):
        with pytest.raises(RequestError, match="ncm cannot"):
            request()
    assert not robot.memory.history


def test_each_action_is_undone_in_turn_across_a_restart(robot):
    def contents(memory):
        def plain(record):
            examples = [(e.example_id, e.role, e.thumbnail) for e in record.examples]
            return replace(record, exemplars=(), counter_examples=()), examples

        return [plain(r) for r in memory.classes.values() if r.status is Status.ACTIVE]

    for name in ("gear", "hinge", "idler"):
        robot.watch(views(name, count=30))
    admin, states = robot.admin, []
    for action in (
        lambda: admin.rename(30000, "Küche"),
        lambda: admin.merge([30001], 30000),
        lambda: admin.ignore(30002),
        lambda: robot.teach("zip", views("zip")),
        lambda: robot.teach("cup", views("key"), add=True),
        lambda: admin.reject(BOLT, robot.source(views("nut"))),
        lambda: admin.remove_example(30000, admin.examples(30000).examples[3].example_id),
        lambda: admin.ignore_views(robot.source(views("junk"))),
        lambda: admin.import_classes(admin.export([30002])),
    ):
        states.append(contents(robot.memory))
        action()

    with closing((robot := robot.restarted()).session):
        for text in robot.admin.overview().undo:
            assert robot.admin.undo(text).message == f"undid: {text}"
            assert contents(robot.memory) == states.pop()
        assert not states and not robot.session.snapshot.ignored
        with pytest.raises(RequestError, match="nothing to undo"):
            robot.admin.undo()


def test_an_undo_keeps_what_was_learned_since_and_must_be_of_the_newest_action(robot):
    robot.watch(views("gear", count=30))
    for number in range(history.MAX_STEPS + 2):
        robot.admin.rename(30000, f"gear {number}")
    robot.watch(views("gear", 100, 30))
    learned, texts = robot.memory.classes[30000], robot.admin.overview().undo

    with pytest.raises(RequestError, match="no longer the newest"):
        robot.admin.undo(texts[1])
    robot.admin.undo(texts[0])

    assert len(texts) == history.MAX_STEPS
    assert robot.memory.classes[30000] == replace(learned, name=f"gear {history.MAX_STEPS}")


def test_a_forget_cannot_be_undone_and_leaves_no_copy_of_its_pictures(robot):
    robot.watch(rows := views("gear", count=30))
    robot.teach("cog", rows[:5])
    robot.admin.remove_example(30001, robot.admin.examples(30001).examples[4].example_id)
    robot.admin.reject(CUP, robot.source(rows[:1]))

    assert "for good" in robot.admin.forget(30001).message

    pictures = {e.thumbnail for record in robot.memory.classes.values() for e in record.examples}
    assert not pictures & set(map(jpeg, rows[:4])) and not robot.memory.history


def test_roles_and_ignoring_travel_in_an_export(robot, profile):
    robot.teach("gear", views("gear"))
    robot.watch(views("gear", 50, 30))
    robot.admin.reject(30000, robot.source(views("zip", count=2)))
    robot.admin.ignore(30000)
    other = Robot(profile)

    other.admin.import_classes(robot.admin.export([]))

    ours, theirs = ([e.role for e in r.admin.examples(30000).examples] for r in (robot, other))
    assert ours == theirs and set(ours) == {"taught", "learned", "rejected"}
    assert other.session.snapshot.ignored == (30000,)


@pytest.mark.parametrize(
    "twin", ["oak\u00a0seat", "oak\u200b seat", "OAK  seat\u200e", "oak\u202fseat"]
)
def test_names_that_look_the_same_are_one_name(robot, twin):
    robot.teach("oak seat", views("gear"))

    with pytest.raises(RequestError, match='called "oak seat" already'):
        robot.teach(twin, views("zip"))
    assert robot.teach(twin, views("gear", 9), add=True).class_ids == [30000]


def test_there_is_a_warning_while_named_classes_fill_max_classes(profile):
    robot = Robot(profile, max_classes=2)
    robot.teach("gear", views("gear"))
    assert not robot.session.warning

    robot.teach("zip", views("zip"))
    assert "max_classes" in robot.session.warning


def test_a_robot_at_max_classes_retires_an_unnamed_class_for_a_taught_one(profile):
    robot = Robot(profile, max_classes=2)
    for name in ("gear", "hinge"):
        robot.watch(views(name, count=30))

    assert "retired class" in robot.teach("zip", views("zip")).message
    robot.admin.undo()

    assert [record.class_id for record in robot.memory.discovered()] == [30000, 30001]


@pytest.mark.parametrize("into", [30000, 30001])
def test_a_merge_overrules_only_the_counter_examples_between_its_classes(robot, into):
    robot.teach("gear", views("gear"))
    robot.admin.reject(30000, robot.source(views("hinge") + views("zip", count=1)))
    robot.watch(views("hinge", 10, 30))

    robot.admin.merge([30000, 30001], into)

    assert robot.names(views("hinge", 200) + views("gear", 200)) == ["gear"] * 10
    assert len(robot.memory.classes[into].counter_examples) == 1


def test_a_taught_view_stays_taught_in_a_merge_with_a_class_that_learned_it(robot):
    for name in ("gear", "hinge"):
        robot.watch(views(name, count=30))
    robot.teach("cog", [e.embedding for e in robot.memory.classes[30000].exemplars[:3]])
    robot.admin.rename(30000, "discovered_30000")

    robot.admin.merge([30000, 30002], 30001)

    merged = robot.memory.classes[30001]
    assert merged.name == "cog" and sum(e.role is Role.TAUGHT for e in merged.exemplars) == 3


def test_an_undo_leaves_a_class_alone_that_the_learner_has_ended_since(robot):
    robot.watch(views("gear", count=30))
    robot.admin.ignore(30000)
    with pytest.raises(RequestError, match="is ignored"):
        robot.teach("discovered_30000", views("gear", 40), add=True)
    robot.admin.ignore(30000, on=False)
    ended = robot.memory.retire(30000).record

    assert "class 30000 has ended since" in robot.admin.undo().message
    assert robot.memory.classes[30000] == ended


def test_a_class_list_keeps_corrections_in_any_case_and_ignored_classes(calibrated_profile):
    robot = Robot(calibrated_profile)
    cup, gear, junk = np.random.default_rng(0).normal(size=(3, calibrated_profile.width))
    [cup_id] = robot.teach("cup", [cup], add=True).class_ids
    robot.teach("gear", [gear])
    robot.admin.ignore(*robot.teach("key", [junk]).class_ids)
    robot.admin.events.clear()

    robot.admin.set_class_list(["Cup", "gear", "key"])

    assert robot.session.snapshot.names[cup_id] == "Cup" and robot.admin.examples(cup_id).count
    assert robot.session.snapshot.ignored == (30001,)
    with pytest.raises(RequestError, match="Rename the ignored class"):
        robot.admin.ignore(30001, on=False)
    robot.admin.undo()
    changes = [(event.change, event.record.class_id) for event in robot.admin.events]
    assert changes == [(Change.MERGED, 30000), (Change.TAUGHT, 30000)]
