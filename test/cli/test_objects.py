import json
import re

import cv2
import numpy as np
import pytest
from PIL import Image

from owl_ros.vision.image.pictures import COLOURS
from support.bags import write_bag
from support.command import owl
from support.stage import calibration, scene

CUP, GEAR = (400, 200, 40, 80), (20, 120, 120, 120)
PIXELS = scene(cup=CUP, gear=GEAR)


def test_label_gives_boxes_positions_and_a_video(stage_profile, tmp_path):
    millimetres = np.full((480, 640), 2000, np.uint16)
    messages = [
        (topic, stamp, data)
        for stamp in range(10**9, 22 * 10**8, 10**8)
        for topic, data in [("/image", PIXELS), ("/depth", millimetres)]
    ]
    bag = write_bag(tmp_path / "bag", "mcap", messages, k=calibration().k)
    options = ["--profile", stage_profile.folder, "--mode", "objects", "--classes", "cup"]
    topics = ["image_topic:=/image", "depth_topic:=/depth"]
    result = owl("label", bag, *topics, *options, "--json", "--video", tmp_path / "out.mp4")

    cup, gear = json.loads(result.stdout.splitlines()[0])["labels"]
    assert (cup["name"], cup["box"], cup["position"]) == ("cup", list(CUP), [0.4, 0, 2])
    assert (gear["kind"], gear["suggested_name"], gear["box"]) == ("unknown", "gear", list(GEAR))
    video = cv2.VideoCapture(str(tmp_path / "out.mp4"))
    assert (video.get(cv2.CAP_PROP_FRAME_COUNT), video.get(cv2.CAP_PROP_FPS)) == (12, 10)
    assert video.read()[1][106:118, 21:23, ::-1].mean(axis=(0, 1)) == pytest.approx(
        COLOURS[0], abs=40
    )


def test_evaluate_scores_a_data_set_and_keeps_its_names_as_text(stage_profile, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    content = {
        "images": [{"id": 1, "file_name": "a.png"}, {"id": 2, "file_name": "gone.png"}],
        "categories": [{"id": 1, "name": "Cup"}, {"id": 2, "name": "<script>"}],
        "annotations": [
            {"image_id": 1, "category_id": kind, "bbox": box} for kind, box in [(1, CUP), (2, GEAR)]
        ],
    }
    (tmp_path / "val.json").write_text(json.dumps(content))
    options = ["--mode", "objects", "--profile", stage_profile.folder, "--out", tmp_path / "report"]
    scores = json.loads(owl("evaluate", tmp_path, *options, "--json").stdout)

    assert (scores["map"], scores["u_recall"], scores["a_ose"]) == (1, 1, 0)
    assert "gone.png" in scores["notes"][0]
    page = (tmp_path / "report/report.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page and "data:image/jpeg" in page


def test_evaluate_shows_precision_the_worst_pictures_and_confusions(calibrated_profile, tmp_path):
    things = {1: [(1, CUP)], 2: [(2, CUP), (1, (200, 300, 60, 60))], 3: [(2, CUP)]}
    for number in things:
        Image.fromarray(scene(cup=CUP)).save(tmp_path / f"{number}.png")
    content = {
        "images": [{"id": number, "file_name": f"{number}.png"} for number in things],
        "categories": [{"id": 1, "name": "cup"}, {"id": 2, "name": "vase"}],
        "annotations": [
            {"image_id": number, "category_id": kind, "bbox": box}
            for number, boxes in things.items()
            for kind, box in boxes
        ],
    }
    (tmp_path / "val.json").write_text(json.dumps(content))
    options = ["--profile", calibrated_profile.folder, "--json", "--out", tmp_path / "report"]
    strict = json.loads(owl("evaluate", tmp_path, "min_score:=0.99", *options).stdout)
    scores = json.loads(owl("evaluate", tmp_path, *options).stdout)

    assert (scores["known_precision"], scores["known_recall_large"]) == (pytest.approx(1 / 3), 0.5)
    assert scores["confusions"] == [{"truth": "vase", "label": "cup", "count": 2}]
    assert (strict["known_recall_large"], strict["map"]) == (0, scores["map"])
    page = (tmp_path / "report/report.html").read_text()
    assert re.findall("<figcaption>(.*)</", page) == ["2.png: 3 errors", "3.png: 2 errors"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["label", "--mode", "objects", "--classes", " , "], "class list is empty"),
        (["label", "--video", "out.gif"], "must end in"),
        (["evaluate", "--mode", "objects", "--seeds", "2"], "--seeds can be given only with"),
        (["evaluate", "--classes", "cup"], "only with --mode objects"),
    ],
)
def test_a_bad_option_is_refused(tmp_path, arguments, cause):
    assert cause in owl(arguments[0], tmp_path, *arguments[1:], code=2).stderr
