import EVM
import numpy as np
import pytest
from scipy.stats import weibull_min

from owl_ros.arrays import unit
from owl_ros.learning.known import evm
from support.things import labelled


@pytest.mark.parametrize("shape", [0.7, 5, 60])
def test_the_weibull_fit_is_scipys(shape):
    samples = weibull_min.rvs(shape, scale=1.2, size=300, random_state=0)
    expected_shape, _, expected_scale = weibull_min.fit(samples, floc=0)

    [found_shape], [log_scale] = evm.fit_weibull(np.log(samples)[None])

    assert (found_shape, np.exp(log_scale)) == pytest.approx((expected_shape, expected_scale), 1e-3)


@pytest.mark.parametrize("multiplier", [0.45, 0.7])
def test_inclusion_probabilities_are_those_of_the_authors_package(multiplier):
    rows, queries = labelled("abcd", range(15)), unit(labelled("abcdxy", range(50, 60)).x)
    points, labels = unit(rows.x), np.unique(rows.y, return_inverse=True)[1]
    theirs = EVM.MultipleEVM(
        tailsize=20, cover_threshold=evm.C.cover_threshold, distance_multiplier=multiplier
    )
    theirs.train([points[labels == label].astype(float) for label in range(4)])
    expected, where = theirs.max_probabilities(queries.astype(float))

    [ours] = evm.fit(points, labels, 20, [multiplier])
    class_id, hazard = ours.best(queries)

    assert evm.inclusion(hazard) == pytest.approx(expected, abs=0.01)
    assert class_id[:4].tolist() == [label for label, _ in where[:4]]


def test_equal_margins_give_a_step_and_not_a_nan():
    assert np.isfinite(evm.fit_weibull(np.zeros((1, 20)))).all()


def test_a_few_extreme_vectors_cover_their_class_and_not_the_others():
    own, others = unit(labelled(["cup"], range(50)).x), unit(labelled("abcdef", range(10)).x)

    vectors = evm.fit_class(3, own, evm.nearest_distances(own, others, 20, np.zeros(60, bool)), 0.5)

    assert len(vectors) < 10
    assert evm.inclusion(vectors.best(own)[1]).min() >= evm.C.cover_threshold
    assert evm.inclusion(vectors.best(others)[1]).max() < 0.01
