"""Scores masks and the object map on simulated patrols, with the default settings.

    python -m benchmarks.map.patrol DATA CACHE [--objects tuning] [--seeds 1] [--room tidy]

Each patrol is labelled three times: with exact poses, with noisy ones, and with one jump. It prints
each patrol's figures as JSON, and then those of each room.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.map import scores
from benchmarks.map.descriptions import DESCRIPTIONS
from benchmarks.map.runs import event_json, values_for
from benchmarks.outputs import cache_in
from benchmarks.rooms import bags, layout, patrol_scores
from benchmarks.rooms.recordings import PATROL_CLASSES, SEEDS, Recordings
from owl_ros.learning.memory.objects import ObjectEvent
from owl_ros.mapping.transforms import TransformBuffer
from owl_ros.pipeline.map.listing import Query
from owl_ros.pipeline.map.search import find
from owl_ros.pipeline.offline import label_source
from owl_ros.pipeline.profiles import open_profile
from owl_ros.pipeline.segmenter import open_segmenter
from owl_ros.pipeline.suggestions import picture_namer_of
from owl_ros.settings import ExtractorSettings
from owl_ros.storage.state import read_map
from owl_ros.vision.masks.instances import index_image

NOISE = 0.05, 2.0  # Standard deviations in each frame: metres along, and degrees about, each axis
JUMP = 0.3  # Metres
NETWORK_EVERY = 12  # The network for masks is slow, so it gets one frame in this many.
SUMS = ("changes", "reported", "single_moves", "ids_kept", "descriptions", "described_first")

Disturbance = Callable[[np.ndarray, int], None]  # Changes a frame's pose in place


def noise(rng: np.random.Generator) -> Disturbance:
    def disturb(pose: np.ndarray, frame: int) -> None:
        turn = Rotation.from_rotvec(rng.normal(0, NOISE[1], 3), degrees=True)
        pose[:3, :3] = turn.as_matrix() @ pose[:3, :3]
        pose[:3, 3] += rng.normal(0, NOISE[0], 3)

    return disturb


def jump(rng: np.random.Generator) -> Disturbance:
    """The poses are off in a random direction, until a random frame from which they are right."""
    until, angle = rng.integers(30, 2 * layout.LAP_FRAMES - 30), rng.uniform(0, 2 * np.pi)

    def disturb(pose: np.ndarray, frame: int) -> None:
        pose[:2, 3] += (frame < until) * JUMP * np.array([np.cos(angle), np.sin(angle)])

    return disturb


@contextmanager
def disturbed(disturb: Disturbance) -> Iterator[None]:
    """Changes every pose that TF gives."""
    lookup = TransformBuffer.lookup

    def changed(buffer: TransformBuffer, target: str, source: str, stamp: int) -> np.ndarray:
        disturb(
            pose := lookup(buffer, target, source, stamp),
            round((stamp / 1e9 - bags.START) * layout.RATE),
        )
        return pose

    TransformBuffer.lookup = changed
    try:
        yield
    finally:
        TransformBuffer.lookup = lookup


def with_exact_poses(bag: Path, truth: dict, state: Path) -> dict[str, float]:
    """Returns the figures of the labels, the masks, the events and the search."""
    values = values_for(state, classes=PATROL_CLASSES, masks=True)
    segmenter = open_segmenter(ExtractorSettings.pick(values))
    lines, events, images = [], [], defaultdict(dict)
    for index, result in enumerate(label_source(bag, values, print)):
        regions, lap = result.regions, truth["frames"][index]["lap"]
        pairs = enumerate(zip(regions.boxes, result.verdicts.class_id.tolist(), strict=True))
        lines.append({"labels": [{"row": r, "box": b, "class_id": c} for r, (b, c) in pairs]})
        events += [
            event_json(e) | {"lap": lap} for e in result.events if isinstance(e, ObjectEvent)
        ]
        images["depth"][index] = index_image(regions.masks, regions.boxes, regions.image_size)
        if index % NETWORK_EVERY == 0:
            masks = segmenter.segment(result.frame.pixels, regions.boxes)
            images["network"][index] = index_image(masks, regions.boxes, regions.image_size)

    overlaps = defaultdict(list)
    for seen in (s for s in patrol_scores.match(truth, lines) if s.counts and s.label):
        true = cv2.imread(str(bag.with_name("masks") / f"{seen.frame:03}.png"), 0) == seen.object_id
        for source in (source for source in images if seen.frame in images[source]):
            mask = images[source][seen.frame] == seen.label["row"] + 1
            overlaps[f"iou_{source}"].append((mask & true).sum() / (mask | true).sum())

    memory, namer = read_map(state), picture_namer_of(open_profile("objects"), "")
    things = [(DESCRIPTIONS[thing["kind"]], thing["centre"]) for thing in truth["laps"][1]]
    firsts = [
        scores.is_first(
            text, [o.to_json() for o in find(memory, Query(text), namer).objects], things
        )
        for text in dict(things)
    ]
    labels = patrol_scores.score(truth, lines)
    return {
        **{f"labels_{name}": labels[name] for name in ("found", "precision", "b_cubed", "score")},
        **{name: float(np.mean(each)) for name, each in overlaps.items()},
        **scores.events(truth, events),
        "descriptions": len(firsts),
        "described_first": sum(firsts),
    }


def measure(bag: Path, truth: dict, seed: int) -> dict[str, float]:
    def inventory(state: Path) -> dict[str, float]:
        return scores.inventory(
            truth, [o.to_json() for o in find(read_map(state), Query(), None).objects]
        )

    with TemporaryDirectory() as folder:
        state = Path(folder, "exact.db")
        figures = with_exact_poses(bag, truth, state) | inventory(state)
        for disturbance in (noise, jump):
            state = Path(folder, f"{disturbance.__name__}.db")
            # Without thumbnails, no time goes into names. The entries are the same.
            values = values_for(state, classes=PATROL_CLASSES, thumbnails=False)
            with disturbed(disturbance(np.random.default_rng(seed))):
                list(map(id, label_source(bag, values, print)))
            figures |= {f"{disturbance.__name__}_{n}": inventory(state)[n] for n in ("f1", "error")}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--objects", choices=SEEDS, default="report")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--room", choices=layout.STYLES)
    options = parser.parse_args()
    recordings = Recordings(options.data, options.cache)
    cache_in(options.cache / "outputs")
    for room in [options.room] if options.room else layout.STYLES:
        runs = []
        for seed in SEEDS[options.objects][: options.seeds]:
            runs.append(measure(*recordings.patrol(room, options.objects, seed), seed))
            print(room, seed, json.dumps({n: round(v, 3) for n, v in runs[-1].items()}), flush=True)
        totals = {n: (np.sum if n in SUMS else np.mean)([run[n] for run in runs]) for n in runs[0]}
        print(room, "all", json.dumps({n: round(float(v), 3) for n, v in totals.items()}))


if __name__ == "__main__":
    main()
