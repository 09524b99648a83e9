"""Scores objects mode on simulated patrols, through `owl label` with the default settings.

    python -m benchmarks.rooms.patrol DATA CACHE [--objects tuning] [--seeds 1] [NAME:=VALUE ...]

It prints a Markdown table, with a row for each patrol and the mean of each room.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.outputs import cache_in, label
from benchmarks.rooms import patrol_scores
from benchmarks.rooms.layout import STYLES
from benchmarks.rooms.recordings import PATROL_CLASSES, SEEDS, TOPICS, Recordings
from owl_ros.arrays import unit
from owl_ros.learning.metrics import b_cubed
from owl_ros.pipeline.offline import label_source
from owl_ros.pipeline.profiles import open_profile

COLUMNS = {
    "found": "Found",
    "precision": "Precision",
    "b_cubed": "B³",
    "score": "Score",
    "with_labels": "Score with labels",
    "classes": "Classes",
    "kinds": "Kinds",
    "new_kinds_kept_apart": "New kinds kept apart",
    "new_kinds": "of",
}


def b_cubed_with_labels(bag: Path, truth: dict, values: dict[str, str]) -> float:
    """Returns the second lap's B³ if each box takes the kind of the nearest labelled sighting.

    This supervised reference has the agent's boxes, embeddings and whitening. The labelled
    sightings are those of the first lap, and for a kind that arrives later, those of earlier
    frames.
    """
    project = open_profile(values.get("profile", "objects")).learner().project
    lines = []
    for result in label_source(bag, {**values, "mode": "objects", "learning": False}, print):
        points = project(unit(result.regions.embeddings))
        pairs = zip(result.regions.boxes, points, strict=True)
        lines.append({"labels": [{"box": box, "point": point} for box, point in pairs]})
    seen = [each for each in patrol_scores.match(truth, lines) if each.counts and each.label]
    points = np.stack([each.label["point"] for each in seen])
    kinds, laps, frames = (
        np.array([getattr(s, n) for s in seen]) for n in ("kind", "lap", "frame")
    )
    is_told = (laps == 0) | (~np.isin(kinds, kinds[laps == 0]) & (frames[:, None] > frames))
    nearest = np.where(is_told, points @ points.T, -1).argmax(axis=1)
    return b_cubed(kinds[laps == 1], kinds[nearest][laps == 1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--objects", choices=SEEDS, default="report")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_intermixed_args()
    recordings = Recordings(options.data, options.cache)
    cache_in(options.cache / "outputs")
    settings = [*TOPICS, f"classes:={','.join(PATROL_CLASSES)}", *options.settings]

    def row(title: str, figures: dict[str, float]) -> None:
        print(f"| {title} | {' | '.join(f'{figures[n]:.3g}' for n in COLUMNS)} |", flush=True)

    print(f"| | {' | '.join(COLUMNS.values())} |\n|{'---|' * (len(COLUMNS) + 1)}")
    for room in STYLES:
        every = defaultdict(list)
        for seed in SEEDS[options.objects][: options.seeds]:
            bag, truth = recordings.patrol(room, options.objects, seed)
            figures = patrol_scores.score(truth, label(bag, *settings))
            values = dict(setting.split(":=") for setting in settings)
            figures["with_labels"] = figures["found"] * b_cubed_with_labels(bag, truth, values)
            row(f"{room}, seed {seed}", figures)
            for name, figure in figures.items():
                every[name].append(figure)
        row(f"**{room}**", {name: np.mean(figures) for name, figures in every.items()})


if __name__ == "__main__":
    main()
