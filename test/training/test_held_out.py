"""What `owl fit` measures on held-out examples, and what it prints of that."""

from dataclasses import replace

import numpy as np
import pytest

from owl_ros.arrays import unit
from owl_ros.cli.fit_report import report
from owl_ros.learning.known.examples import Examples, Labelled
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners import LEARNERS
from owl_ros.learning.learners.adaptive import whitening
from owl_ros.training import held_out
from support.things import KNOWN, labelled


def fitted(profile, rows, val=None):
    examples = Examples.prepare(rows, val or rows[:0], np.random.default_rng(0))
    calibration = LEARNERS["adaptive"].calibrate(Fitting(examples, 0), Variant())
    return replace(profile, examples=examples, calibrations={"adaptive": calibration})


def scores_of(profile, rows):
    return held_out.score(fitted(profile, rows), rows[:0], has_val=False)


def twins():
    """Two classes of one thing, among others."""
    cups = labelled(["cup"], range(10, 18))
    return labelled(KNOWN, range(1, 9)) + Labelled(cups.x, np.full(8, "twin"))


def clusters(members, rng, width=256):
    """Twelve Gaussian classes, always the same, with fewer rows than dimensions."""
    means = np.random.default_rng(0).normal(0, 1, (12, width))
    x = np.repeat(means, members, axis=0) + rng.normal(0, 1, (12 * members, width))
    return Labelled(x.astype(np.float32), np.repeat(list("abcdefghijkl"), members))


@pytest.mark.parametrize(("each", "method"), [(5, "cross-validated"), (24, "a random quarter")])
def test_labels_that_can_only_be_memorised_score_at_chance(profile, each, method):
    x = np.random.default_rng(0).normal(0, 1, (4 * each, 256)).astype(np.float32)

    scores = scores_of(profile, Labelled(x, np.repeat(list("abcd"), each)))

    assert scores.method == method
    assert len(scores.known) == (len(x) if each == 5 else len(x) // 4)
    assert scores.known.is_right.mean() < 0.5


def test_the_users_own_val_split_is_what_is_held_out(profile):
    val = labelled(KNOWN, [50])

    scores = held_out.score(fitted(profile, labelled(KNOWN, range(5)), val), val[:0], has_val=True)

    assert (scores.method, scores.known.truth.tolist()) == ("the val split", list(KNOWN))


def test_confused_classes_are_named_and_siglip_is_suggested_unless_it_is_in_use(profile, capsys):
    scores = scores_of(profile, twins())
    siglip = profile.backbones[0].model_copy(update={"name": "google/siglip-base-patch16-224"})

    report(profile, scores)
    with_another = capsys.readouterr().out
    report(replace(profile, backbones=[siglip]), scores)

    assert [(pair.first, pair.second) for pair in scores.known.confusions()] == [("cup", "twin")]
    assert "of 16 pictures: cup and twin" in with_another
    assert "--backbone siglip" in with_another
    assert "--backbone siglip" not in capsys.readouterr().out


def test_a_good_fit_gets_no_advice(profile, capsys):
    scores = scores_of(profile, labelled(KNOWN, range(1, 13)))

    report(profile, scores)

    assert scores.known.is_right.mean() > 0.9 and scores.others.is_named.mean() < 0.1
    assert capsys.readouterr().out.endswith("Confused pairs: none\n")


@pytest.mark.parametrize("counts", [(2, 1), (2, 2), (1, 1, 2), (3, 1, 1, 1), (2, 2, 2), (30, 1, 1)])
def test_the_smallest_data_sets_are_scored_or_said_to_be_too_small(profile, capsys, counts):
    parts = [labelled([name], range(count)) for name, count in zip(KNOWN, counts, strict=False)]

    report(profile, scores_of(profile, sum(parts[1:], parts[0])))

    is_measurable = sum(counts) - len(counts) > 1
    assert ("Held-out accuracy" if is_measurable else "too few") in capsys.readouterr().out


def test_the_threshold_from_five_examples_accepts_nine_in_ten_new_ones(profile):
    rng = np.random.default_rng(1)

    scores = held_out.score(fitted(profile, clusters(5, rng)), clusters(30, rng), has_val=False)

    assert scores.known.is_right.mean() >= 0.9


def test_the_whitening_of_few_rows_gives_the_cosines_of_the_same_rows_repeated():
    rng = np.random.default_rng(1)
    classes, new = np.split(unit(clusters(5, rng).x), 12), unit(clusters(2, rng).x)

    few = whitening.apply(whitening.fit(classes), new)
    many = whitening.apply(whitening.fit(classes * 5), new)

    assert few @ few.T == pytest.approx(many @ many.T, abs=1e-4)
