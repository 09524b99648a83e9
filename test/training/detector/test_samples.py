import numpy as np
import pytest

from owl_ros.errors import DataError
from owl_ros.sources.boxed import read_scenes
from owl_ros.training.detector.data import exemplars
from owl_ros.training.detector.data.samples import IGNORED, Sample, read_samples, with_views
from owl_ros.vision.image.boxes import window
from support import shapes


def read(folder, known=(), warn=pytest.fail):
    return read_samples(read_scenes(folder, "train", warn)[1], known, warn)


def test_boxes_follow_their_things_into_every_view(tmp_path):
    views = with_views(read(shapes.write_coco(tmp_path / "set", ["apple", "bolt"], 4)))
    assert len(views) == 32
    for view in views:
        pixels = view.pixels(200).astype(int)
        for box, name in zip(view.boxes * 200, view.names, strict=True):
            if name != IGNORED:
                mask = np.abs(pixels - shapes.COLOURS[name]).sum(axis=2) < 40
                assert mask[window(box)].sum() == mask.sum() == pytest.approx(box[2:].prod(), 0.15)


def test_boxes_are_cut_to_their_picture_and_those_outside_are_named(tmp_path):
    def edit(document):
        boxes = [[100, 100, 50, 50], [130, 0, 50, 50], [500, 0, 50, 50]]
        for annotation, box in zip(document["annotations"], boxes, strict=False):
            annotation["bbox"] = box

    warnings = []
    samples = read(
        shapes.write_coco(tmp_path / "set", ["apple"], 5, edit), ["Apple"], warnings.append
    )

    assert samples[0].boxes[0] * shapes.SIDE == pytest.approx([100, 100, 40, 40])
    assert [s.names.tolist() for s in samples[:3]] == [["Apple"], [IGNORED], []]
    [warning] = warnings
    assert "2 of 5 boxes are mostly outside" in warning and "1.png, which is 140×140" in warning


def test_a_picture_that_cannot_be_read_is_named(tmp_path):
    folder, warnings = shapes.write_coco(tmp_path / "set", ["apple"], 2), []
    (folder / "0.png").write_text("no picture")
    assert len(read(folder, warn=warnings.append)) == 1 and "0.png" in warnings[0]
    (folder / "1.png").write_text("no picture")
    with pytest.raises(DataError, match="no picture can be read"):
        read(folder, warn=warnings.append)


def test_exemplars_are_balanced_and_survive_the_profile_unchanged(tmp_path):
    samples = read(shapes.write_coco(tmp_path / "common", ["apple"], 40))
    samples += read(shapes.write_coco(tmp_path / "rare", ["bolt", "apple"], 3))
    samples[-1] = samples[-1].with_boxes(np.array([[0, 0, 0.1, 0.1]]), [IGNORED])
    chosen = exemplars.choose(samples, ["apple", "bolt"], 0)
    assert (len(chosen), sum("bolt" in sample.names for sample in chosen)) == (10, 3)

    exemplars.save(chosen, 112, tmp_path / "once.npz")
    exemplars.save(once := exemplars.load(tmp_path / "once.npz"), 112, tmp_path / "twice.npz")
    for first, saved, again in zip(
        chosen, once, exemplars.load(tmp_path / "twice.npz"), strict=True
    ):
        assert isinstance(again, Sample) and again.source == saved.source
        assert again.names.tolist() == first.names.tolist() and (again.boxes == first.boxes).all()
