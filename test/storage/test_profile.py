import json
import shutil

import pytest

from owl_ros.errors import ProfileError
from owl_ros.storage.profile import Profile, replacing


def edit(**fields):
    def change(folder):
        manifest = json.loads((folder / "profile.json").read_text())
        (folder / "profile.json").write_text(json.dumps(manifest | fields))

    return change


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def copy(profile, tmp_path):
    return shutil.copytree(profile.folder, tmp_path / "copy")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "profile.json").unlink(), "has no profile.json"),
        (lambda folder: (folder / "profile.json").write_text("{"), "invalid JSON"),
        (lambda folder: (folder / "blocks.onnx").unlink(), "blocks.onnx is missing"),
        (lambda folder: (folder / "fevm.npz").write_bytes(b"x"), "fevm.npz does not match"),
        (edit(format=3), "newer than this owl_ros reads"),
        (edit(fingerprint="0"), "do not match its fingerprint"),
        (edit(classes=["a", "b"]), "not those that it was fitted on"),
        (
            edit(classes=list(reversed(["apple", "bolt", "cup", "door", "easel", "person"]))),
            "not those",
        ),
        (edit(backbones=[]), "backbones"),
    ],
)
def test_a_damaged_profile_is_refused_and_left_alone(copy, damage, cause):
    damage(copy)
    before = contents(copy)

    with pytest.raises(ProfileError, match=cause):
        Profile.load(copy)
    assert contents(copy) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_copy_that_went_through_windows_loads(copy, profile, encoding):
    manifest = copy / "profile.json"
    manifest.write_bytes(manifest.read_text().replace("\n", "\r\n").encode(encoding))
    (copy / "Thumbs.db").touch()

    assert Profile.load(copy).examples.names == profile.examples.names


def test_a_failed_replacement_leaves_the_old_profile(copy):
    before = contents(copy)

    with pytest.raises(KeyboardInterrupt), replacing(copy) as folder:
        (folder / "half").touch()
        raise KeyboardInterrupt

    assert contents(copy) == before
    assert list(copy.parent.iterdir()) == [copy]


def test_a_folder_with_other_files_is_never_replaced(copy):
    (copy / "thesis.tex").touch()

    with pytest.raises(ProfileError, match=r"thesis\.tex is not part of"), replacing(copy):
        pytest.fail("it went ahead")


def test_a_deeply_nested_manifest_is_refused(tmp_path):
    (tmp_path / "profile.json").write_text("[" * 50_000)

    with pytest.raises(ProfileError, match="nested more than 32 levels"):
        Profile.load(tmp_path)
