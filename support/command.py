"""The installed `owl` command."""

import json
import subprocess

from owl_ros.nodes.launch.installed import installed

OWL = installed("bin/owl")


def assignments(values):
    return [f"{name}:={value}" for name, value in values.items()]


def owl(*arguments, code=0, prefix=(), **options):
    command = [*prefix, OWL, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert "Traceback" not in result.stderr, result.stderr
    assert result.returncode == code, result.stderr
    return result


def label(source, *arguments):
    """The one label of each frame."""
    lines = owl("label", source, "--json", *arguments).stdout.splitlines()
    return [json.loads(line)["labels"][0] for line in lines]
