"""Replays simulated frames to the real nodes, and pairs each label with its frame."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from owl_ros.demo.views import View
from owl_ros.msg import ClassEvent, Label
from owl_ros.nodes.clients.listener import run_and_listen
from owl_ros.nodes.conversions import from_time
from owl_ros.sources.folder import RATE
from owl_ros.vision.image.pictures import jpeg


@dataclass(frozen=True)
class LabelledView:
    """A frame and the agent's label for it. `number` counts the frames from 1."""

    number: int
    view: View
    label: Label


@dataclass(frozen=True)
class Discovery:
    """A new class, and the `number` of the frame that led to it."""

    number: int
    event: ClassEvent


Result = LabelledView | Discovery


def replay_views(views: Sequence[View], arguments: Mapping[str, Any]) -> Iterator[Result]:
    """Starts an agent, replays the views in lock step, yields its results, and stops it."""
    with TemporaryDirectory(prefix="owl-demo-") as folder:
        for index, view in enumerate(views):
            Path(folder, f"{index}.jpg").write_bytes(jpeg(view.pixels, 95))
        replay = {"namespace": "owl_demo", "source": folder, "lock_step": True}
        with closing(run_and_listen({**arguments, **replay})) as messages:
            for message in messages:
                index = round(from_time(message.header.stamp) / 1e9 * RATE)
                if isinstance(message, ClassEvent):
                    yield Discovery(index + 1, message)
                else:
                    yield LabelledView(index + 1, views[index], message.labels[0])
