"""`owl demo --mode objects`: an agent learns the things on a desk from a hand-held camera."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from owl_ros.arrays import Array
from owl_ros.demo.poster import stack_rows
from owl_ros.learning import Verdicts
from owl_ros.msg import ClassEvent, Label, LabelArray
from owl_ros.nodes.clients.listener import run_and_listen
from owl_ros.nodes.launch.plan import make_plan
from owl_ros.pipeline.drawing import draw
from owl_ros.sources.video import Video
from owl_ros.terminal import console, warn

_CLIPS = Path(__file__).with_name("photos")
_PRINT_EVERY = 4  # Frames between two printed lines

_out = console()


def run_objects_demo() -> Array:
    """Replays two clips with a restart in between, prints the labels, and returns the picture."""
    make_plan({"mode": "objects"}).prepare()
    _out.print("The real nodes in objects mode, with the default settings, over DDS on loopback.")
    with TemporaryDirectory(prefix="owl-demo-") as folder:
        arguments = {"mode": "objects", "state": f"{folder}/demo.db", "log_level": "warn"}
        _out.print("\nA hand-held camera looks over a desk.", style="bold")
        first = _replay_clip(_CLIPS / "desk-first.mp4", arguments)
        _out.print("\nAfter a restart, on other frames, with learning off.", style="bold")
        again = _replay_clip(_CLIPS / "desk-again.mp4", arguments | {"learning": False})
    before = "1. The first frame and the last. Green is known, orange unknown and blue discovered"
    after = "2. After a restart, on frames that it has never seen"
    return stack_rows({before: [first[0], first[-1]], after: [again[0], again[len(again) // 2]]})


def _replay_clip(clip: Path, arguments: Mapping[str, Any]) -> list[Array]:
    """Replays a clip to a new agent in lock step, and returns its frames with the labels drawn."""
    frames, drawn = iter(Video(clip, warn)), list[Array]()
    _out.print(f"  {'frame':<6} {'unknown':<8} {'discovered':<11} known", style="dim")
    replay = {"namespace": "owl_demo", "source": str(clip), "lock_step": True}
    with closing(run_and_listen({**arguments, **replay})) as messages:
        for message in messages:
            if isinstance(message, LabelArray):
                if not len(drawn) % _PRINT_EVERY:
                    _print_frame(len(drawn) + 1, message.labels)
                drawn.append(_draw(next(frames).pixels, message.labels))
            elif message.type == ClassEvent.DISCOVERED:
                suggestion = f', perhaps "{message.suggested_name}"'
                _out.print(f"  * Discovered the class {message.name}{suggestion}", style="bold")
    return drawn


def _print_frame(number: int, labels: Sequence[Label]) -> None:
    kinds = Counter(label.kind for label in labels)
    known = ", ".join(sorted({label.name for label in labels if label.kind == Label.KNOWN}))
    _out.print(f"  {number:<6} {kinds[Label.UNKNOWN]:<8} {kinds[Label.DISCOVERED]:<11} {known}")


def _draw(pixels: Array, labels: Sequence[Label]) -> Array:
    def each(field: str) -> list[Any]:
        return [getattr(label, field) for label in labels]

    boxes = np.reshape([[b.x, b.y, b.width, b.height] for b in each("box")], (-1, 4))
    verdicts = Verdicts(*(np.array(each(field)) for field in ("class_id", "score", "novelty")))
    return draw(pixels, boxes, verdicts, each("name"), each("suggested_name"))
