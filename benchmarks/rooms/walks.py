"""Scores objects mode on the two hand-held walks, through `owl label` with default settings.

    python -m benchmarks.rooms.walks DATA CACHE [NAME:=VALUE ...]

It prints a Markdown table for each walk, and writes a labelled video to CACHE/WALK.mp4.
"""

import argparse
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from benchmarks.outputs import cache_in, label
from benchmarks.rooms import walk_scores
from benchmarks.rooms.recordings import TOPICS, Recordings

SHARES = {  # Each column's counts
    "Exactly one label": ("one_label", "in_view"),
    "With a class": ("with_class", "in_view"),
    "Commonest class": ("same_class", "classed"),
    "Class purity": ("of_its_kind", "in_its_classes"),
}


def report(name: str, recordings: Recordings, lines: list[dict]) -> None:
    """Prints a walk's table, with a row for each object of its inventory and one for all."""

    def row(title: str, counts: Mapping[str, int]) -> None:
        shares = (f"{counts[a] / counts[b]:.0%}" if counts[b] else "" for a, b in SHARES.values())
        print(f"| {title} | {counts['in_view']} | {' | '.join(shares)} |")

    boxes = [len(line["labels"]) for line in lines]
    print(f"\n{name}: {np.mean(boxes):.1f} boxes a frame, and {max(boxes)} at most\n")
    print(f"| | Frames in view | {' | '.join(SHARES)} |\n|{'---|' * (len(SHARES) + 2)}")
    frames, total = list(recordings.walk_frames(name)), Counter()
    for thing, counts in walk_scores.score(frames, recordings.inventory(name), lines).items():
        row(thing, counts)
        total.update(counts)
    row("**All**", total)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("settings", nargs="*")
    options = parser.parse_args()
    recordings = Recordings(options.data, options.cache)
    cache_in(options.cache / "outputs")
    for name in ("kitchen", "desk"):
        video = ("--video", options.cache / f"{name}.mp4")
        report(name, recordings, label(recordings.walk(name), *TOPICS, *video, *options.settings))


if __name__ == "__main__":
    main()
