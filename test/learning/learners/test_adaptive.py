"""What `adaptive` does beyond the contract: it revises its classes."""

from dataclasses import replace

import numpy as np
import pytest

from owl_ros.arrays import unit
from owl_ros.learning import Agent
from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.learners.adaptive.constants import C
from owl_ros.learning.learners.adaptive.hard_examples import HardKnownExamples
from owl_ros.learning.learners.adaptive.merging import MergeTest
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.records import MAX_EXEMPLARS, Change, Sighting, Status
from owl_ros.settings import DiscoverySettings
from support.things import KNOWN, NEW, embedding, labelled


def sightings(names, views):
    return [Sighting(row) for row in labelled(names, views).x]


@pytest.fixture
def manager(profile):
    def make(*classes, named=False, **settings):
        """Its memory starts with these classes, however wrong they are."""
        memory = Memory()
        memory.set_known_classes(KNOWN)
        for exemplars in classes:
            record = memory.create_class(exemplars).record
            memory.classes[record.class_id] = replace(record, named=named)
        return NoveltyManager(profile.learner(), KNOWN, memory, DiscoverySettings.parse(settings))

    return make


def see(manager, names, views):
    manager.observe(sightings(names, views))
    return [(e.change, e.record.class_id, *e.others) for e in manager.learn()]


def ids(manager, names):
    return manager.model.classify(labelled(names, [999]).x).class_id.tolist()


def test_each_thing_gets_one_class_whose_id_lasts_in_bounded_memory(manager):
    managing = manager()
    assert see(managing, NEW, range(10)) == [(Change.DISCOVERED, 30000 + n) for n in range(3)]
    before = ids(managing, NEW)

    later = [see(managing, NEW, range(first, first + 30)) for first in range(10, 400, 30)]

    assert not any(later)
    assert ids(managing, NEW) == before
    assert {len(record.exemplars) for record in managing.memory.discovered()} == {MAX_EXEMPLARS}


def test_two_classes_of_one_thing_merge_into_the_older(manager):
    managing = manager(sightings(["gear"], range(20)), sightings(["gear"], range(20, 40)))

    assert see(managing, ["gear"], range(40, 60)) == [(Change.MERGED, 30001, 30000)]

    gone, kept = managing.memory.classes[30001], managing.memory.classes[30000]
    assert (gone.status, gone.merged_into, kept.sightings) == (Status.MERGED, 30000, 60)
    assert ids(managing, ["gear"]) == [30000]


def test_a_class_of_two_things_splits_and_the_larger_part_keeps_the_id(manager):
    managing = manager(sightings(["gear"], range(25)) + sightings(["hinge"], range(15)))

    events = see(managing, ["gear", "hinge"], range(50, 55))

    assert events == [(Change.DISCOVERED, 30001), (Change.SPLIT, 30000, 30001)]
    assert ids(managing, ["gear", "hinge"]) == [30000, 30001]


def test_a_class_that_is_only_a_known_one_retires(manager):
    managing = manager(sightings(["cup"], range(100, 130)))

    assert see(managing, ["cup"], range(200, 260)) == [(Change.RETIRED, 30000)]
    assert ids(managing, ["cup"]) == [KNOWN.index("cup")]


def test_named_classes_are_left_as_they_are(manager):
    twins = sightings(["gear"], range(20)), sightings(["gear"], range(20, 40))
    managing = manager(*twins, named=True)

    assert not see(managing, ["gear"], range(40, 80))
    assert [list(record.exemplars) for record in managing.memory.discovered()] == list(twins)


def test_known_classes_and_things_seen_once_found_nothing(manager):
    managing = manager()

    assert not see(managing, KNOWN, range(100, 200))
    assert not see(managing, [f"thing{number}" for number in range(100)], [0])


def flavour(views):
    """Embeddings of a cup with another print on it."""
    return labelled(["cup"], views).x + 0.37 * embedding("print")


def test_a_second_mode_inside_a_known_class_becomes_a_class(manager):
    agent = Agent(managing := manager())
    assert set(agent.predict(flavour(range(100, 130))).class_id) == {KNOWN.index("cup")}

    for first in range(100, 130, 10):
        views = range(first, first + 10)
        agent.step(np.vstack([flavour(views), labelled(KNOWN, np.add(views, 50)).x]))

    assert len(managing.memory.discovered()) == 1
    assert set(agent.predict(flavour(range(300, 320))).class_id) == {30000}
    assert set(agent.predict(labelled(["cup"], range(300, 320)).x).class_id) == {KNOWN.index("cup")}


def test_a_known_class_that_only_looks_a_little_different_here_stays_known(manager):
    agent = Agent(manager())

    for first in range(100, 160, 10):
        verdicts = agent.step(flavour(range(first, first + 10)))

    assert set(verdicts.class_id) == {KNOWN.index("cup")}


def test_the_sample_of_known_sightings_is_bounded_and_is_not_shown_as_unknown(manager):
    managing = manager(residual_capacity=100)
    see(managing, ["gear"], range(3))

    for first in range(100, 200, 5):
        see(managing, KNOWN, range(first, first + 5))

    assert len(managing.memory.residuals) == 3 + 100 * C.known_sample
    assert managing.waiting() == managing.memory.residuals[:3]


def test_merging_needs_less_with_few_classes_or_lopsided_sizes_but_never_less_than_accept(profile):
    limits = replace(profile.learner().thresholds, accept=0.1)
    test = MergeTest(unit(np.random.default_rng(0).normal(size=(100, 30))), limits)

    many, few = test.threshold(30, 50, 50), test.threshold(3, 50, 50)
    lopsided, extreme = test.threshold(3, 200, 30), test.threshold(3, 10**6, 8)

    assert limits.merge > many > few > lopsided > extreme == limits.accept
    assert test.threshold(3, 10**6, 10**5) == few


def test_without_known_means_the_merge_threshold_is_the_calibrated_one(profile):
    limits = profile.learner().thresholds

    assert MergeTest(np.zeros((0, 30)), limits).threshold(2, 1000, 8) == limits.merge


def test_the_cap_on_classes_holds(manager):
    managing = manager(max_classes=3)
    see(managing, NEW, range(10))

    changes = [change for change, _ in see(managing, ["zip", "key"], range(10))]

    assert changes == [Change.DISCOVERED] * 2 + [Change.RETIRED] * 2
    assert np.min(ids(managing, ["zip", "key"])) == 30003


def test_the_bias_stops_where_the_accuracy_budget_is_spent():
    cosines, bars = np.array([0.1, 0.5, 0.5, 0.5, 0.5]), np.array([0.2, 0.52, 0.54, 0.56, 0.58])
    worth = C.accuracy_budget * np.array(
        [9, 0, 0.6, 0.6, 0.6]
    )  # The first is out of any class's reach.
    hard_examples = HardKnownExamples(
        np.column_stack([cosines, np.sqrt(1 - cosines**2)]), bars, worth
    )

    assert hard_examples.max_bias(np.array([[1, 0]]), accept=0.2) == pytest.approx(0.06)
    assert hard_examples.max_bias(np.array([[-1, 0]]), accept=0.2) == np.inf
