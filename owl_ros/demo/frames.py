"""The entry point of `owl demo`, and its frames mode.

An agent learns new things from photos, is restarted, and recognises them in new views.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from owl_ros.arrays import Array
from owl_ros.demo.objects import run_objects_demo
from owl_ros.demo.poster import poster
from owl_ros.demo.replay import Discovery, LabelledView, Result, replay_views
from owl_ros.demo.views import views
from owl_ros.errors import OwlError, describe
from owl_ros.learning import Kind
from owl_ros.nodes.launch.isolation import isolate_dds
from owl_ros.nodes.launch.plan import make_plan
from owl_ros.terminal import console
from owl_ros.vision.image.pictures import COLOURS, jpeg

# Views of each photo. The grass gets few, to show that a new thing can also stay unknown.
FIRST_VISIT = {"cat": 4, "coffee": 4, "bottles": 4, "table": 55, "tissue": 50, "grass": 2}
SECOND_VISIT = {"cat": 4, "coffee": 4, "bottles": 4, "table": 10, "tissue": 10, "grass": 6}
KNOWN_THRESHOLD = 0.7

_out = console()


def run_demo(out: Path, mode: str) -> None:
    """Runs this mode's demo with DDS on loopback, and writes its picture to `out`."""
    if out.suffix.lower() not in (".jpg", ".jpeg") or not out.parent.is_dir():
        raise OwlError(f"--out {out} must name a .jpg file in a folder that exists")
    isolate_dds()
    picture = run_objects_demo() if mode == "objects" else _run_photos()
    try:
        out.write_bytes(jpeg(picture))
    except OSError as error:
        raise OwlError(f"{out} cannot be written: {describe(error)}") from None
    _out.print(f"\nThe picture is in {out}")


def _run_photos() -> Array:
    """Runs the frames demo, and returns its picture."""
    make_plan({}).prepare()  # Or its progress bar would land in the middle of a table.
    rng = np.random.default_rng(3)
    _out.print("The real nodes, over DDS on loopback, on views of six photos. ImageNet is known.")
    _out.print("The threshold is raised, so that a weak match to an ImageNet class is unknown:")
    _out.print(f"  known_threshold:={KNOWN_THRESHOLD} (default: the profile's own)")

    with TemporaryDirectory(prefix="owl-demo-") as folder:
        arguments = {
            "state": f"{folder}/demo.db",
            "known_threshold": KNOWN_THRESHOLD,
            "never_learn": "",  # No photo shows a person.
            "log_level": "warn",
        }
        _out.print("\nFirst visit. The agent gets pixels only, never a photo's name.", style="bold")
        first = list(_print_results(replay_views(views(FIRST_VISIT, rng), arguments)))
        _out.print("\nAfter a restart, on new views, with learning off.", style="bold")
        arguments["learning"] = False
        again = list(_print_results(replay_views(views(SECOND_VISIT, rng), arguments)))
    return poster(first, again)


def _print_results(results: Iterable[Result]) -> Iterator[Result]:
    """Passes the results on, and prints each discovery and each run of frames with one label."""
    _out.print(f"  {'frames':<7} {'photo':<8} {'verdict':<11} {'name':<17} score", style="dim")
    run: list[LabelledView] = []
    for result in results:
        if run and (isinstance(result, Discovery) or _run_key(result) != _run_key(run[0])):
            _print_run(run)
            run = []
        if isinstance(result, LabelledView):
            run.append(result)
        else:
            _out.print(
                f"  * Discovery at frame {result.number}: {result.event.sightings} unknown "
                f"sightings become the class {result.event.name}",
                style=f"bold {_colour(Kind.DISCOVERED)}",
            )
        yield result
    if run:
        _print_run(run)


def _run_key(labelled: LabelledView) -> tuple[str, int]:
    """What the frames of one printed line have in common."""
    return labelled.view.photo, labelled.label.class_id


def _print_run(run: list[LabelledView]) -> None:
    frames = f"{run[0].number}" + (f"-{run[-1].number}" if len(run) > 1 else "")
    kind, score = Kind(run[0].label.kind), np.mean([labelled.label.score for labelled in run])
    name = "" if kind is Kind.UNKNOWN else run[0].label.name
    _out.print(
        f"  {frames:<7} {run[0].view.photo:<8} {kind.name.lower():<11} {name:<17} {score:.2f}",
        style=_colour(kind),
    )


def _colour(kind: Kind) -> str:
    return "rgb({},{},{})".format(*COLOURS[kind])
