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


def cvat(shape):
    image = f'<image name="a.jpg" subset="test" width="100" height="100"><tag label="x"/>{shape}'
    return {"annotations.xml": f"<annotations>{image}</image></annotations>", "test/a.jpg": None}


def pose(numbers, shape):
    label = f"0 0.3 0.4 0.4 0.4 {numbers}"
    names = {"d.yaml": f"val: test\nnames: [cup]\nkpt_shape: {shape}"}
    return (names if shape else {"classes.txt": "cup"}) | {"test/a.jpg": None, "test/a.txt": label}


def coco(file_name="a.jpg", bbox=(10, 20, 40, 40), category=7, size=(100, 100), **more):
    boxes = [{"image_id": 1, "category_id": category, "bbox": bbox, "iscrowd": "0", **more}]
    images = [{"id": 1, "file_name": file_name, "width": size[0], "height": size[1]}]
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
                "ImageSets/Main/val.txt": "a  1\r\n",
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
        (pose("0.7 0.3 2 0.8 0.4 2", [2, 3]), ""),
        (pose("0.7 0.3 2", [1, 3]), ""),
        (pose("0.7 0.3 0.8 0.4", [2, 2]), ""),
        (pose("0.7 0.3 2 0 0 0", None), ""),
        (
            {
                "test.json": coco(bbox=[], segmentation=[[10, 20, 50, 30, 20, 60]]),
                "test/a.jpg": None,
            },
            "",
        ),
        (cvat('<box label="cup" xtl="10" ytl="20" xbr="50" ybr="60"/>'), ""),
        (cvat('<polygon label="cup" points="10,20;50,30;20,60"/>'), "annotations.xml"),
        (cvat('<ellipse label="cup" cx="30" cy="40" rx="20" ry="20" rotation="45"/>'), ""),
        (cvat('<mask label="cup" rle="1" left="10" top="20" width="40" height="40"/>'), ""),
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
        ({"a.json": '{"annotations": ['}, "cannot be read as COCO JSON"),
        ({"a.json": coco(bbox=[0.1, 0.2, 0.4, 0.4])}, "must be in pixels"),
        ({"a.json": coco(bbox=[30, 40, 40, 40, 15])}, "more than four numbers"),
        ({"a.json": {"shapes": [], "imagePath": "a.jpg"}}, "LabelMe.*Export the data set as COCO"),
        ({"a.json": [{"annotations": [{"coordinates": {}}]}]}, "Create ML"),
        ({"a.xml": '<annotations><track id="0"/></annotations>'}, "CVAT for video"),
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


VOC_TURNED = """<annotation><object><name>cup</name>{}</object></annotation>"""
BNDBOX = "<bndbox><xmin>41</xmin><ymin>51</ymin><xmax>120</xmax><ymax>70</ymax></bndbox>"
ROTATION = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
ROBNDBOX = "<robndbox><cx>80</cx><cy>60</cy><w>80</w><h>20</h><angle>1.570796</angle></robndbox>"


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": coco(bbox=[40, 50, 80, 20], attributes={"rotation": 90.0})},
        cvat('<box label="cup" xtl="40" ytl="50" xbr="120" ybr="70" rotation="270"/>'),
        {"a.xml": VOC_TURNED.format(BNDBOX + ROTATION)},
        {"a.xml": VOC_TURNED.format(ROBNDBOX)},
    ],
)
def test_a_rotated_box_gives_the_upright_one_around_it(tmp_path, files):
    _, [scene] = read_scenes(write(tmp_path, {"a.jpg": None, **files}), "", pytest.fail)

    assert scene.things[0].box == pytest.approx((70, 20, 20, 80), abs=1e-3)


@pytest.mark.parametrize(
    ("orientation", "stated", "outcome", "box"),
    [
        (6, (200, 100), "EXIF turns them", (5, 40, 20, 80)),
        (1, (400, 200), "scaled to fit", (5, 10, 20, 20)),
        (1, (100, 200), "taken as they are", (10, 20, 40, 40)),
    ],
)
def test_a_stated_size_that_differs_is_named(tmp_path, orientation, stated, outcome, box):
    (exif := Image.Exif())[0x0112] = orientation
    Image.new("RGB", (200, 100)).save(tmp_path / "a.png", exif=exif)
    warnings = []

    _, [scene] = read_scenes(
        write(tmp_path, {"result.json": coco(size=stated)}), "", warnings.append
    )

    assert "stated size of 1 pictures differs" in warnings[0] and outcome in warnings[0]
    assert scene.things[0].box == box
