import json

import pytest

from support.command import owl
from support.things import write_classes


def test_it_measures_every_contender(tiny_backbone, tmp_path):
    """That there are figures, not what they are."""
    write_classes(tmp_path / "set", ["cup", "bolt"], range(12))
    options = ("--backbone", tiny_backbone, "--size", 56)
    owl("fit", tmp_path / "set", "--out", tmp_path / "p", *options)

    figures = json.loads(owl("bench", "--profile", tmp_path / "p", "--seconds", 2, "--json").stdout)

    runs = figures["runs"]
    assert set(runs) == {"every_frame", "baseline", "baseline_still", "moving", "still"}
    assert all(run["labels_per_second"] > 0 and run["cores"] > 0 for run in runs.values())
    assert runs["every_frame"]["oldest_ms"] == 0 < runs["still"]["oldest_ms"]
    assert 0 < runs["still"]["fresh_per_second"] < runs["still"]["labels_per_second"]
    assert 0 <= runs["moving"]["recall"] <= 1 and 0 <= runs["moving"]["precision"] <= 1
    assert figures["first_label_seconds"] > 0 and figures["memory_mb"] > 0
    assert figures["known_classes"] == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["state:=mine.db"], "sets state itself"), (["--source", "/no/such"], "does not exist")],
)
def test_a_mistake_is_refused_before_anything_starts(profile, arguments, cause):
    assert cause in owl("bench", "--profile", profile.folder, *arguments, code=2).stderr
