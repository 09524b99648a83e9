"""The built-in objects profile, by default and at its best, on a part of a cluttered patrol."""

import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks.rooms.patrol_scores import match, score
from support.command import owl

HERE = Path(__file__).parent


@pytest.mark.timeout(900)
@pytest.mark.parametrize(("settings", "missing"), [((), 5), (("quality:=best",), 4)])
def test_each_object_gets_one_box_and_each_kind_its_own_class(built_in_objects, settings, missing):
    """Some kinds appear too late for a class. The default forms 5 for the 10 kinds, and best 7."""
    options = ["--mode", "objects", "--classes", "person,chair", "--json", *settings]
    lines = list(map(json.loads, owl("label", HERE / "patrol.mp4", *options).stdout.splitlines()))
    truth = json.loads((HERE / "patrol.json").read_text())

    figures = score(truth, lines)

    assert figures["found"] >= 0.9 and figures["precision"] >= 0.88
    assert figures["score"] >= 0.7
    assert -missing <= figures["classes"] - figures["kinds"] <= 2
    assert figures["new_kinds_kept_apart"] >= 0.75 * figures["new_kinds"] > 0
    sure = [s for s in match(truth, lines) if s.label and s.label["objectness"] >= 0.8]
    assert np.mean([bool(sighting.kind) for sighting in sure]) >= 0.9
