import numpy as np
import pytest

from owl_ros.pipeline.profiles import open_extractor
from owl_ros.settings import ExtractorSettings
from owl_ros.vision.image.decoding import decode_compressed
from owl_ros.vision.objects.detectors.owlvit.detector import OwlVitDetector
from owl_ros.vision.regions import Queries
from support.extraction import extract
from support.stage import CLASSES, PROPS, frames, scene

TABLE = (80, 160, 400, 280)
PERSON = (200, 40, 240, 400)


@pytest.fixture
def look(stage_profile):
    def look(pixels, classes=CLASSES, never_learn=("person",), **settings):
        extractor = open_extractor(stage_profile, ExtractorSettings.parse(settings))
        extractor.queries = Queries(classes, never_learn, 0.05)
        return extract(extractor, pixels, 0, "camera")

    return look


def labels(regions, classes=CLASSES):
    return sorted(
        classes[scores.argmax()] if scores.max() >= 0.05 else f"{guess}?"
        for scores, guess in zip(regions.known_scores, regions.suggested_names, strict=True)
    )


def test_a_box_is_in_the_sources_pixels(look):
    regions = look(scene((1280, 720), cup=(100, 200, 200, 200)))
    assert regions.boxes[0] == pytest.approx([100, 200, 200, 200], abs=1)


@pytest.mark.parametrize(
    ("props", "expected"),
    [
        ({}, []),
        ({"table": TABLE, "cup": (120, 180, 60, 60)}, ["cup", "table"]),
        ({"table": TABLE, "gear": (120, 180, 60, 60)}, ["gear?", "table"]),
        ({"table": TABLE, "leg": (100, 300, 60, 130)}, ["table"]),
        ({"leg": (100, 300, 60, 130)}, ["tripod?"]),
        ({"floor": (0, 300, 640, 180), "gear": (120, 380, 60, 60)}, ["gear?"]),
        ({"gear": (0, 0, 640, 480)}, []),
        ({"cup": (0, 0, 640, 480)}, ["cup"]),
        ({"person": PERSON, "coat": (220, 120, 200, 160)}, ["person?"]),
        ({"coat": (220, 120, 200, 160)}, ["jacket?"]),
        ({"truck": TABLE}, ["truck?"]),
        ({"taxi": TABLE}, ["car"]),
    ],
)
def test_each_box_is_known_unknown_or_background(look, props, expected):
    assert labels(look(scene(**props))) == expected


@pytest.mark.parametrize("name", ["Truck", "red truck", "pickup_truck"])
def test_a_word_for_a_class_does_not_compete_with_it(look, name):
    regions = look(scene(truck=TABLE), ("car", name))
    assert regions.known_scores.min() > 0


def test_min_objectness_drops_unknown_boxes_only(look):
    pixels = scene(cup=(20, 20, 120, 120), gear=(200, 200, 120, 120))
    assert labels(look(pixels, min_objectness=0.9)) == ["cup"]


def test_a_users_vocabulary_gives_the_suggestions(look, tmp_path):
    (tmp_path / "words.txt").write_text("\ufeffspanner\r\n\r\ncog\r\n", "utf-8")
    assert labels(look(scene(gear=TABLE), vocabulary=str(tmp_path / "words.txt"))) == ["cog?"]


@pytest.mark.parametrize("classes", [CLASSES, ("person",)])
def test_what_is_mostly_inside_a_person_is_private_and_has_no_picture(look, classes):
    pixels = scene(person=PERSON, key=(300, 200, 80, 80), gear=(20, 20, 120, 120))
    regions = look(pixels, classes)
    outside = regions.boxes[:, 0] < 100

    assert len(regions) == 3
    assert (regions.is_private != outside).all()
    assert [bool(picture) for picture in regions.thumbnails] == outside.tolist()
    assert not look(pixels, classes, never_learn=()).is_private.any()


def test_a_person_in_front_of_a_thing_is_blanked_in_its_picture(look):
    regions = look(scene(gear=TABLE, person=(400, 40, 160, 400)))
    [picture] = filter(None, regions.thumbnails)
    pixels = decode_compressed(np.frombuffer(picture, np.uint8)).astype(int)

    def share(name):
        return (np.abs(pixels - PROPS[name][0]).sum(axis=2) < 150).mean()

    assert share("person") == 0
    assert share("gear") > 0.6


@pytest.mark.parametrize(
    ("output", "value"), [("embedding", np.nan), ("embedding", 0), ("boxes", np.nan)]
)
def test_boxes_that_the_network_garbles_are_dropped(stage_profile, output, value):
    [outputs] = open_extractor(stage_profile, ExtractorSettings()).run(scene(cup=TABLE))
    detector = OwlVitDetector(stage_profile.detector.text_encoder(stage_profile.folder), (), 0.1)
    garbled = {**outputs, output: np.full_like(outputs[output], value)}
    queries = Queries(CLASSES, (), 0.05)
    assert [len(detector.detect(each, queries, 0).boxes) for each in (outputs, garbled)] == [1, 0]


def test_a_person_who_is_lost_for_a_moment_still_keeps_things_private(stage_profile):
    extractor = open_extractor(stage_profile, ExtractorSettings())
    extractor.queries = Queries(CLASSES, ("person",), 0.05)
    key = (300, 200, 80, 80)
    extract(extractor, scene(person=(280, 180, 120, 120), key=key), 0, "camera")
    later = [extract(extractor, scene(key=key), stamp, "camera") for stamp in (10**8, 2 * 10**9)]
    assert [regions.is_private.tolist() for regions in later] == [[True], [False]]


@pytest.mark.parametrize(
    ("never_learn", "expected"), [(("person",), [True, True, False]), ((), [False] * 3)]
)
def test_what_comes_in_over_the_edge_is_private_at_first(stage_profile, never_learn, expected):
    extractor = open_extractor(stage_profile, ExtractorSettings())
    extractor.queries = Queries(CLASSES, never_learn, 0.05)
    shown = frames([scene(), *[scene(gear=(200, 400, 80, 80))] * 3], seconds=0.6)
    seen = [extract(extractor, frame.pixels, frame.stamp, "camera") for frame in shown]
    assert [regions.is_private.item() for regions in seen[1:]] == expected


def test_what_a_photo_cuts_off_may_be_stored(look):
    assert not look(scene(gear=(200, 400, 80, 80))).is_private.item()


@pytest.mark.parametrize("seconds", [1.05, 10])
def test_a_person_who_is_missed_on_one_slow_key_frame_keeps_things_private(stage_profile, seconds):
    extractor = open_extractor(stage_profile, ExtractorSettings())
    extractor.queries = Queries(CLASSES, ("person",), 0.05)
    key = (300, 200, 80, 80)
    extract(extractor, scene(person=(280, 180, 120, 120), key=key), 0, "camera")
    missed = extract(extractor, scene(key=key), round(seconds * 1e9), "camera")
    assert (missed.is_private.tolist(), missed.thumbnails) == ([True], [b""])
