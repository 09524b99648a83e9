import numpy as np
import pytest
from PIL import Image

from owl_ros.errors import DataError, SourceError
from owl_ros.sources import open_source
from owl_ros.sources.dataset import nesting_note, read_class_folders, read_dataset
from support.things import write_classes


def test_a_real_folder_is_read_upright_and_in_natural_order(tmp_path):
    upright = Image.new("RGB", (40, 20), "black")
    upright.paste("white", (0, 0, 20, 20))
    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned clockwise
    upright.transpose(Image.ROTATE_90).save(tmp_path / "frame1.JPG", exif=exif)
    upright.convert("L").save(tmp_path / "frame2.jpeg")
    upright.convert("RGBA").save(tmp_path / "Frame3 café.png")
    upright.save(tmp_path / "frame10.webp")
    for stray in (".DS_Store", "Thumbs.db", "._frame1.JPG", "notes.txt", "frame4.jpg"):
        (tmp_path / stray).write_bytes(b"junk")
    warnings = []

    frames = list(open_source(tmp_path, warnings.append))

    names = ["frame1.JPG", "frame2.jpeg", "Frame3 café.png", "frame10.webp"]
    assert [frame.name for frame in frames] == names
    assert [frame.stamp for frame in frames] == [0, 33333333, 66666667, 100000000]
    assert all(np.abs(f.pixels - np.array(upright, int)).mean() < 3 for f in frames)
    assert len(warnings) == 1
    assert "frame4.jpg" in warnings[0]


@pytest.mark.parametrize(
    ("file", "source", "cause"),
    [
        ("a.txt", "missing", "does not exist"),
        ("a.txt", "a.txt", "is not a bag"),
        ("a.txt", ".", "holds no bag and no pictures"),
        ("a.jpg", ".", "no picture in .* can be read"),
        ("a.mp4", "a.mp4", "is damaged"),
    ],
)
def test_a_source_with_nothing_to_read_says_so(tmp_path, file, source, cause):
    (tmp_path / file).write_bytes(b"junk")

    with pytest.raises(SourceError, match=cause):
        list(open_source(tmp_path / source, print))


def classes(dataset):
    return {split: sorted({p.truth for p in pictures}) for split, pictures in dataset.items()}


def test_splits_and_classes_are_found_in_any_case(tmp_path):
    write_classes(tmp_path / "Train", ["cup", "bolt"], [0])
    write_classes(tmp_path / "valid", ["Cup", "gear"], [0])
    write_classes(tmp_path / "__MACOSX", ["cup"], [0])
    (tmp_path / "Train/empty").mkdir()
    warnings = []

    dataset = read_dataset(tmp_path, warnings.append)

    assert classes(dataset) == {"train": ["bolt", "cup"], "val": ["cup", "gear"]}
    assert ["empty" in warning for warning in warnings] == [True]


def test_innermost_folders_with_one_name_are_told_apart_alike_in_every_split(tmp_path):
    write_classes(tmp_path / "train/Juice", ["Apple", "Orange"], range(2))
    write_classes(tmp_path / "train/Fruit/Fresh", ["apple"], [0])
    write_classes(tmp_path / "train", ["Milk"], [0])
    write_classes(tmp_path / "test/juice", ["APPLE"], [0])

    dataset = read_dataset(tmp_path, print, innermost=True)

    train = ["Fresh apple", "Juice Apple", "Milk", "Orange"]
    assert classes(dataset) == {"train": train, "test": ["Juice Apple"]}
    folders = read_class_folders(tmp_path, print, innermost=True)
    assert {name: len(files) for name, files in folders.items()} == dict(
        zip(train, [1, 2, 1, 2], strict=True)
    )
    assert list(read_class_folders(tmp_path, print)) == ["Fruit", "Juice", "Milk"]


def test_only_nested_class_folders_get_a_note(tmp_path):
    write_classes(tmp_path / "train", ["cup", "bolt"], [0])
    (tmp_path / "train/cup/empty").mkdir()
    assert nesting_note(tmp_path) == ""

    write_classes(tmp_path / "train/cup", ["red", "blue"], [0])

    assert "cup is one class, with all that is in its folders (blue, red)" in nesting_note(tmp_path)


def test_a_class_may_be_called_train(tmp_path):
    write_classes(tmp_path, ["bus", "train"], [0])

    assert classes(read_dataset(tmp_path, print)) == {"train": ["bus", "train"]}


def test_loose_pictures_are_no_data_set(tmp_path):
    with pytest.raises(DataError, match="has no class folders"):
        read_dataset(write_classes(tmp_path, ["cup"], [0]) / "cup", print)
