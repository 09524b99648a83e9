import os
import subprocess
import sys

import pytest

from owl_ros.errors import ProfileError, SettingError
from owl_ros.nodes.launch.plan import executable_path, make_plan
from owl_ros.pipeline.profiles import check_settings, open_extractor
from owl_ros.pipeline.segmenter import open_segmenter
from owl_ros.settings import ExtractorSettings
from owl_ros.storage import locations
from owl_ros.storage.profile import sha256
from owl_ros.vision.masks.network import DECODER, ENCODER, FILES, MANIFEST, SegmenterManifest

DEPTH = {"depth_topic": "/depth"}


@pytest.mark.parametrize(
    ("values", "builds"),
    [
        ({}, ["objects-v2"]),
        ({"masks": True}, ["objects-v2", "masks"]),
        ({"masks": True, **DEPTH}, ["objects-v2"]),
        ({"masks": True, "mask_source": "network", **DEPTH}, ["objects-v2", "masks"]),
        ({"masks": True, "role": "manager"}, ["objects-v2"]),
        ({"masks": True, "mode": "frames"}, ["frames"]),
    ],
)
def test_the_network_is_built_only_for_an_agent_that_runs_it(values, builds):
    assert make_plan({"mode": "objects", **values}).builds == builds


def test_it_is_built_once_for_a_profile_of_ones_own(stage_profile):
    values = {"profile": str(stage_profile.folder), "masks": True}
    assert make_plan(values).builds == ["masks"]

    locations.built_in_profile("masks").mkdir(parents=True)

    assert make_plan(values).builds == []


def test_masks_from_depth_download_nothing(stage_profile):
    open_extractor(stage_profile, ExtractorSettings.parse({"masks": True, **DEPTH}))

    assert not locations.built_in_profile("masks").exists()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"mask_source": "network"}, "no masks:=true"),
        ({"masks": True, "mask_source": "depth"}, "needs a depth_topic"),
        ({"map_id": "lab"}, "no map_frame"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(stage_profile, values, cause):
    with pytest.raises(SettingError, match=cause):
        make_plan({"mode": "objects", **values})
    with pytest.raises(SettingError, match=cause):
        check_settings(stage_profile, ExtractorSettings.parse(values))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (ENCODER, None, "encoder.onnx is missing"),
        (DECODER, "half", "decoder.onnx does not match its checksum"),
        (MANIFEST, "{", "JSON"),
    ],
)
def test_a_damaged_folder_is_named_with_the_way_out(profile, name, content, cause):
    (folder := locations.built_in_profile("masks")).mkdir(parents=True)
    for file in FILES:
        (folder / file).write_text(file)
    checksums = {file: sha256(folder / file) for file in FILES}
    manifest = SegmenterManifest(encoder=profile.backbones[0], sha256=checksums)
    (folder / MANIFEST).write_text(manifest.model_dump_json())
    (folder / name).unlink()
    if content:
        (folder / name).write_text(content)

    with pytest.raises(ProfileError, match=f"damaged: .*{cause}.*`owl profile build masks`"):
        open_segmenter(ExtractorSettings())


def test_without_the_hub_it_says_where_to_copy_a_build(tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    command = [sys.executable, executable_path("owl"), "profile", "build", "masks"]

    result = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True)

    folder, message = locations.built_in_profile("masks"), " ".join(result.stderr.split())
    assert result.returncode and not folder.exists()
    assert f"`owl profile build masks --out FOLDER`, and copy that folder to {folder}" in message
