"""Teaches the kitchen's two mugs at first sight, and ignores three of its classes.

    python -m benchmarks.teaching.kitchen DATA CACHE [NAME:=VALUE ...]

It prints a Markdown table for each.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.outputs import cache_in
from benchmarks.rooms.recordings import Recordings
from benchmarks.rooms.walk_scores import is_at
from benchmarks.teaching.operator import Operated
from owl_ros.vision.image.boxes import iou

MUGS = ("white mug", "floral mug")
DELAY = 3.0  # Seconds after a click from which a mug is scored
IGNORED = 3


def teach_mugs(recordings: Recordings, agent: Operated, bag: Path) -> Counter:
    """Counts each mug's boxes by name, and the other boxes that take either name."""
    things, counts, clicked = recordings.inventory("kitchen"), Counter(), {}
    for frame, line in zip(recordings.walk_frames("kitchen"), agent.replay(bag), strict=True):
        to_camera = Rotation.from_quat(frame.orientation).inv()
        places = {mug: to_camera.apply(things[mug] - frame.position) for mug in MUGS}
        for label in line["labels"]:
            if not (mug := next((m for m in MUGS if is_at(label, places[m])), None)):
                counts.update(others=bool(clicked), taken=label["name"] in MUGS)
            elif mug not in clicked and agent.click(label, mug):
                clicked[mug] = frame.seconds
            elif frame.seconds >= clicked.get(mug, np.inf) + DELAY:
                counts.update({mug: 1, (mug, label["name"]): 1})
    return counts


def ignore_classes(start: Callable[..., Operated], bag: Path, ranks: tuple[int, ...]) -> Counter:
    """Replays, ignores the discovered classes of these ranks by labels, and replays again.

    A thing counts as reported again if any label overlaps a box that its class had the first time.
    """
    with TemporaryDirectory() as folder:
        with closing((agent := start(state=f"{folder}/s.db")).pipeline):
            first, memory = list(agent.replay(bag)), agent.pipeline.session.memory
            for label in (labels := [label for line in first for label in line["labels"]]):
                label["class_id"] = memory.resolve_id(label["class_id"])
            seen = Counter(label["class_id"] for label in labels if label["class_id"] >= 30000)
            ignored = [seen.most_common()[rank][0] for rank in ranks]
            for class_id in ignored:
                agent.admin.ignore(class_id)
            held = {e.example_id for r in memory.discovered() for e in r.exemplars}
        with closing((agent := start(state=f"{folder}/s.db")).pipeline):
            counts, tracks = Counter(frames=len(first)), set()
            for old, new in zip(first, agent.replay(bag), strict=True):
                boxes = [
                    np.reshape([x["box"] for x in line["labels"]], (-1, 4)) for line in (old, new)
                ]
                same = iou(*boxes) >= 0.9
                is_ignored = np.array([x["class_id"] in ignored for x in old["labels"]], bool)
                again = same[is_ignored].any(axis=1)
                tracks |= {
                    (old["stamp"], x["track_id"])
                    for x, i in zip(old["labels"], is_ignored, strict=True)
                    if i
                }
                counts.update(before=is_ignored.any(), after=again.any())
                counts.update(boxes=is_ignored.sum(), again=again.sum(), others=(~is_ignored).sum())
                counts["hidden"] += (~same[~is_ignored].any(axis=1)).sum()
            classes = agent.pipeline.session.memory.discovered()
            gained = (e for r in classes for e in r.exemplars if e.example_id not in held)
            counts["gained"] = sum((e.stamp, e.track_id) in tracks for e in gained)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("settings", nargs="*")
    options = parser.parse_args()
    recordings = Recordings(options.data, options.cache)
    cache_in(options.cache / "outputs")
    bag, values = recordings.walk("kitchen"), dict(s.split(":=") for s in options.settings)

    c = teach_mugs(recordings, Operated(values), bag)
    print("| | Boxes | With the name |\n|---|---|---|")
    for mug in MUGS:
        print(f"| {mug} | {c[mug]} | {c[mug, mug] / c[mug]:.1%} |")
    print(f"| Other boxes | {c['others']} | {c['taken'] / c['others']:.1%} |\n", flush=True)

    print(
        "| Classes, by rank | Frames with them, before | After | Their boxes reported again "
        f"| Other boxes hidden | Pictures gained by others |\n|{'---|' * 6}"
    )
    for ranks in (range(first, first + IGNORED) for first in (0, IGNORED)):
        c = ignore_classes(lambda **more: Operated(values | more), bag, tuple(ranks))
        print(
            f"| {ranks[0] + 1} to {ranks[-1] + 1} | {c['before'] / c['frames']:.1%} "
            f"| {c['after'] / c['frames']:.1%} "
            f"| {c['again']} of {c['boxes']} | {c['hidden']} of {c['others']} | {c['gained']} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
