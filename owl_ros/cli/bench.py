"""`owl bench`: runs the speed benchmark, and prints its figures."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from rich.table import Table
from typer import Option

from owl_ros.cli.options import Assignments, Classes, Device, Json, Mode, ProfileName
from owl_ros.cli.validation import node_values
from owl_ros.errors import SettingError
from owl_ros.terminal import console

_PHOTO = Path(__file__).parents[1] / "demo/photos/bottles.jpg"
_RUNS = {
    "moving": "Agent, moving camera",
    "still": "Agent, still scene",
    "every_frame": "Agent, key frames off",
    "baseline": "Baseline",
    "baseline_still": "Baseline, still scene",
}
_MAX_STOLEN_CORES = 0.05  # If a virtual machine loses more to its host, the run is unreliable.
# The settings that the benchmark sets itself
_RESERVED = ("source", "image_topic", "namespace", "role", "state", "params_file", "key_frames")


def bench(
    settings: Assignments = None,
    mode: Mode = "",
    classes: Classes = None,
    profile: ProfileName = "",
    device: Device = "auto",
    source: Annotated[
        Path | None, Option(help="The picture, video or bag that the simulated camera sees.")
    ] = None,
    seconds: Annotated[float, Option(min=1, max=600, help="Length of each measurement.")] = 20,
    as_json: Json = False,
) -> None:
    """Time the agent against a plain PyTorch node, and against the bare network."""
    values = node_values(settings, mode=mode, classes=classes, profile=profile, device=device)
    if taken := [name for name in _RESERVED if name in values]:
        raise SettingError(f"owl bench sets {taken[0]} itself")

    from owl_ros.bench.measurement import measure
    from owl_ros.nodes.launch.plan import make_plan

    make_plan(values).prepare()
    figures = measure(source or _PHOTO, values, seconds)
    if as_json:
        print(json.dumps(figures))
        return
    out = console()
    out.print(
        f"\n{figures['network']} on {figures['device']} (threads: {figures['threads']}) takes "
        f"{figures['network_ms']:.1f} ms. Frames are 640x480, at 30 Hz."
    )
    if (fast := figures["fast_camera_hz"]) > 30:
        out.print(f"With key frames off, and for the baseline, the camera runs at {fast:.0f} Hz.")
    out.print(_table(figures["runs"]))
    for line in _ratios(figures):
        out.print(line)


def _table(runs: dict[str, dict[str, float]]) -> Table:
    table = Table("", box=None, pad_edge=False)
    for title in ("Labels/s", "Fresh/s", "Latency", "95th pct.", "Oldest", "Cores"):
        table.add_column(title, justify="right")
    for name in filter(runs.__contains__, _RUNS):
        run = runs[name]
        times = (f"{run[key]:.0f} ms" for key in ("latency_ms", "latency_p95_ms", "oldest_ms"))
        rates = (f"{run[key]:.1f}" for key in ("labels_per_second", "fresh_per_second"))
        table.add_row(_RUNS[name], *rates, *times, f"{run['cores']:.2f}")
    return table


def _ratios(figures: dict[str, Any]) -> Iterator[str]:
    """Sentences that compare the agent with the bare network and with the baseline."""
    runs, network = figures["runs"], figures["network_ms"]
    moving, rate = runs["moving"], runs["every_frame"]["labels_per_second"]
    yield (
        f"\nWith a moving camera, {moving['labelled']:.1%} of the frames get labels, of which "
        f"{moving['non_empty']:.1%} are not empty."
    )
    yield (
        f"Against the network's own labels for each frame, they have a precision of "
        f"{moving['precision']:.2f} and a recall of {moving['recall']:.2f}."
    )
    yield (
        f"Propagated labels are at most {moving['oldest_ms'] / network:.1f} times the network's "
        f"time old, and 99% of labels at most {moving['age_p99_ms'] / network:.1f} times."
    )
    yield f"With key frames off, the agent has {rate * network / 1000:.0%} of the bare loop's rate."
    if "baseline" in runs:
        yield f"That is {rate / runs['baseline']['labels_per_second']:.2f} times the baseline's."
        share = runs["still"]["cores"] / runs["baseline_still"]["cores"]
        yield f"A still scene takes {share:.0%} of the baseline's CPU time."
    yield (
        f"Classifying a region among {figures['known_classes']} known and 1000 discovered classes "
        f"takes {figures['classify_ms']:.2f} ms, {figures['classify_ms'] / network:.1%} of the "
        "network's time."
    )
    yield (
        f"The first label comes {figures['first_label_seconds']:.1f} s after the start, and the "
        f"nodes take {figures['memory_mb']:.0f} MB of memory."
    )
    if (stolen := figures["stolen_cores"]) > _MAX_STOLEN_CORES:
        yield f"This virtual machine lost {stolen:.2f} cores to its host. Run the benchmark again."
