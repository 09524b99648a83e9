"""A program written against a release keeps working: no line of interface.txt may change or go."""

import inspect
import json
import re
from dataclasses import fields
from pathlib import Path

import typer.main

import owl_ros
from owl_ros import learning
from owl_ros.cli import app
from owl_ros.pipeline.admin.requests import Affected, Preview
from owl_ros.settings import ARGUMENTS, NODES
from support import room
from support.command import assignments, owl
from support.ros import eventually
from support.things import write_stream

ROOT = Path(__file__).parents[2]
PINNED = Path(__file__).with_name("interface.txt").read_text("utf-8").splitlines()
PREVIEW = {  # What docs/python.md documents of a preview
    Preview: ("verdict", "is_warning", "nearest_name", "accuracy", "affected"),
    Affected: ("class_id", "name", "taken", "total"),
}


def check(kinds, found):
    pinned, found = {line for line in PINNED if line.split()[0] in kinds}, set(found)
    assert not pinned - found, "this breaks programs that were written against a release"
    assert not found - pinned, "add to interface.txt what is to be kept working for good"


def definitions():
    """Whole, since even a new field changes a type on the wire."""
    for path in [*ROOT.glob("msg/*.msg"), *ROOT.glob("srv/*.srv")]:
        lines = (" ".join(line.partition("#")[0].split()) for line in path.read_text().splitlines())
        if not path.name.startswith("Internal") or path.stem in ("InternalParcel", "InternalModel"):
            yield f"type {path.name}: {'; '.join(filter(None, lines))}"


def settings():
    for name, owner in ARGUMENTS.items():
        yield f"argument {name}:={owner.default_text(name)} ({owner.allowed(name)})"
    for node, owner in NODES.items():
        yield from (f"parameter {node} {n}{' live' * owner.is_live(n)}" for n in owner.model_fields)


def commands(command, path="owl"):
    yield f"command {path}"
    for position, option in enumerate(command.params):
        named = option.opts[0].startswith("-")
        for spelling in option.opts + option.secondary_opts if named else [f"<{position}>"]:
            yield f"command {path} {spelling}{' required' * option.required}"
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


def python():
    yield from (f"python {name}" for name in learning.__all__)
    yield from (f"python Kind.{kind.name} = {kind.value}" for kind in learning.Kind)
    for name in ("kind", *(field.name for field in fields(learning.Verdicts))):
        assert len(getattr(learning.Verdicts([0], [1], [0]), name)) == 1
        yield f"python Verdicts.{name}"
    yield from (f"python owl_ros.{getattr(owl_ros, name).__name__}" for name in owl_ros.__all__)
    for result in (owl_ros.Label, owl_ros.ClassInfo, owl_ros.MappedObject):
        yield from (f"python {result.__name__}.{field.name}" for field in fields(result))
    for result, names in PREVIEW.items():
        yield from (f"python {result.__name__}.{f.name}" for f in fields(result) if f.name in names)
    members = [
        (f"{owner.__name__}.{name}", getattr(owner, name))
        for owner in (learning.Agent, owl_ros.Perception)
        for name in vars(owner)
        if not name.startswith("_") or name in ("__enter__", "__exit__")
    ]
    yield from (f"python {name}" for name, _ in members)
    for method in (m for name, m in members if callable(m) and "__" not in name):
        taken = [p for p in inspect.signature(method).parameters.values() if p.name != "self"]
        for position, parameter in enumerate(taken):
            bare = parameter.replace(annotation=parameter.empty)
            yield f"python {method.__qualname__} {position} {bare}"


def graph(node, namespace):
    names = [("topic", *pair) for pair in node.get_topic_names_and_types()]
    names += [("service", *pair) for pair in node.get_service_names_and_types()]
    for kind, name, [message_type] in names:
        public = re.fullmatch(rf"{namespace}/(\w+)", name)
        if public and not message_type.startswith("vision_msgs"):
            yield f"{kind} {public[1]} {message_type}"


def test_messages_and_services():
    check({"type"}, definitions())


def test_launch_arguments_and_parameters():
    check({"argument", "parameter"}, settings())


def test_the_command_line():
    check({"command"}, commands(typer.main.get_command(app)))


def test_python():
    check({"python"}, python())


def test_the_keys_of_json_output(profile, calibrated_profile, tmp_path):
    write_stream(tmp_path / "in", ["cup"], [0])
    state = ("--state", tmp_path / "s.db", "--json")
    line = json.loads(owl("label", tmp_path / "in", "--profile", profile.folder, *state).stdout)
    outputs = {
        "label": line,
        "classes.list": json.loads(owl("classes", "list", *state).stdout)[0],
        "profile.info": json.loads(owl("profile", "info", profile.folder, "--json").stdout),
    }

    bag = room.write(tmp_path / "bag", room.pan({"gear": room.Prop(0)}))
    state = ("--state", tmp_path / "map.db", "--json")
    settings = assignments({"profile": calibrated_profile.folder, "masks": "true", **room.SETTINGS})
    line = json.loads(owl("label", bag, *settings, *state).stdout.splitlines()[-1])
    outputs["label.labels"] = line["labels"][0]
    outputs["label.labels.mask"] = line["labels"][0]["mask"]
    outputs["objects.list"] = json.loads(owl("objects", "list", *state).stdout)[0]
    outputs["objects.find"] = json.loads(owl("objects", "find", "gear", *state).stdout)[0]

    check({"json"}, (f"json {name} {key}" for name, keys in outputs.items() for key in keys))


def test_topics_services_and_diagnostics_of_a_running_agent(start, probe):
    agent, nodes = start(use_composition="true"), ("extractor", "classifier", "manager")
    agent.await_manager()
    eventually(lambda: all(len(agent.health(node)) > 2 for node in nodes))
    keys = [f"diagnostic {node} {key}" for node in nodes for key in list(agent.health(node))[2:]]

    check({"topic", "service", "diagnostic"}, [*graph(probe.node, agent.namespace), *keys])
