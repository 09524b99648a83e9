"""Measures discovery on a robot's tour: a 30 Hz video of COIL objects, with unmarked hard cuts.

    python -m benchmarks.frames.tour COIL --cache FOLDER [--split report] [--seeds 5]

The first run embeds about 9,000 frames for each seed. It prints a Markdown table.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.frames.coil import RATE, Coil, draw, read_arguments
from owl_ros.learning.metrics import owm
from owl_ros.learning.verdicts import FIRST_DISCOVERED_ID

VISITS = 5  # To each object
RUNS = {
    "`adaptive`": ("adaptive", {}),
    "`adaptive`, with key frames": ("adaptive", {"key_frames": True}),
    "`adaptive`, on every fourth frame": ("adaptive", {"every": 4}),
    "`adaptive`, `track_similarity:=1`": ("adaptive", {"track_similarity": 1}),
    "`fevm`": ("fevm", {}),
    "`fevm`, `track_similarity:=1`": ("fevm", {"track_similarity": 1}),
}


def tour(coil: Coil, split: str, seed: int, learner: str, options: dict) -> list[float]:
    """Runs one tour, and returns its figures.

    They are the OWM of the last third, the classes at the end, the classes ever created, the median
    seconds to a class, and the share of frames whose label changes.
    """
    known, new = draw(split, seed)
    first = VISITS * seed if split == "report" else 0  # Tuning reuses its visits, to go faster.
    stops = [(thing, first + number) for thing in known + new for number in range(VISITS)]
    stops = np.random.default_rng(seed).permutation(stops).tolist()
    clips = (coil.visit(*stop) for stop in stops)
    visit, given, memory = coil.play(clips, coil.profile(known, learner), **options)

    things = np.array(stops)[visit, 0]
    true = np.array([known.index(thing) if thing in known else -1 for thing in things])
    waits, changes = [], []
    for thing in new:
        rows = np.flatnonzero(things == thing)
        wait = _wait(thing, rows, things, given)
        waits.append(wait * options.get("every", 1) / RATE)
        before, after = rows[wait:-1], rows[wait + 1 :]
        changes += (given[before] != given[after])[visit[before] == visit[after]].tolist()
    last = slice(2 * len(given) // 3, None)
    return [
        owm(things[last].astype(str), true[last], given[last]),
        len(memory.discovered()),
        memory.next_discovered_id() - FIRST_DISCOVERED_ID,
        np.median(waits),
        np.mean(changes),
    ]


def _wait(thing: int, rows: np.ndarray, things: np.ndarray, given: np.ndarray) -> int:
    """Counts an object's frames until it gets a discovered class that is mostly its own."""
    own = [
        class_id
        for class_id in set(given[rows].tolist())
        if class_id >= FIRST_DISCOVERED_ID and (things[given == class_id] == thing).mean() > 0.5
    ]
    return int(np.append(np.isin(given[rows], own), True).argmax())


def main() -> None:
    arguments = read_arguments(__doc__)
    coil = Coil(arguments.coil, arguments.cache)

    print("| | OWM | Worst seed | Classes | Ids used | Seconds to a class | Label changes |")
    print("|---|---|---|---|---|---|---|")
    for title, run in RUNS.items():
        with threadpool_limits(1, "blas"):
            seeds = np.array([tour(coil, arguments.split, s, *run) for s in range(arguments.seeds)])
        score, _, ids, seconds, changes = seeds.mean(axis=0)
        classes = ", ".join(f"{count:.0f}" for count in seeds[:, 1])
        print(
            f"| {title} | {score:.3f} | {seeds[:, 0].min():.3f} | {classes} | {ids:.0f} "
            f"| {seconds:.1f} | {changes:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
