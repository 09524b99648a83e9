"""Writes the files that list the settings, from owl_ros/settings.py: `make reference`."""

import json
from collections.abc import Iterable
from pathlib import Path

from owl_ros.settings import ARGUMENTS, NODES, PARAMETERS, LaunchSettings

ROOT = Path(__file__).parents[1]

_YAML_TOP = """\
# Every parameter of the agent, at its default. Copy this file, change it, and pass it:
#   ros2 launch owl_ros agent.launch.py params_file:=my_robot.yaml
# Launch arguments override it. `make reference` writes it from owl_ros/settings.py.
/**:
  ros__parameters:"""

_PAGE_TOP = """\
<!-- `make reference` writes this page from owl_ros/settings.py. -->
# Parameters

Every name here is an argument of both `ros2 launch owl_ros agent.launch.py` and `owl run`:

```bash
owl run image_topic:=/front/image_raw/compressed,/rear/image_raw/compressed device:=cuda
```

A wrong name or value is refused before any node starts. A list is written with commas.

To keep them in a file, copy [config/agent.yaml](../config/agent.yaml) and pass it as `params_file`.
Its sections may be `/**` or a node's name. A name means the same in every node that has it, so it
takes one value. Arguments override the file.

The [glossary](glossary.md) explains terms such as *residual*, *key frame* and *lock step*.

`ros2 param set` changes a parameter marked **live** at once. The others can be set while the node
is unconfigured, and are refused with that reason at any other time.

Some arguments change the defaults of others:

| With | The default becomes |
|---|---|
| `source` | `image_topic:=replay/image`, so that a live camera stays out, and `image_reliability:=reliable` |
| `protocol` | `learn_every:=100`, the paper's batch, `track_similarity:=1.0` and `min_sharpness:=0.0` |
| `state` | `model_cache` and `pause_file` next to the state file |
"""  # noqa: E501


def _groups() -> dict[str, list[str]]:
    """The parameters' names by section: one for each node, and one for those that nodes share."""
    groups: dict[str, list[str]] = {"Several nodes": []}
    for name in PARAMETERS:
        nodes = _nodes_with(name)
        groups.setdefault(nodes[0].title() if len(nodes) == 1 else "Several nodes", []).append(name)
    return groups


def _nodes_with(name: str) -> list[str]:
    return [node for node, settings in NODES.items() if name in settings.model_fields]


def params_file() -> str:
    """The text of config/agent.yaml."""
    lines = [_YAML_TOP]
    for title, names in _groups().items():
        lines += ["", f"    # ---- {title} ----"]
        for name in names:
            settings = PARAMETERS[name]
            field, allowed = settings.model_fields[name], settings.allowed(name)
            obvious = allowed in ("text", "names", "true, false")
            lines += [
                f"    # {field.description}",
                f"    {name}: {json.dumps(field.default)}" + ("" if obvious else f"  # {allowed}"),
            ]
    return "\n".join(lines) + "\n"


def arguments() -> str:
    """The text of config/arguments.json, which the launch file declares its arguments from."""
    pairs = {n: [s.default_text(n), s.model_fields[n].description] for n, s in ARGUMENTS.items()}
    entries = (f"{json.dumps(name)}: {json.dumps(pair)}" for name, pair in pairs.items())
    return "{\n" + ",\n".join(entries) + "\n}\n"


def page() -> str:
    """The text of docs/parameters.md."""
    sections = {"Launch only": list(LaunchSettings.model_fields), **_groups()}
    return _PAGE_TOP + "".join(f"\n## {t}\n\n{_table(names)}" for t, names in sections.items())


def _table(names: Iterable[str]) -> str:
    rows = ["| Name | Default | Values | Meaning |\n|---|---|---|---|\n"]
    for name in names:
        settings, nodes = ARGUMENTS[name], _nodes_with(name)
        default = settings.default_text(name)
        cells = [
            f"`{name}`" + (" **live**" if settings.is_live(name) else ""),
            default and f"`{default}`",
            settings.allowed(name),
            f"{settings.model_fields[name].description}"
            + (f" Nodes: {', '.join(nodes)}." if len(nodes) > 1 else ""),
        ]
        rows.append(f"| {' | '.join(cells)} |\n")
    return "".join(rows)


FILES = {
    ROOT / "config/agent.yaml": params_file,
    ROOT / "config/arguments.json": arguments,
    ROOT / "docs/parameters.md": page,
}

if __name__ == "__main__":
    for path, text in FILES.items():
        path.write_text(text(), encoding="utf-8")
