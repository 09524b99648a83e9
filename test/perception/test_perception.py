import gc
import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from owl_ros import OwlError, Perception
from owl_ros.cli import app
from owl_ros.storage.state import StateFile
from support import room, stage
from support.command import assignments
from support.room import Prop
from support.things import EAGER, KNOWN, NEW, picture, write_stream

PROPS = {"cup": Prop(-0.6), "gear": Prop(0), "key": Prop(0.6)}
DESK = stage.scene(cup=(60, 100, 90, 90), gear=(270, 190, 100, 100), key=(480, 300, 80, 80))
K = np.reshape(stage.calibration().k, (3, 3))


def owl_json(*arguments):
    """Each line that a command prints."""
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    return list(map(json.loads, result.stdout.splitlines()))


def owl_label(source, **settings):
    """Each frame's labels. A key that the JSON leaves out is None."""
    absent = dict.fromkeys(["position", "extent", "object_id", "mask"])
    lines = owl_json("label", source, *assignments(settings))
    return [[absent | label for label in line["labels"]] for line in lines]


def dicts(results):
    return list(map(asdict, results))


def names(labels):
    """From left to right."""
    return [label.name for label in sorted(labels, key=lambda label: label.box)]


def pose_of(view):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("x", -np.pi / 2).as_matrix(), (view.x, 0, 1)
    return pose


def walk(perception, views, start=1.0, **options):
    for index, view in enumerate(views):
        pixels, depth = room.render(view)
        stamp = start + index * room.PERIOD
        yield perception.label(pixels, stamp, depth, K, pose_of(view), **options)


@pytest.fixture
def frames(profile):
    with Perception(profile=profile.folder) as perception:
        yield perception


@pytest.fixture
def objects(calibrated_profile):
    with Perception(profile=calibrated_profile.folder) as perception:
        yield perception


@pytest.mark.parametrize("key_frames", [False, True])
def test_frames_mode_gives_the_labels_and_classes_of_owl_label(profile, tmp_path, key_frames):
    write_stream(tmp_path / "in", ["cup", *NEW], range(20))
    settings = {"profile": profile.folder, "key_frames": key_frames, **EAGER}
    files = sorted((tmp_path / "in").iterdir(), key=lambda file: int(file.name.split("_")[0]))

    with Perception(**settings, state=tmp_path / "python.db") as perception:
        labels = [dicts(perception.label(file)) for file in files]
        classes = dicts(perception.classes())

    assert labels == owl_label(tmp_path / "in", **settings, state=tmp_path / "owl.db")
    assert labels[-1][0]["kind"] == "discovered"
    assert [classes] == owl_json("classes", "list", "--state", tmp_path / "owl.db")


@pytest.mark.parametrize("key_frames", [False, True])
def test_objects_mode_gives_the_labels_masks_and_map_of_owl_label(
    calibrated_profile, tmp_path, key_frames
):
    views = room.pan(PROPS, count=12)
    settings = {"profile": calibrated_profile.folder, "masks": True, "key_frames": key_frames}

    with Perception(**settings, map_frame="map", state=tmp_path / "python.db") as perception:
        labels = list(map(dicts, walk(perception, views)))
        found = dicts(perception.find("cup"))
        assert [each.object_id for each in perception.objects()] == [1, 2, 3]

    bag, state = room.write(tmp_path / "bag", views), tmp_path / "owl.db"
    assert labels == owl_label(bag, **settings, **room.SETTINGS, state=state)
    assert all(label["object_id"] and label["mask"] and label["position"] for label in labels[-1])
    assert [found] == owl_json("objects", "find", "cup", "--state", state)
    assert found[0]["name"] == "cup"


def test_a_photo_is_labelled_as_if_it_were_the_only_one_and_disturbs_no_video(
    calibrated_profile, objects, tmp_path
):
    video = [stage.scene(cup=(60 + 5 * step, 100, 90, 90)) for step in range(4)]
    Image.fromarray(DESK).save(tmp_path / "desk.png")
    [alone] = owl_label(tmp_path / "desk.png", profile=calibrated_profile.folder)

    with Perception(profile=calibrated_profile.folder) as undisturbed:
        for frame in video:
            assert dicts(objects.label(DESK, learn=False)) == alone
            assert objects.label(frame) == undisturbed.label(frame)


def test_similar_photos_in_a_row_keep_their_own_names(frames):
    def flavour(name, view):
        return np.uint8(0.72 * picture("carton", view) + 0.28 * picture(name))

    for name in ("vanilla", "cherry"):
        frames.teach(name, [flavour(name, 0)])
    shown = ["vanilla"] * 6 + ["cherry"]

    assert [frames.label(flavour(name, 0), learn=False)[0].name for name in shown] == shown


def test_without_learning_the_memory_does_not_change(calibrated_profile, tmp_path):
    state, more = tmp_path / "s.db", PROPS | {"coat": Prop(0, 1.6)}

    def content():
        with closing(sqlite3.connect(state)) as db, closing(sqlite3.connect(":memory:")) as copy:
            db.backup(copy)
            copy.execute("UPDATE state SET save_id = 0")  # Each save draws a new one.
            return list(copy.iterdump())

    with Perception(profile=calibrated_profile.folder, map_frame="map", state=state) as perception:
        list(walk(perception, room.pan(PROPS)))
        perception.save()
        before = content()

        *_, last = walk(perception, room.pan(more, count=14), start=3.0, learn=False)
        perception.save()

        assert sorted(label.object_id or 0 for label in last) == [0, 1, 2, 3]
        assert content() == before


def test_what_is_taught_is_in_the_state_file_for_the_command_line(profile, tmp_path):
    state = tmp_path / "s.db"
    write_stream(tmp_path / "gears", ["gear"], range(3))
    write_stream(tmp_path / "in", NEW, [50])
    (tmp_path / "s.db.model").write_bytes(b"a model that lacks what is taught")

    with Perception(profile=profile.folder, state=state) as perception:
        perception.teach("gear", tmp_path / "gears")
        perception.teach("hinge", picture("hinge"))
        added = perception.teach("Hinge", np.stack([picture("hinge", v) for v in (1, 2)]), add=True)
        perception.teach("idler", (Image.fromarray(picture("idler", v)) for v in range(3)))

    assert (added.name, added.class_id, added.sightings, added.taught) == ("hinge", 30001, 3, True)
    assert not (tmp_path / "s.db.model").exists()
    labels = owl_label(tmp_path / "in", profile=profile.folder, state=state)
    assert [label["name"] for [label] in labels] == list(NEW)


@pytest.mark.parametrize("learn", [False, True])
def test_a_label_teaches_its_own_box_even_after_other_pictures(objects, learn):
    _, gear, key = sorted(objects.label(DESK, learn=learn), key=lambda label: label.box)
    objects.label(stage.scene(coat=(200, 100, 150, 150)), learn=learn)

    objects.teach("sprocket", gear)
    objects.ignore(key)

    assert names(objects.label(DESK, learn=False)) == ["cup", "sprocket"]


def test_a_person_cannot_be_taught_from_a_label(objects):
    [person] = objects.label(stage.scene(person=(200, 100, 150, 300)), learn=False)

    with pytest.raises(OwlError, match="never_learn"):
        objects.teach("Ann", person)


def test_each_edit_governs_the_next_label(frames):
    def seen():
        return [
            label.name for name in NEW[:2] for label in frames.label(picture(name), learn=False)
        ]

    gear, hinge = (frames.teach(n, [picture(n, view) for view in range(4)]) for n in NEW[:2])
    assert frames.preview("twin", [picture("gear", v) for v in range(4, 8)]).nearest_name == "gear"
    assert frames.rename("GEAR", "cog").class_id == gear.class_id
    assert seen() == ["cog", "hinge"]
    frames.ignore(hinge)
    assert seen() == ["cog"]
    assert "hinge" in frames.undo()
    frames.merge("hinge", into=gear.class_id)
    assert seen() == ["cog", "cog"]
    frames.forget("cog")
    assert seen() == ["unknown", "unknown"]
    assert [each.name for each in frames.classes()] == list(KNOWN)
    assert "forgotten" in [each.status for each in frames.classes(include_ended=True)]


def test_an_edit_reaches_a_mapped_object_at_once(calibrated_profile):
    with Perception(profile=calibrated_profile.folder, map_frame="map") as perception:
        *_, last = walk(perception, views := room.pan(PROPS))
        perception.teach("sprocket", sorted(last, key=lambda label: label.box)[1])
        [labels] = walk(perception, views[-1:], start=3.0, learn=False)

        assert names(labels)[1] == perception.find("sprocket")[0].name == "sprocket"


def test_every_form_of_a_picture_gives_the_same_label(frames, tmp_path):
    pixels, exif = picture("cup", 3), Image.Exif()
    exif[0x0112] = 3  # Upside down
    Image.fromarray(pixels[::-1, ::-1]).save(file := tmp_path / "cup.png", exif=exif)
    bgr, read_only = np.ascontiguousarray(pixels[..., ::-1]), np.broadcast_to(pixels, pixels.shape)
    forms = [bgr[..., ::-1], np.asfortranarray(pixels), read_only, file, str(file)]
    forms += [Image.open(file), Image.fromarray(pixels).convert("RGBA")]

    expected = frames.label(pixels, learn=False)

    assert expected[0].name == "cup"
    assert [frames.label(form, learn=False) for form in forms] == [expected] * len(forms)


def test_every_form_of_depth_and_intrinsics_gives_the_same_position(objects):
    pixels, millimetres = room.render(room.View(0, {"cup": Prop(0.4)}))
    holed = np.where(np.arange(640) % 7, millimetres / 1000, np.inf)
    forms = [(millimetres, K), (holed, K.ravel()), (millimetres[::2, ::2], [500, 500, 320, 240])]

    for depth, intrinsics in forms:
        [label] = objects.label(pixels, depth=depth, intrinsics=intrinsics, learn=False)
        assert label.position == pytest.approx([0.4, 0, 2], abs=0.01)


def test_wrong_calls_name_their_cause_and_change_nothing(frames, tmp_path):
    rgb, depth, k = picture("gear"), np.ones((32, 32)), (30, 30, 16, 16)
    (tmp_path / "text.png").write_text("no picture")
    [unknown] = frames.label(rgb, learn=False)
    label, teach = frames.label, frames.teach
    calls = {
        r"shape \(32, 32\).*grey": lambda: label(rgb[..., 0]),
        "RGBA": lambda: label(np.zeros((8, 8, 4), np.uint8)),
        "channels first": lambda: label(rgb.transpose(2, 0, 1)),
        "one picture at a time": lambda: label([rgb, rgb]),
        "uint8, and has float64": lambda: label(rgb / 255),
        "is empty": lambda: label(rgb[:0]),
        "of the type NoneType": lambda: label(None),
        "absent.png.*No such file": lambda: label(tmp_path / "absent.png"),
        "text.png.*not a picture": lambda: label(tmp_path / "text.png"),
        "stamp must be a number of seconds": lambda: label(rgb, 1_700_000_000 * 10**9),
        "needs the camera's intrinsics": lambda: label(rgb, depth=depth),
        "aligned": lambda: label(rgb, 0, depth[:16], k),
        "is int32": lambda: label(rgb, 0, depth.astype(np.int32), k),
        "Divide millimetres": lambda: label(rgb, 0, depth * 2000, k),
        "intrinsics must be": lambda: label(rgb, 0, depth, K.T),
        "inside the picture of 32x32": lambda: label(rgb, 0, depth, K),
        "must be positive": lambda: label(rgb, 0, depth, (0, 30, 16, 16)),
        r"4x4 matrix.*\(7,\)": lambda: label(rgb, 0, depth, k, np.ones(7)),
        "pose is not finite": lambda: label(rgb, 0, depth, k, np.eye(4) * np.nan),
        "last row": lambda: label(rgb, 0, depth, k, pose_of(room.View(1, {})).T),
        "mirrors": lambda: label(rgb, 0, depth, k, np.diag([1, 1, -1, 1])),
        "a pose needs.*map_frame": lambda: label(rgb, 0, depth, k, np.eye(4)),
        "objects needs.*map_frame": frames.objects,
        "no examples": lambda: teach("gear", []),
        "picture 1 must have the type uint8": lambda: teach("gear", [rgb, rgb / 255]),
        "absent.png cannot be read": lambda: teach("gear", [rgb, tmp_path / "absent.png"]),
        "text.png: the data is damaged": lambda: teach("gear", tmp_path / "text.png"),
        "not both": lambda: teach("gear", [rgb, unknown]),
        "that this Perception returned": lambda: teach("gear", type(unknown)(**asdict(unknown))),
        "must be a string": lambda: teach([rgb], "gear"),
        'called "cup" already': lambda: teach("cup", rgb),
        'no class called "gear"': lambda: frames.forget("gear"),
        "unknown has no class": lambda: frames.rename(unknown, "gear"),
        "Pass state=": frames.save,
        "Did you mean classes": lambda: Perception(clases=["cup"]),
        "'console' is a setting of the ROS nodes": lambda: Perception(console=True),
    }

    for cause, call in calls.items():
        with pytest.raises(OwlError, match=cause):
            call()

    assert [each.name for each in frames.classes()] == list(KNOWN)
    assert label(rgb) == [unknown]


def test_a_state_is_in_use_until_it_is_closed_or_dropped(profile, tmp_path):
    settings = {"profile": profile.folder, "state": tmp_path / "s.db"}
    first = Perception(**settings)
    with pytest.raises(OwlError, match=r"s\.db is in use"):
        Perception(**settings)

    first.close()
    first.close()
    with pytest.raises(OwlError, match="closed"):
        first.label(picture("gear"))
    Perception(**settings).label(picture("gear"))
    gc.collect()

    with closing(StateFile(settings["state"], profile)) as state:
        assert len(state.memory.residuals) == 1


def test_without_a_state_no_file_is_written(frames, ros_home):
    frames.teach("gear", picture("gear"))
    frames.close()

    assert not ros_home.exists()


def test_the_package_loads_no_library_and_perception_loads_no_ros(profile):
    script = f"""
import sys, owl_ros
assert not {{"numpy", "pydantic"}} & set(sys.modules)
import numpy
owl_ros.Perception(profile={str(profile.folder)!r}).label(numpy.zeros((8, 8, 3), "uint8"))
assert not {{"rclpy", "owl_ros.msg", "sensor_msgs", "torch"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_examples_of_the_manual(calibrated_profile, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    views, files = room.pan(PROPS), {"desk.png": DESK}
    for step, name in enumerate(["mug/front.png", "mug/side.png", "more-mug/top.png"]):
        files[name] = stage.scene(gear=(220, 140, 200 - 20 * step, 200))
    for index, view in enumerate(views):
        files[f"colour/{index}.png"], files[f"depth/{index}.png"] = room.render(view)
    for name, pixels in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(name)
    np.save("stamps.npy", np.arange(len(views)) * room.PERIOD)
    np.save("poses.npy", list(map(pose_of, views)))
    page = (Path(__file__).parents[2] / "docs/python.md").read_text("utf-8")
    page = page.replace('mode="objects"', f"profile={str(calibrated_profile.folder)!r}")

    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), got := {})

    assert names(got["labels"]) == ["cup", "my mug", "unknown"]
    assert got["names"] == ["cup", "table", "my mug"]
    assert got["best"].position == pytest.approx(PROPS["cup"].centre, abs=0.05)
    assert names(got["after"]) == ["cup", "my mug", "shed key"]
    assert "RGBA" in got["message"]
    truth, predicted = got["y"][1500:], np.array(got["predicted"])
    assert np.mean(predicted[truth < 7] == truth[truth < 7].astype(str)) > 0.7
    assert any(name.startswith("discovered") for name in predicted[truth >= 7])
