import json
import os
import socket
import sys

import numpy as np
import pytest

from support.bags import write_bag
from support.command import assignments, label, owl
from support.things import EAGER, KNOWN, NEW, embedding, picture, write_classes, write_stream

# Runs the script that follows it as on a robot with no torch and no network.
BARE_ROBOT = """
import runpy, sys
def forbid(event, arguments):
    assert not event.startswith(("socket.connect", "socket.getaddrinfo")), event
sys.addaudithook(forbid)
sys.modules.update(dict.fromkeys(["torch", "timm", "transformers", "huggingface_hub", "onnx"]))
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_label_prints_one_json_line_for_each_frame(profile, tmp_path):
    write_stream(tmp_path / "in", ["cup", "gear"], [0])

    result = owl("label", tmp_path / "in", "--profile", profile.folder, "--json")

    first, second = map(json.loads, result.stdout.splitlines())
    assert first["labels"][0].pop("score") > 0.5
    found = {"kind": "known", "class_id": 2, "name": "cup", "objectness": 1.0, "track_id": 1}
    assert first == {
        "index": 0,
        "source": "0_cup.png",
        "stamp": 0.0,
        "computed_at": 0.0,
        "labels": [found | {"box": [0, 0, 32, 32], "suggested_name": ""}],
    }
    assert (second["index"], second["stamp"]) == (1, pytest.approx(1 / 30))
    assert (second["labels"][0]["kind"], second["labels"][0]["class_id"]) == ("unknown", -1)
    assert not (tmp_path / "ros").exists()


def test_label_picks_a_bags_topic_and_prints_text_as_it_is(profile, tmp_path):
    bag = write_bag(
        tmp_path / "bag", "ros1", [("/a", 1, picture("cup")), ("/b", 2, picture("bolt"))]
    )
    write_stream(tmp_path / "in", ["[red]x"], [0])

    assert label(bag, "--profile", profile.folder, "--image-topic", "/b")[0]["name"] == "bolt"
    assert "0_[red]x.png" in owl("label", tmp_path / "in", "--profile", profile.folder).stdout


def test_classes_list_needs_no_profile_and_all_adds_the_retired(profile, tmp_path):
    write_stream(tmp_path / "in", NEW, range(12))
    state = ["--state", tmp_path / "s.db"]
    label(tmp_path / "in", "--profile", profile.folder, *state, *assignments(EAGER))
    write_stream(tmp_path / "more", ["zip", "key", "nut"], range(12))
    label(
        tmp_path / "more",
        "--profile",
        profile.folder,
        *state,
        *assignments(EAGER),
        "max_classes:=3",
    )

    in_use = json.loads(owl("classes", "list", *state, "--json").stdout)
    every = json.loads(owl("classes", "list", *state, "--json", "--all").stdout)

    assert [row["kind"] for row in in_use] == ["known"] * len(KNOWN) + ["discovered"] * 3
    assert {row["status"] for row in every if row not in in_use} == {"retired"}
    assert in_use[-1]["name"] in owl("classes", "list", *state).stdout


def test_embed_writes_features_with_labels_and_splits(profile, tmp_path):
    write_classes(tmp_path / "set/train", ["cup"], [0, 1])
    write_classes(tmp_path / "set/test", ["gear"], [2])

    owl("embed", tmp_path / "set", "--profile", profile.folder, "--out", tmp_path / "new/f.npz")

    archive = np.load(tmp_path / "new/f.npz")
    assert archive["label"].tolist() == ["cup", "cup", "gear"]
    assert archive["split"].tolist() == ["train", "train", "test"]
    assert np.allclose(archive["features"][2], embedding("gear", 2), atol=1e-5)


def test_profile_info_and_doctor_describe_a_profile(profile):
    facts = json.loads(owl("profile", "info", profile.folder, "--json").stdout)
    report = owl("doctor", "--profile", profile.folder, "--device", "cpu").stdout

    assert (facts["fingerprint"], facts["classes"]) == (profile.fingerprint, list(KNOWN))
    assert "ms for a 640x480 frame" in report.splitlines()[-1]
    assert "FAIL" in owl("doctor", "--profile", "/nowhere", code=2).stdout


def test_a_copied_profile_needs_no_torch_and_no_network(built_in_folder, tmp_path):
    write_stream(tmp_path / "in", ["cup"], [0])
    bare = (sys.executable, "-c", BARE_ROBOT)

    result = owl("label", tmp_path / "in", "--profile", built_in_folder, "--json", prefix=bare)

    assert json.loads(result.stdout)["index"] == 0
    assert (
        "owl profile build frames --out"
        in owl("label", tmp_path / "in", prefix=bare, code=2).stderr
    )


@pytest.mark.parametrize("hub_is_silent", [False, True])
def test_a_built_in_that_cannot_be_downloaded_says_how_to_build_it_elsewhere(
    tmp_path, hub_is_silent
):
    with socket.socket() as hub:
        hub.bind(("127.0.0.1", 0))
        if hub_is_silent:
            hub.listen()
        environment = {
            name: value for name, value in os.environ.items() if "proxy" not in name.lower()
        }
        environment |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
        }
        result = owl("run", code=2, env=environment)

    assert "cannot be reached" in result.stderr
    assert "owl profile build frames --out FOLDER" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "source=x"], "must have the form name:=value"),
        (["label", "/no/such"], "does not exist"),
        (["label", ".", "--mode", "depth"], "mode cannot be 'depth'"),
        (["classes", "list"], "there is no state file"),
        (["profile", "build", "faces"], "There are: frames"),
        (["fit", ".", "--out", "x", "--from", "frames", "--size", "64"], "takes no --size"),
    ],
)
def test_a_mistake_gets_one_message_and_code_2(arguments, cause):
    assert cause in owl(*arguments, code=2).stderr
