"""Tracks as evidence, and steady labels."""

from itertools import count

import numpy as np
import pytest

from owl_ros.learning import Agent
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.memory.records import MAX_EXEMPLARS, Sighting, Status
from support.things import KNOWN, NEW, PAPER, embedding, film, labelled


class Robot:
    def __init__(self, learner, **settings):
        self.manager = NoveltyManager.blank(learner, **settings)
        self.memory, self.agent, self._tracks = self.manager.memory, Agent(self.manager), count()

    def watch(self, *films):
        """One track. Gives each frame's class id."""
        rows, track = np.vstack(films), next(self._tracks)
        batches = np.array_split(rows, -(-len(rows) // 10))
        return [i for b in batches for i in self.agent.step(b, [track] * len(b)).class_id.tolist()]

    def ids(self):
        return [record.class_id for record in self.memory.discovered()]


@pytest.fixture
def robot(profile):
    return Robot(profile.learner())


def test_a_turning_thing_becomes_one_class_and_is_recognised_on_the_next_visit(robot):
    first = {name: robot.watch(film(name, 0, 1.2, 80)) for name in NEW}

    for class_id, name in enumerate(NEW, 30000):
        assert list(dict.fromkeys(first[name])) == [-1, class_id]
        assert set(robot.watch(film(name, 1.1, 0.2))) == {class_id}
    assert [record.sightings for record in robot.memory.discovered()] == [120] * 3
    assert all(2 < len(record.exemplars) < 10 for record in robot.memory.discovered())


def test_two_classes_in_one_track_merge_into_the_older(robot):
    robot.watch(film("gear", 0, 0.1, 90))
    robot.watch(film("gear", 0.8, 0.9, 90))
    assert robot.ids() == [30000, 30001]

    robot.watch(film("gear", 0.85, 0, 90))

    assert robot.memory.classes[30001].merged_into == 30000
    assert set(robot.watch(film("gear", 0.8, 0.9))) == {30000}


@pytest.mark.parametrize("named", [[30001], [30000, 30001]])
def test_the_learner_merges_nothing_with_a_named_class(robot, named):
    robot.watch(film("gear", 0, 0.1, 90))
    robot.watch(film("gear", 0.8, 0.9, 90))
    for class_id in named:
        robot.manager.edit(lambda editor, i=class_id: editor.rename(i, f"gear {i}"))

    robot.watch(film("gear", 0, 0.85, 90))

    assert robot.ids() == [30000, 30001]
    assert set(robot.watch(film("gear", 0, 0.1))) == {named[0]}


def test_a_track_that_slides_on_to_another_thing_does_not_join_their_classes(robot):
    robot.watch(film("hinge", 0, 0.2, 90))
    slide = np.linspace(embedding("gear"), embedding("hinge"), 20)

    robot.watch(film("gear", 0.2, 0, 90), slide, film("hinge", 0, 0.5, 60))

    assert [robot.watch(film(name, 0, 0.1))[-1] for name in ("hinge", "gear")] == [30000, 30001]


@pytest.mark.parametrize("start", NEW)
@pytest.mark.parametrize("step", [1, 2])
def test_a_name_does_not_creep_along_a_track_that_blends_into_another_thing(robot, start, step):
    other = NEW[(NEW.index(start) + step) % len(NEW)]
    robot.watch(film(start, 0, 0.2, 90))
    robot.manager.edit(lambda editor: editor.rename(30000, "mine"))
    blend = np.linspace(embedding(start), embedding(other), 150)

    labels = robot.watch(film(start, 0.2, 0), blend, film(other, 0, 0.2))

    assert 30000 not in labels[-40:] + robot.watch(film(other, 0, 0.2))
    assert set(robot.watch(film(start, 0, 0.2))) == {30000}


@pytest.mark.parametrize(("learner", "classes"), [("adaptive", 1), ("fevm", 0)])
def test_a_stare_stores_one_view_and_makes_at_most_one_class(profile, learner, classes):
    robot = Robot(profile.learner(learner), **(PAPER if learner == "fevm" else {}))

    robot.watch(film("gear", 0, 0, 2000))

    stored = [view for record in robot.memory.discovered() for view in record.exemplars]
    assert (len(robot.ids()), len(stored + robot.memory.residuals)) == (classes, 1)


def test_an_endless_track_keeps_a_bounded_class(robot):
    robot.watch(labelled(["gear"], range(1500)).x)

    assert [len(record.exemplars) for record in robot.memory.discovered()] == [MAX_EXEMPLARS]


def test_known_things_found_nothing_however_long_they_are_watched(robot):
    for class_id, name in enumerate(KNOWN):
        assert set(robot.watch(labelled([name], range(100, 250)).x)) == {class_id}

    assert not robot.ids()


def test_a_class_that_turns_out_to_be_a_known_thing_retires(robot):
    views = [Sighting(row, track_id=1) for row in film("cup", 0.3, 0.2, 3)]
    robot.manager.edit(lambda _: [robot.memory.create_class(views)])
    robot.manager.observe([Sighting(row, track_id=9) for row in film("cup", 0.3, 0, 30)])

    robot.manager.learn()

    assert robot.memory.classes[30000].status is Status.RETIRED


def test_a_label_outlasts_odd_frames_in_a_track_but_not_without_one(robot):
    rows = labelled(["cup"], range(100, 140)).x
    rows[[15, 16, 30]] = embedding("bolt")

    assert set(robot.watch(rows)) == {KNOWN.index("cup")}
    assert robot.agent.step(rows).class_id[15] == KNOWN.index("bolt")


def test_tracks_of_one_frame_are_independent_sightings(profile):
    rows = labelled(["cup", *NEW], range(40)).x
    results = []
    for tracks in (None, np.arange(len(rows)), np.full(len(rows), -1)):
        agent = Robot(profile.learner()).agent
        batches = np.split(np.arange(len(rows)), 8)
        steps = [agent.step(rows[b], None if tracks is None else tracks[b]) for b in batches]
        results.append([step.class_id.tolist() for step in steps])

    assert results[0] == results[1] == results[2]
    assert set(results[0][-1]) == {KNOWN.index("cup"), 30000, 30001, 30002}


def test_glimpses_too_short_for_a_class_add_up_to_one(robot):
    for frame, row in enumerate(labelled(["gear"], range(24)).x):
        robot.manager.observe([Sighting(row, frame * 10**8, track_id=1 + frame // 3)])

    robot.manager.learn()

    assert robot.ids() == [30000]


def test_in_a_video_a_first_frame_becomes_a_residual_only_if_its_track_ends_there(robot):
    def show(frame, **tracks):
        seen = [Sighting(embedding(name), frame * 10**8, track) for name, track in tracks.items()]
        robot.manager.observe(seen)

    show(0, gear=1)
    show(1, gear=1, hinge=2, idler=3)
    robot.manager.learn()
    assert not robot.memory.residuals

    for frame in range(2, 5):
        show(frame, gear=1, hinge=2)
    robot.manager.learn()
    [residual] = robot.memory.residuals
    assert np.array_equal(residual.embedding, embedding("idler"))


def test_a_photo_that_no_round_has_seen_is_kept_at_shutdown(robot):
    robot.manager.observe([Sighting(embedding("gear"), track_id=1)])
    robot.manager.flush()
    assert len(robot.memory.residuals) == 1
