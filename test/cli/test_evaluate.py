import json
import re

import numpy as np
import pytest

from owl_ros.learning.learners import LEARNERS
from support.command import owl
from support.things import KNOWN, labelled, write_classes

STRANGERS = ["<b>gear", "$hinge^$", "idler", "jack", "杯"]
QUICK = ("--seeds", 1, "--protocol", "U5")


@pytest.fixture
def features(tmp_path):
    train, test = labelled(KNOWN, range(30)), labelled([*KNOWN, *STRANGERS], range(100, 200))
    rows, split = train + test, ["train"] * len(train) + ["test"] * len(test)
    np.savez(tmp_path / "f.npz", features=rows.x, label=rows.y, split=split)
    return tmp_path / "f.npz"


def test_every_learner_is_compared_with_the_controls(features, tmp_path):
    result = owl("evaluate", features, *QUICK, cwd=tmp_path)

    results = json.loads((tmp_path / "owl-report/results.json").read_text())
    owm = {method["method"]: method["mean_owm"] for method in results["methods"]}
    assert min(owm[name] for name in LEARNERS) > max(v for m, v in owm.items() if "no learn" in m)
    assert owm["whitened means, told the labels"] == 1
    assert re.search(rf"^adaptive +{owm['adaptive']:.3f} ±0.000 \(5\)", result.stdout, re.M)
    assert "too small for U5" in results["notes"][0]


def test_repeated_options_give_each_distinct_combination(features, tmp_path):
    choices = "--learner ncm --learner fevm --detector softmax --detector energy"
    choices += " --management second --management labels"

    result = owl("evaluate", features, *QUICK, *choices.split(), "--json", cwd=tmp_path)

    owm = {method["method"]: method["mean_owm"] for method in json.loads(result.stdout)["methods"]}
    for name in ("ncm", "ncm, detector energy", "fevm"):
        frozen = owm.pop(f"{name.replace('ncm', 'Algorithm 1')}, no learning")
        assert owm.pop(f"{name}, told the labels") > 0.9 > frozen
        assert owm.pop(f"{name}, unmanaged, second partition") != frozen
    assert list(owm) == ["whitened means, told the labels"]


def test_the_detectors_true_positive_rate_is_a_choice(features, tmp_path):
    rates = ["--true-positive-rate", "0.95", "--true-positive-rate", "0.5"]

    result = owl("evaluate", features, *QUICK, "--learner", "ncm", *rates, "--json", cwd=tmp_path)
    refusal = owl("evaluate", features, "--true-positive-rate", "80", code=2, cwd=tmp_path)

    constants = {m["method"]: m.get("constants") for m in json.loads(result.stdout)["methods"]}
    assert constants["ncm, true positive rate 0.5"]["threshold"] > constants["ncm"]["threshold"]
    assert "at most 1, not 80" in refusal.stderr


def test_plain_class_folders_give_a_page_with_pictures_that_needs_no_other_file(profile, tmp_path):
    dataset = write_classes(tmp_path / "set", [f"<b>=Küche 杯{name}" for name in KNOWN], range(40))
    options = ["--profile", profile.folder, "--learner", "adaptive", "--out", tmp_path / "out"]

    result = owl("evaluate", dataset, *QUICK, *options)

    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "3 classes play the unknowns" in result.stderr
    assert "<b>" not in page
    assert re.search(r'<img alt="&lt;b&gt;=Küche 杯\w+" title="[^"]+" src="data:image/jpeg', page)
    assert set(re.findall(r'(?:src|href)="(\w*)', page)) == {"data"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--learner", "svm"], "There are: adaptive, fevm"),
        (["--gate", "svm3"], "There are: svm5, svm1, none"),
        (["--size", 64], "is embedded already"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(features, tmp_path, options, cause):
    assert cause in owl("evaluate", features, *options, cwd=tmp_path, code=2).stderr
    assert not (tmp_path / "owl-report").exists()
