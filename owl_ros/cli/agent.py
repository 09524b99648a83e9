"""`owl run` and `owl demo`: the commands that start the nodes."""

import os
import signal
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from owl_ros.cli.validation import parse_assignments
from owl_ros.errors import INTERRUPTED
from owl_ros.settings import ARGUMENTS

ARGUMENT_HELP = "\b\nArguments, with their defaults:\n" + "\n".join(
    f"  {name}:={settings.default_text(name)}\n      {settings.model_fields[name].description}"
    for name, settings in ARGUMENTS.items()
)


def run(
    arguments: Annotated[list[str] | None, Argument(metavar="[NAME:=VALUE]...")] = None,
) -> None:
    """Run the agent, as `ros2 launch owl_ros agent.launch.py` does."""
    # Nothing needs saving yet, and a KeyboardInterrupt inside an import would be a traceback.
    signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    from owl_ros.nodes.launch import supervisor
    from owl_ros.nodes.launch.plan import make_plan

    plan = make_plan(parse_assignments(arguments or []))
    plan.prepare()
    raise Exit(supervisor.run(plan))


def demo(
    out: Annotated[Path, Option(help="The summary picture to write.")] = Path("owl-demo.jpg"),
    mode: Annotated[str, Option(help="frames (on photos) or objects (on a video).")] = "frames",
) -> None:
    """Watch the agent learn new things from bundled pictures, and recall them after a restart."""
    from owl_ros.demo.frames import run_demo
    from owl_ros.settings import ProfileSettings

    run_demo(out, ProfileSettings.parse({"mode": mode}).mode)
