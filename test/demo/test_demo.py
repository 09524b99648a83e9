import re

import pytest

from owl_ros.vision.image.decoding import read_picture
from support.command import owl


def verdicts(visit):
    """For each photo, the kinds and names that it got."""
    by_photo = {}
    for photo, kind, name in re.findall(r"^  [\d-]+ +(\w+) +(\w+) +(.*?) *[\d.]+$", visit, re.M):
        by_photo.setdefault(photo, []).append((kind, name))
    return by_photo


def test_the_demo_discovers_classes_and_knows_them_after_a_restart(built_in, tmp_path):
    out = tmp_path / "demo.jpg"
    first, again = owl("demo", "--out", out).stdout.split("After a restart")

    assert "known_threshold:=0.7 (default: " in first
    assert verdicts(first)["coffee"] == [("known", "espresso")]
    assert [kind for kind, _ in verdicts(first)["table"]] == ["unknown", "discovered"]
    assert re.search(r"^  1-4 +cat ", first, re.M), "the first labels went unheard"

    discovered = {("discovered", name) for name in re.findall(r"become the class (\w+)", first)}
    table, tissue = set(verdicts(again)["table"]), set(verdicts(again)["tissue"])
    assert table | tissue == discovered
    assert not table & tissue
    assert verdicts(again)["grass"] == [("unknown", "")]
    assert read_picture(out).std() > 10


def test_a_picture_that_cannot_be_written_is_refused_before_the_demo_runs(tmp_path):
    result = owl("demo", "--out", tmp_path / "missing/demo.jpg", code=2)
    assert "a folder that exists" in result.stderr
    assert not result.stdout


@pytest.mark.timeout(900)
def test_the_objects_demo_learns_a_desk_and_knows_it_after_a_restart(built_in_objects, tmp_path):
    out = tmp_path / "demo.jpg"
    result = owl("demo", "--mode", "objects", "--out", out)
    first, again = result.stdout.split("After a restart")

    def discovered(visit):
        return [int(count) for count in re.findall(r"^  \d+ +\d+ +(\d+)", visit, re.M)]

    assert "nothing publishes" not in result.stderr
    assert "keyboard" in first
    assert discovered(first)[0] == 0 < discovered(first)[-1]
    assert first.count("Discovered the class") >= 2
    assert max(discovered(again)) >= 1 and "Discovered the class" not in again
    assert read_picture(out).shape[1] > 1280
