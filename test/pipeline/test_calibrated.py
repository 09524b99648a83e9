"""A profile with an embedder and calibrated scores, as the built-in objects profile is."""

from dataclasses import replace

import numpy as np
import pytest

from owl_ros.errors import SettingError
from owl_ros.learning.memory.records import Evidence, Sighting, Status
from owl_ros.pipeline.labeller import Labeller
from owl_ros.pipeline.offline import label_frames
from owl_ros.pipeline.profiles import open_extractor
from owl_ros.pipeline.session import LearningSession
from owl_ros.settings import ClassifierSettings, ExtractorSettings, ManagerSettings
from owl_ros.vision.objects import track_embeddings
from owl_ros.vision.regions import Queries
from support.extraction import extract
from support.stage import CLASSES, frames, scene

GEAR, KEY, CUP = (20, 20, 120, 120), (300, 200, 80, 80), (500, 20, 80, 80)
BUSY = scene(gear=GEAR, cup=CUP, key=KEY)


@pytest.fixture
def run(calibrated_profile):
    def run(scenes, seconds=0.3, warn=pytest.fail, **values):
        values = {"profile": str(calibrated_profile.folder), **values}
        return list(label_frames(frames(scenes, seconds), values, warn))

    return run


def test_classes_are_learned_from_the_crops_and_all_kinds_share_one_scale(run, calibrated_profile):
    first, *_, last = run([BUSY] * 20)

    assert first.regions.embeddings.shape == (3, calibrated_profile.width)
    assert sorted(first.names) == ["cup", "unknown", "unknown"]
    assert sorted(last.names) == ["cup", "discovered_30000", "discovered_30001"]
    assert [*first.verdicts.score, *last.verdicts.score] == pytest.approx([0.88] * 6, abs=0.03)


@pytest.mark.parametrize(
    ("min_score", "expected"),
    [
        ("0.5", ["cup", "unknown", "unknown"]),
        ("0.95", []),
        ("0.95,Cup=0.5", ["cup"]),
        ("cup=0.95", ["unknown", "unknown"]),
        ("unknown=0.95", ["cup"]),
    ],
)
def test_min_score_selects_for_all_classes_or_for_each(run, min_score, expected):
    assert sorted(run([BUSY], min_score=min_score)[0].names) == expected


def test_a_known_object_that_min_score_hides_is_not_learned_as_new(run):
    assert not [e for result in run([scene(cup=CUP)] * 60, min_score=0.95) for e in result.events]


def test_a_min_score_that_is_wrong_says_so(run):
    with pytest.raises(SettingError, match="min_score cannot be '2'"):
        run([BUSY], min_score="2")
    warnings = []
    run([BUSY], warn=warnings.append, min_score="cpu=0.5")
    assert warnings == ["min_score names 'cpu', and no class is called that"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"min_objectness": 0.8}, ["cup"]),
        ({"known_threshold": 0.6}, ["cup", "unknown"]),
        ({"known_threshold": 0.8}, ["unknown"]),
    ],
)
def test_explicit_thresholds_keep_their_raw_scale(run, values, expected):
    """The props' raw score is 0.7, and their calibrated one 0.88."""
    assert sorted(run([scene(gear=GEAR, cup=CUP)], **values)[0].names) == expected


@pytest.mark.parametrize("seconds", [1.9, 2.1, 10])
def test_slow_key_frames_keep_their_tracks_and_form_the_same_classes(run, seconds):
    results = run([BUSY] * 12, seconds)

    assert len({tuple(result.regions.track_ids) for result in results}) == 1
    assert sorted(results[-1].names) == ["cup", "discovered_30000", "discovered_30001"]


def test_a_tracked_class_whose_name_joins_the_class_list_becomes_known(run, calibrated_profile):
    regions = run([scene(gear=GEAR)])[0].regions
    session = LearningSession(calibrated_profile, ManagerSettings.parse({"learn_every": 1}), None)

    def watch(steps):
        for step in steps:
            session.learn_from(
                Evidence(1, [Sighting(regions.embeddings[0], step * 10**9, track_id=1)])
            )

    watch(range(12))
    session.edit(lambda editor: editor.rename(30000, "gear"))
    session.set_classes(["cup", "gear"])
    watch(range(12, 14))

    record = session.memory.classes[30000]
    assert (record.status, session.memory.classes[record.merged_into].name) == (
        Status.MERGED,
        "gear",
    )


@pytest.mark.parametrize(("photos", "classes"), [(2, 0), (6, 1)])
def test_many_like_objects_in_a_few_photos_are_no_class(calibrated_profile, photos, classes):
    session, rng = (
        LearningSession(calibrated_profile, ManagerSettings(), None),
        np.random.default_rng(0),
    )
    for photo in range(photos):
        rows = np.eye(calibrated_profile.width)[0] + rng.normal(0, 0.05, (15, 10))
        session.learn_from(Evidence(25, [Sighting(np.float32(row), photo * 10**9) for row in rows]))

    assert len(session.memory.discovered()) == classes


@pytest.mark.parametrize(
    ("scenes", "expected"),
    [([scene(cup=CUP), BUSY, BUSY], [0, 1, 2]), ([BUSY], [2])],
    ids=["video", "a photo has no budget"],
)
def test_objects_beyond_the_embedders_budget_come_first_next_time(
    calibrated_profile, monkeypatch, scenes, expected
):
    monkeypatch.setattr(track_embeddings, "C", replace(track_embeddings.C, budget=1))
    extractor = open_extractor(calibrated_profile, ExtractorSettings())
    extractor.queries = Queries(CLASSES)
    labeller = Labeller(calibrated_profile, ClassifierSettings.parse({"never_learn": ""}), print)

    seen = [extract(extractor, frame.pixels, frame.stamp, "") for frame in frames(scenes)]

    assert [len(labeller.evidence(r, labeller.label(r)).sightings) for r in seen] == expected
