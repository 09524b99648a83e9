"""Teaches ten objects of each patrol by one click on the first lap, and scores the second.

    python -m benchmarks.teaching.patrol DATA CACHE [--seeds 5] [--merge] [NAME:=VALUE ...]

It prints a Markdown table, with a row for each patrol and one for each room.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.outputs import cache_in
from benchmarks.rooms import patrol_scores
from benchmarks.rooms.layout import STYLES
from benchmarks.rooms.recordings import PATROL_CLASSES, SEEDS, Recordings
from benchmarks.teaching.operator import Operated

TAUGHT = 10
GOAL = 0.9  # The share of an object's sightings that should carry its name


def plan_clicks(truth: dict, seed: int) -> dict[int, tuple[str, int]]:
    """By object id, the kind and the frame from which it is clicked.

    The objects are of different kinds, and there on both laps. The frame is a random one of those
    in the first lap that show the object whole, but for the last few.
    """
    rng, shown = np.random.default_rng(seed), {}
    for each in patrol_scores.match(truth, [{"labels": []}] * len(truth["frames"])):
        if each.counts:
            shown.setdefault((each.object_id, each.kind), ([], []))[each.lap].append(each.frame)
    candidates = [key for key, laps in shown.items() if all(laps)]
    by_kind = {candidates[i][1]: candidates[i][0] for i in rng.permutation(len(candidates))}
    return {
        object_id: (
            kind,
            int(rng.choice(shown[object_id, kind][0][:-3] or shown[object_id, kind][0])),
        )
        for kind, object_id in list(by_kind.items())[:TAUGHT]
    }


def run(agent: Operated, bag: Path, truth: dict, seed: int, merge: bool) -> Counter:
    """Returns the counts of the second lap. A name on an object's twin counts for nothing."""
    clicks = plan_clicks(truth, seed)
    waiting, lines = dict(clicks), []
    for index, line in enumerate(agent.replay(bag)):
        lines.append(line)
        for each in patrol_scores.match(truth | {"frames": [truth["frames"][index]]}, [line]):
            kind, start = waiting.get(each.object_id, ("", np.inf))
            is_due = each.lap == 0 and each.counts and each.label and index >= start
            if is_due and agent.click(each.label, kind, merge):
                del waiting[each.object_id]

    names = {kind for kind, _ in clicks.values()}
    second = [each for each in patrol_scores.match(truth, lines) if each.lap == 1]
    counts = Counter(objects=len(clicks), not_clicked=len(waiting))
    for object_id, (kind, _) in clicks.items():
        own = [each for each in second if each.object_id == object_id and each.counts]
        given = [each.label["name"] for each in own if each.label]
        counts.update(in_view=len(own), boxed=len(given), named=given.count(kind))
        counts["at_goal"] += given.count(kind) >= GOAL * max(len(given), 1)
    others = [
        e for e in second if e.label and e.object_id not in clicks and e.label["name"] != e.kind
    ]
    counts.update(others=len(others), taken=sum(each.label["name"] in names for each in others))
    swapped = (
        e.label["name"] in names - {e.kind} for e in second if e.label and e.object_id in clicks
    )
    counts["swapped"] = sum(swapped)
    return counts


def row(title: str, c: Counter) -> str:
    return (
        f"| {title} | {c['named'] / c['boxed']:.1%} | {c['named'] / c['in_view']:.1%} "
        f"| {c['at_goal']} of {c['objects']} | {c['not_clicked']} "
        f"| {c['swapped'] / c['boxed']:.1%} | {c['taken'] / c['others']:.1%} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--objects", choices=SEEDS, default="report")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--merge", action="store_true", help="Accept the merges that are offered.")
    options = parser.parse_intermixed_args()
    recordings = Recordings(options.data, options.cache)
    cache_in(options.cache / "outputs")
    values = {"classes": PATROL_CLASSES} | dict(s.split(":=") for s in options.settings)

    print(
        f"| | Boxes named | Sightings named | Objects at {GOAL:.0%} | Never clicked "
        f"| Another taught name | Other boxes that take a name |\n|{'---|' * 7}"
    )
    for room in STYLES:
        total = Counter()
        for seed in SEEDS[options.objects][: options.seeds]:
            bag, truth = recordings.patrol(room, options.objects, seed)
            counts = run(Operated(values), bag, truth, seed, options.merge)
            print(row(f"{room}, seed {seed}", counts), flush=True)
            total.update(counts)
        print(row(f"**{room}**", total), flush=True)


if __name__ == "__main__":
    main()
