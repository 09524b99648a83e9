import numpy as np
import pytest

from owl_ros.mapping.association import Association
from owl_ros.mapping.localiser import LocaliserMonitor

GAP = np.array([0.3, 0, 0])


class Seen:
    origin = np.zeros(3)

    def __init__(self, frame):
        self.stamp = 10**10 + frame * 10**8


@pytest.mark.parametrize(("side", "is_jump"), [(0.1, False), (1.4, True)])
def test_an_object_at_its_old_place_refutes_a_jump_but_a_table_does_not(side, is_jump):
    landmarks = np.array([(0, [side] * 3)], [("placed_at", int), ("extent", float, 3)])
    monitor, found, none = LocaliserMonitor(), np.zeros(1, int), np.zeros(3)

    for frame, suspects in enumerate([{1: GAP}, {1: GAP}, {}, {2: GAP}]):
        result = Association(found, found, np.ones((1, 1)), none, none, False, suspects)
        jump = monitor.update(Seen(frame), result, landmarks)

    assert bool(jump) == is_jump
