import runpy
from pathlib import Path

import pytest
import yaml

from owl_ros.nodes.launch.plan import make_plan
from owl_ros.settings import ARGUMENTS, NODES, ClassifierSettings, ExtractorSettings
from owl_ros.settings_base import parse_min_score


def test_the_reference_files_are_current():
    files = runpy.run_path(str(Path(__file__).parents[1] / "docs/reference.py"))["FILES"]
    for path, text in files.items():
        assert path.read_text(encoding="utf-8") == text(), "run `make reference`"


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_default_typed_as_text_is_the_default(name):
    settings = ARGUMENTS[name]
    typed = settings.parse({name: settings.default_text(name)})
    assert getattr(typed, name) == getattr(settings.parse({}), name)


def test_a_name_means_the_same_in_every_node():
    for settings in NODES.values():
        for name, field in settings.model_fields.items():
            other = ARGUMENTS[name].model_fields[name]
            assert (field.default, field.description) == (other.default, other.description)


@pytest.mark.parametrize("text", ["/a,/b", "/a, /b,", "[/a, /b]", "['/a', \"/b\"]", "/a,/b,/a"])
def test_a_list_may_be_typed_in_any_usual_way(text):
    assert ExtractorSettings.parse({"image_topic": text}).image_topic == ("/a", "/b")


@pytest.mark.parametrize(
    ("given", "names"),
    [
        ('["nuts, salted", cup]', ("nuts, salted", "cup")),
        ("cup, 'nuts, salted'", ("cup", "nuts, salted")),
        ('["nuts, salted"]', ("nuts, salted",)),
        (["nuts, salted"], ("nuts, salted",)),
        ('"person,child"', ("person", "child")),
        ("men's shoe, child's toy", ("men's shoe", "child's toy")),
        ('12" ruler,6" nail', ('12" ruler', '6" nail')),
    ],
)
def test_quotes_around_a_name_keep_its_comma(given, names):
    settings = ClassifierSettings.parse({"classes": given, "never_learn": given})
    assert settings.classes == settings.never_learn == names


@pytest.mark.parametrize(
    "given",
    [
        '0.5,"nuts, salted"=0.3',
        "[0.5, 'nuts, salted': 0.3]",
        '["0.5", "nuts, salted=0.3"]',
        [0.5, "nuts, salted=0.3"],
        ['0.5,"nuts, salted"=0.3'],
        {"": 0.5, "nuts, salted": 0.3},
    ],
)
def test_min_score_takes_a_name_with_a_comma(given):
    text = ClassifierSettings.parse({"min_score": given}).min_score
    assert parse_min_score(text) == {"": 0.5, "nuts, salted": 0.3}


def test_a_name_with_a_comma_reaches_a_node_from_an_argument_or_a_params_file(tmp_path):
    given = {"classes": '["nuts, salted", cup]', "min_score": '0.5,"nuts, salted"=0.3'}
    lines = ["/**:", "  ros__parameters:", *(f"    {n}: {text}" for n, text in given.items())]
    (tmp_path / "p.yaml").write_text("\n".join(lines))

    for arguments in (given, {"params_file": str(tmp_path / "p.yaml")}):
        processes = make_plan({"mode": "objects", **arguments}).processes
        [sent] = [each.ros_arguments for each in processes if each.executable == "classifier"]
        pairs = (argument.split(":=") for argument in sent if ":=" in argument)
        settings = ClassifierSettings.pick({name: yaml.safe_load(text) for name, text in pairs})
        assert settings.classes == ("nuts, salted", "cup")
        assert parse_min_score(settings.min_score)["nuts, salted"] == 0.3
