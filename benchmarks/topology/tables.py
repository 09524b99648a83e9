"""Reproduces the tables and the plot of "Objects in Semantic Topology".

    python -m benchmarks.topology.tables open-set|tasks|increments|ablations|plot DATA CACHE
        [--validate]

DATA holds the folders coco and voc2007. With --validate, the last sixth of the train pictures takes
the place of the test pictures. Runs share the cache, and resume where they were interrupted.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.topology.detectors import Data, Result, Runner
from benchmarks.topology.drift import plot_drift
from owl_ros.training.detector.config import DetectorConfig
from owl_ros.training.detector.data.samples import names_in

VOC = (
    "aeroplane,bicycle,bird,boat,bottle,bus,car,cat,chair,cow,dining table,dog,horse,motorbike,"
    "person,potted plant,sheep,sofa,train,tvmonitor"
)
LATER = (  # ORE's tasks 2 and 3. The fourth has the rest.
    "truck,traffic light,fire hydrant,stop sign,parking meter,bench,elephant,bear,zebra,giraffe,"
    "backpack,umbrella,handbag,tie,suitcase,microwave,oven,toaster,sink,refrigerator",
    "frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,"
    "tennis racket,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake",
)
VIEWS = {"voc2007": 2, "coco": 1}  # For each picture. More would make the four tasks take hours.
TASKS = [names.split(",") for names in (VOC, *LATER)]
SHIPPED, NO_ANCHORS = DetectorConfig(), DetectorConfig(anchor_weight=0, semantic_classifier=False)
PAIR = {"Without anchors": NO_ANCHORS, "Semantic Topology": SHIPPED}
ABLATIONS = {
    "CLIP anchors": SHIPPED,
    "BERT anchors": DetectorConfig(anchors="bert"),
    "Random anchors": DetectorConfig(anchors="random"),
    "Without L_sa": DetectorConfig(anchor_weight=0),
    "Without the unknown anchor": DetectorConfig(unknown_anchor=False),
    "Without L_cls_se": DetectorConfig(semantic_classifier=False),
    "Without L_cls_roi": DetectorConfig(roi_classifier=False),
    "L_sa at weight 1": DetectorConfig(anchor_weight=1),
}


def print_row(*cells: object) -> None:
    """Prints a row of a Markdown table."""
    texts = [f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"| {' | '.join(texts)} |", flush=True)


def print_results(results: dict[str, Result], parts: Sequence[list[str]]) -> None:
    """Prints a table of open-world metrics, with an mAP for each set of classes in `parts`.

    A-OSE is also given at equal recall, which is the lowest known recall among these results.
    """
    least = min(result.scores.known_recall_large for result in results.values())
    print_row(
        "", "mAP", "Known recall", "A-OSE", f"At {least:.3f}", "WI", "U-Recall", "Unknown boxes"
    )
    for title, result in results.items():
        shown = {name: value for name, value, _ in result.scores.summary()}
        errors = shown["A-OSE"], result.a_ose_at(least), shown["WI"]
        unknown = shown["U-Recall, large"], shown["Unknown boxes"]
        maps = " / ".join(f"{result.map(part):.1f}" for part in parts)
        print_row(title, maps, shown["Known recall"], *errors, *unknown)


def open_set(runner: Runner, voc: Data, coco: Data) -> None:
    """Trains on VOC, and tests on VOC and then on COCO, whose other classes are unknown."""
    results, names = {}, names_in(voc.train)
    for title, config in {"Plain head": replace(NO_ANCHORS, unknown_class=False), **PAIR}.items():
        [network] = runner.learn(voc, config, names)
        print_row(title, "mAP on VOC", runner.test(network, voc).map(names))
        results[title] = runner.test(network, coco)
    print_results(results, [names])


def tasks(runner: Runner, voc: Data, coco: Data) -> None:
    """Table 1: four tasks in turn. The mAP is of the old classes, the new ones, and both."""
    every = [*TASKS, sorted(set(names_in(coco.train)).difference(*TASKS))]
    for header, options in {"with": {}, "without": {"stabilise": False, "rehearse": False}}.items():
        runs = {
            title: runner.learn(coco, replace(d, **options), *every) for title, d in PAIR.items()
        }
        for number, new in enumerate(every):
            networks = {title: next(run) for title, run in runs.items()}
            if options and not number:
                continue  # The first task needs no exemplars.
            results = {title: runner.test(network, coco) for title, network in networks.items()}
            old = [name for task in every[:number] for name in task]
            parts = (old, new, old + new) if old else (new,)
            print(f"Task {number + 1}, {header} exemplars")
            print_results(results, parts)


def increments(runner: Runner, voc: Data, coco: Data) -> None:
    """Table 2: learns VOC's classes in two steps, and compares that with learning all at once."""
    names = names_in(voc.train)
    joint = runner.test(*runner.learn(voc, SHIPPED, names), voc).map(names)
    print_row("", "Old classes", "New classes", "All", f"Of {joint:.1f}, all at once")
    for title, config in {
        "shipped": SHIPPED,
        "the paper's": DetectorConfig(rehearse=False),
    }.items():
        for cut in (10, 15, 19):
            result = runner.test([*runner.learn(voc, config, names[:cut], names[cut:])][-1], voc)
            maps = [result.map(part) for part in (names[:cut], names[cut:], names)]
            print_row(f"{cut}+{len(names) - cut}, {title}", *maps, f"{maps[-1] / joint:.1%}")


def ablations(runner: Runner, voc: Data, coco: Data) -> None:
    """Tables 3 and 4: the ablations, on task 1."""
    results = {t: runner.test(*runner.learn(coco, d, TASKS[0]), coco) for t, d in ABLATIONS.items()}
    print_results(results, TASKS[:1])


def plot(runner: Runner, voc: Data, coco: Data) -> None:
    """Writes topology.png, which shows the features' drift from task 1 to task 2."""
    runs = {title: runner.learn(coco, config, *TASKS[:2]) for title, config in PAIR.items()}
    plot_drift(runs, runner.cache, coco.test, Path("topology.png"))


def main() -> None:
    parts = {
        f.__name__.replace("_", "-"): f for f in (open_set, tasks, increments, ablations, plot)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--validate", action="store_true")
    options = parser.parse_args()
    voc, coco = (Data(options.data / name, options.validate, n) for name, n in VIEWS.items())
    parts[options.part](Runner(options.cache), voc, coco)


if __name__ == "__main__":
    main()
