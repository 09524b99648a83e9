"""The `owl` command. Each command imports its libraries when it runs, so that help is quick."""

import signal
import sys

import typer

from owl_ros.cli import (
    agent,
    bench,
    classes,
    console,
    doctor,
    evaluate,
    fit,
    label,
    objects,
    profiles,
)
from owl_ros.errors import REFUSED, OwlError
from owl_ros.terminal import fail

app = typer.Typer(
    help="Open-world perception for ROS 2: known, discovered or unknown, learned without labels.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(agent.demo)
app.command(epilog=agent.ARGUMENT_HELP)(agent.run)
app.command()(console.console)
app.command()(label.label)
app.command()(fit.fit)
app.command()(profiles.embed)
app.command()(evaluate.evaluate)
app.command()(doctor.doctor)
app.command()(bench.bench)
app.add_typer(profiles.app, name="profile")
app.add_typer(classes.app, name="classes")
app.add_typer(objects.app, name="objects")


def main() -> None:
    # Leaving by an exception lets a command save its state, or remove a half-made profile.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="owl")
    except (OwlError, OSError) as error:
        fail(str(error))
        sys.exit(REFUSED)
