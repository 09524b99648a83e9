import numpy as np
import pytest

from owl_ros.learning.discovery.manager import NoveltyManager
from owl_ros.learning.discovery.quality_gate import QualityGate
from owl_ros.learning.learners.towl.finch import cluster
from owl_ros.learning.learners.towl.management import Unmanaged
from owl_ros.learning.memory.memory import Memory
from owl_ros.learning.memory.records import Change, Sighting, Status
from owl_ros.settings import DiscoverySettings
from support.things import KNOWN, NEW, PAPER, labelled


@pytest.fixture
def manager(profile):
    def make(memory=None, known=KNOWN, management=None, **settings):
        settings = DiscoverySettings.parse(PAPER | settings)
        learner = profile.learner("fevm")
        return NoveltyManager(learner, known, memory or Memory(), settings, management)

    return make


def see(manager, names, views):
    manager.observe([Sighting(row) for row in labelled(names, views).x])
    return manager.learn()


def test_each_new_thing_becomes_one_class_and_leaves_the_residuals(manager):
    managing = manager()

    events = see(managing, NEW, range(15))

    assert [(e.sequence, e.record.class_id) for e in events] == [(1, 30000), (2, 30001), (3, 30002)]
    assert not managing.memory.residuals
    assert len(set(managing.model.classify(labelled(NEW, [99]).x).class_id) - {-1}) == 3


@pytest.mark.parametrize(
    "settings",
    [{"cluster_at": 46}, {"min_clusters": 9}, {"min_cluster_size": 16}, {"learning": False}],
)
def test_no_class_forms_before_each_condition_holds(manager, settings):
    assert not see(manager(**settings), NEW, range(15))


def test_the_unmanaged_baselines_learn_every_cluster_at_once(manager):
    first, second = (manager(management=Unmanaged(partition)) for partition in (0, 1))

    counts = [len(see(managing, "abcdefgh", range(1, 4))) for managing in (first, second)]

    assert counts[0] == 8 > counts[1] > 0
    assert not first.memory.residuals + second.memory.residuals


def test_frames_that_were_labelled_before_a_class_existed_do_not_found_its_twin(manager):
    managing = manager()
    see(managing, NEW, range(15))

    assert not see(managing, NEW, range(15, 60))
    assert min(record.sightings for record in managing.memory.discovered()) > 50


def test_the_residual_memory_keeps_the_newest(manager):
    managing = manager(residual_capacity=30)
    sightings = [Sighting(row) for row in labelled(NEW, range(20)).x]

    managing.observe(sightings)

    assert managing.memory.residuals == sightings[-30:]


def test_at_the_cap_the_least_seen_class_retires_and_its_id_is_not_reused(manager):
    managing = manager(max_classes=3, cluster_at=24)
    see(managing, NEW, range(15))
    see(managing, NEW[:2], range(15, 20))
    [weakest] = managing.model.classify(labelled(NEW[2:], [0]).x).class_id

    events = see(managing, ["zip", "key"], range(12))

    assert [e.record.class_id for e in events if e.change is Change.DISCOVERED] == [30003, 30004]
    assert events[2].record.class_id == weakest
    assert managing.memory.classes[weakest].status is Status.RETIRED
    assert len(managing.memory.discovered()) == 3


def test_known_ids_are_append_only(manager):
    memory = manager(known=("bolt", "cup")).memory

    model = manager(memory, known=KNOWN).model

    assert list(model.snapshot.names.values())[:3] == ["bolt", "cup", "apple"]
    assert model.classify(labelled(["apple", "cup"], [0]).x).class_id.tolist() == [2, 1]


def test_copies_of_one_row_cluster_as_one():
    assert [len(rows) for rows in cluster(np.ones((30, 4), np.float32))] == [30]


def test_the_gate_learns_to_refuse_mixed_clusters():
    pure = [labelled([name], range(20)) for name in "abcdef"]
    mixed = [labelled(pair, range(10)) for pair in ("gh", "ij", "kl")]

    gate = QualityGate.fit([c.x for c in pure + mixed], [c.y for c in pure + mixed])

    assert gate.accepts(labelled("x", range(20)).x)
    assert not gate.accepts(labelled("yz", range(10)).x)
