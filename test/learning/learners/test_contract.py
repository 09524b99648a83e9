"""The contract that every learner keeps."""

from itertools import pairwise
from typing import get_args

import numpy as np
import pytest

from owl_ros.arrays import unit
from owl_ros.learning.known.examples import Examples
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Classifier, Detector, Variant
from owl_ros.learning.learners import LEARNERS
from owl_ros.learning.memory.records import ClassRecord
from owl_ros.learning.model import Model, Snapshot
from support.things import KNOWN, NEW, WIDTH, labelled

THINGS = (*NEW, "jack")
CLASSES = {30000 + n: unit(labelled([name], range(25)).x) for n, name in enumerate(THINGS)}
FRESH = range(100, 140)


@pytest.fixture(params=LEARNERS)
def learner(request, profile):
    return profile.learner(request.param)


def learn(learner, learned, classes, changed):
    return learner.learn(learned, classes, [ClassRecord(class_id, "") for class_id in changed])


def model(learner, learned):
    names = dict(enumerate(KNOWN)) | dict.fromkeys(CLASSES, "new")
    snapshot = Snapshot.from_bytes(Snapshot(learner.name, names, learned).to_bytes())
    return Model(learner, KNOWN, snapshot)


def test_it_knows_the_known_and_rejects_the_rest(learner):
    known, new = labelled(KNOWN, FRESH), labelled(NEW, FRESH)
    on_known, on_new = (model(learner, {}).classify(rows.x) for rows in (known, new))

    assert np.mean(on_known.class_id == learner.examples.index(known.y)) > 0.85
    assert np.mean(on_new.class_id == -1) > 0.95
    assert on_new.novelty.mean() > on_known.novelty.mean()


@pytest.mark.parametrize("rounds", [[4], [1, 2, 3, 4]])
def test_it_recognises_new_views_of_what_it_learned(learner, rounds):
    learned = {}
    for before, count in pairwise([0, *rounds]):
        classes = dict(list(CLASSES.items())[:count])
        learned = learn(learner, learned, classes, list(classes)[before:])
    rows = labelled(THINGS, FRESH)
    expected = [30000 + THINGS.index(y) for y in rows.y]

    verdicts = model(learner, learned).classify(rows.x)

    assert np.mean(verdicts.class_id == expected) > 0.9
    assert np.array_equal(learner.recognise(learned, unit(rows.x)), verdicts.class_id)
    assert ((verdicts.score >= 0) & (verdicts.score <= 1)).all()


def test_a_class_that_is_left_out_is_gone(learner):
    learned = learn(learner, {}, CLASSES, list(CLASSES))
    fewer = learn(learner, learned, {i: CLASSES[i] for i in CLASSES if i != 30001}, [])

    assert set(learner.recognise(fewer, unit(labelled(THINGS, FRESH).x))) - {-1} == {
        30000,
        30002,
        30003,
    }
    assert not learn(learner, fewer, {}, [])


def test_it_uses_a_single_class_and_claims_nothing_else_for_it(learner):
    learned = learn(learner, {}, {30000: CLASSES[30000]}, [30000])
    own, other = (learner.recognise(learned, unit(labelled([n], FRESH).x)) for n in NEW[:2])

    assert np.mean(other == -1) > 0.95
    assert np.mean(own == 30000) > 0.75


@pytest.mark.parametrize("name", ["lc-evm", "nno", "gmm", "cbcl", "scail"])
def test_a_first_class_leaves_its_known_rivals_alone_and_works_without_any(profile, name):
    learner, wide = profile.learner(name), {30000: unit(labelled(THINGS, range(10)).x)}
    nothing = learner.examples.train[:0]
    headed = type(learner)(Examples(KNOWN, nothing, nothing), learner.calibration)
    known, own = (unit(labelled(names, FRESH).x) for names in (KNOWN, THINGS))

    assert set(learner.recognise(learn(learner, {}, wide, wide), known)) == {-1}
    assert np.mean(headed.recognise(learn(headed, {}, wide, wide), own) == 30000) > 0.8


def test_classes_of_one_example_and_of_copies_are_learned(learner):
    one, other, *_ = CLASSES.values()
    classes = CLASSES | {30000: one[:1], 30001: other[[0] * 20]}

    verdicts = model(learner, learn(learner, {}, classes, list(classes))).classify(
        np.stack([one[0], other[0]])
    )

    assert np.isfinite(verdicts.score).all()
    assert verdicts.class_id[1] == 30001


def test_learning_changes_nothing_that_it_was_given(learner):
    first = dict(list(CLASSES.items())[:3])
    learned = learn(learner, {}, first, list(first))
    copy = {name: array.copy() for name, array in learned.items()}

    learn(learner, learned, CLASSES, [30003])

    np.testing.assert_equal(learned, copy)


def test_rows_without_a_direction_are_unknown(learner):
    rows = np.array([[np.nan], [np.inf], [0]], np.float32).repeat(WIDTH, axis=1)
    verdicts = model(learner, learn(learner, {}, CLASSES, list(CLASSES))).classify(rows)

    assert (verdicts.class_id.tolist(), verdicts.score.tolist()) == ([-1] * 3, [0] * 3)


@pytest.mark.parametrize("classifier", get_args(Classifier))
@pytest.mark.parametrize("detector", get_args(Detector))
def test_each_detector_passes_95_percent_of_validation_knowns(profile, classifier, detector):
    examples, chosen = profile.examples, LEARNERS["ncm"]
    learner = chosen.load(
        examples, chosen.calibrate(Fitting(examples, 0), Variant(classifier, detector))
    )
    known = examples.val[examples.val.of(KNOWN)]

    on_known, on_new = (model(learner, {}).classify(r.x) for r in (known, labelled(NEW, FRESH)))

    assert np.mean(on_known.class_id == examples.index(known.y)) == pytest.approx(0.95, abs=0.01)
    assert np.mean(on_new.class_id == -1) > 0.9
