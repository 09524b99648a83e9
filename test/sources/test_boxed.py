import json

import numpy as np
import pytest
from PIL import Image

from owl_ros.errors import DataError
from owl_ros.evaluation.matching import Truth
from owl_ros.sources.boxed import read_scenes

XML = """<annotation><filename>old name.jpg</filename><object><name>cup</name>
<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>{right}</xmax><ymax>60</ymax></bndbox>
<part><name>handle</name></part></object></annotation>"""
LINE = "1 0.3 0.4 0.4 0.4\r\n\r\n"


def coco(file_name="a.jpg", bbox=(10, 20, 40, 40), category=7):
    boxes = [{"image_id": 1, "category_id": category, "bbox": bbox, "iscrowd": "0"}]
    images = [{"id": 1, "file_name": file_name}]
    return {"images": images, "annotations": boxes, "categories": [{"id": 7, "name": "cup"}]}


def write(root, files):
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("RGB", (100, 100)).save(path, "JPEG")
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return root


@pytest.mark.parametrize(
    ("files", "given"),
    [
        ({"test.json": coco(), "train.json": coco(), "test/a.jpg": None, "train/a.jpg": None}, ""),
        ({"annotations/test.json": coco(), "test/a.jpg": None}, "annotations/test.json"),
        ({"test/_annotations.coco.json": coco(r"C:\me\A.JPG"), "test/a.jpg": None}, ""),
        ({"Annotations/a.xml": XML.format(right=50), "test/a.JPG": None, "._a.xml": "x"}, ""),
        (
            {
                "Annotations/a.xml": XML.format(right=50),
                "Annotations/b.xml": XML.format(right=90),
                "ImageSets/Main/val.txt": "a\r\n",
                "test/a.jpg": None,
            },
            "",
        ),
        (
            {
                "data.yaml": "path: E:\\me\\set\nval: test/images\ntest:\nnames: {0: no, 1: cup}",
                "test/images/a.jpg": None,
                "test/labels/a.txt": LINE,
            },
            "",
        ),
        (
            {
                "set.yml": "val: ../images/test\nnames: [mug, cup]",
                "images/test/a.jpg": None,
                "labels/test/a.txt": "1 0.1 0.2 0.5 0.2 0.5 0.6",
            },
            "set.yml",
        ),
        ({"test/classes.txt": "\ufeffmug\ncup\n", "test/a.jpg": None, "test/a.txt": LINE}, ""),
    ],
)
def test_every_layout_gives_the_same_box(tmp_path, files, given):
    _, [scene] = read_scenes(write(tmp_path, files) / given, "", pytest.fail)
    truth = Truth.of(scene, 100, 100)
    assert "test" in scene.path.relative_to(tmp_path).parts
    assert (truth.names.tolist(), truth.ignored.tolist()) == (["cup"], [False])
    assert truth.boxes == pytest.approx(np.array([[10, 20, 40, 40]]))


def test_missing_pictures_and_empty_boxes_are_named_and_left_out(tmp_path):
    files = {f"{name}.xml": XML.format(right=50) for name in "ab"} | {"c.xml": XML.format(right=11)}
    warnings = []
    _, scenes = read_scenes(
        write(tmp_path, {**files, "a.jpg": None, "c.jpg": None}), "", warnings.append
    )
    assert [len(scene.things) for scene in scenes] == [1, 0]
    assert "1 of 3 pictures are missing" in warnings[0] and "b.jpg" in warnings[0]
    assert "no area" in warnings[1] and "c.jpg" in warnings[1]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "holds no boxes"),
        ({"a.json": coco("b.jpg")}, "1 of 1 pictures are missing"),
        ({"a.json": coco(bbox=[])}, "has no boxes"),
        ({"a.json": coco(category=3)}, "category_id 3"),
        ({"a.json": '{"annotations": ['}, "not COCO JSON"),
        ({"a.xml": "<annotation><object><name>cup</name></object></annotation>"}, "bndbox/xmin"),
        ({"classes.txt": "cup", "a.txt": LINE}, "line 1 of .* class 1 is not among"),
        ({"classes.txt": "cup", "a.txt": "0 30 40 40 40"}, "not pixels"),
        ({"a.yaml": "val: gone\nnames: [cup]"}, "names gone"),
    ],
)
def test_bad_annotations_are_refused_with_their_cause(tmp_path, files, cause):
    with pytest.raises(DataError, match=cause):
        read_scenes(write(tmp_path, {"a.jpg": None, **files}), "", print)


def test_a_real_yaml_from_another_machine_finds_the_pictures_beside_it(unpacked):
    split, scenes = read_scenes(unpacked("voc2007"), "", pytest.fail)
    assert (split, len(scenes)) == ("val", 400)
    assert len({thing.name for scene in scenes for thing in scene.things}) == 20
