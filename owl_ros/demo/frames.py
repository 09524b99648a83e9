"""`owl demo`: an agent meets new things, is restarted, and meets them again."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from owl_ros.arrays import Array
from owl_ros.demo.objects import run_objects_demo
from owl_ros.demo.poster import poster
from owl_ros.demo.replay import Discovery, Seen, replay_views
from owl_ros.demo.views import views
from owl_ros.errors import OwlError, describe
from owl_ros.learning import Kind
from owl_ros.nodes.launch.isolation import isolate_dds
from owl_ros.nodes.launch.plan import make_plan
from owl_ros.terminal import console
from owl_ros.vision.image.pictures import COLOURS, jpeg

# Views of each photo. The grass is only glimpsed, to show that no class claims all that is new.
FIRST_VISIT = {"cat": 4, "coffee": 4, "bottles": 4, "table": 55, "tissue": 50, "grass": 2}
SECOND_VISIT = {"cat": 4, "coffee": 4, "bottles": 4, "table": 10, "tissue": 10, "grass": 6}
KNOWN_THRESHOLD = 0.7

_out = console()


def run_frames_demo(out: Path, mode: str = "frames") -> None:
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
    make_plan({}).prepare()  # Or its progress bar would land in the middle of a table.
    rng = np.random.default_rng(3)
    _out.print("The real nodes, over DDS on loopback, on a film of six photos. ImageNet is known.")
    _out.print("So that a rough likeness to an ImageNet class counts as unknown, this is raised:")
    _out.print(f"  known_threshold:={KNOWN_THRESHOLD} (default: the profile's own)")

    with TemporaryDirectory(prefix="owl-demo-") as folder:
        arguments = {
            "state": f"{folder}/demo.db",
            "known_threshold": KNOWN_THRESHOLD,
            "never_learn": "",  # No photo shows a person.
            "log_level": "warn",
        }
        _out.print("\nFirst visit. The agent gets pixels only, never a photo's name.", style="bold")
        first = list(_narrate(replay_views(views(FIRST_VISIT, rng), arguments)))
        _out.print("\nAfter a restart, on new views, with learning off.", style="bold")
        again = list(
            _narrate(replay_views(views(SECOND_VISIT, rng), arguments | {"learning": False}))
        )

    return poster(
        [news for news in first if isinstance(news, Seen)],
        [news for news in first if isinstance(news, Discovery)],
        [news for news in again if isinstance(news, Seen)],
    )


def _narrate(story: Iterable[Seen | Discovery]) -> Iterator[Seen | Discovery]:
    """Prints a line for each discovery, and for each run of frames with one verdict."""
    _out.print(f"  {'frames':<7} {'photo':<8} {'verdict':<11} {'name':<17} score", style="dim")
    run: list[Seen] = []
    for news in story:
        if run and (isinstance(news, Discovery) or _gist(news) != _gist(run[0])):
            _print_run(run)
            run = []
        if isinstance(news, Seen):
            run.append(news)
        else:
            _out.print(
                f"  * Discovery at frame {news.number}: {news.event.sightings} unknown sightings "
                f"become the class {news.event.name}",
                style=f"bold {_colour(Kind.DISCOVERED)}",
            )
        yield news
    if run:
        _print_run(run)


def _gist(seen: Seen) -> tuple[str, int]:
    return seen.view.photo, seen.label.class_id


def _print_run(run: list[Seen]) -> None:
    frames = f"{run[0].number}" + (f"-{run[-1].number}" if len(run) > 1 else "")
    kind, score = Kind(run[0].label.kind), np.mean([seen.label.score for seen in run])
    name = "" if kind is Kind.UNKNOWN else run[0].label.name
    _out.print(
        f"  {frames:<7} {run[0].view.photo:<8} {kind.name.lower():<11} {name:<17} {score:.2f}",
        style=_colour(kind),
    )


def _colour(kind: Kind) -> str:
    return "rgb({},{},{})".format(*COLOURS[kind])
