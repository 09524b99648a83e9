"""Prints the equivalents of the TOWL paper's Tables II to IV, as Markdown.

    python -m benchmarks.towl.tables TINY_IMAGENET CACHE

The features and each finished table's rows are kept in the folder CACHE. Delete one to redo it.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from owl_ros.arrays import unit

OWL = Path(sys.executable).with_name("owl")
BACKBONES = {"supervised": ("resnet50.a1_in1k", 128), "dinov2": ("facebook/dinov2-small", 126)}
TWO_STAGE = ("ncm", "nno", "gmm", "cbcl", "scail", "lc-evm")
DETECTORS = ("softmax", "energy", "evm")
ONE_SEED = {"seeds": ("1",)}  # For variants


def embed(dataset: Path, cache: Path) -> None:
    """Caches each backbone's features, and both concatenated as the extractor does it."""
    parts = []
    for name, (backbone, size) in BACKBONES.items():
        if not (file := cache / f"{name}.npz").exists():
            options = ["--backbone", backbone, "--size", str(size), "--out", file]
            subprocess.run([OWL, "embed", dataset, *options], check=True)
        parts.append(dict(np.load(file)))
    first, second = parts
    row_of = {path: row for row, path in enumerate(first["path"])}
    aligned = first["features"][[row_of[path] for path in second["path"]]]
    fused = np.hstack([unit(aligned), unit(second["features"])])
    np.savez(cache / "fused.npz", **second | {"features": fused})


def evaluate(cache: Path, name: str, features: str, **choices: tuple[str, ...]) -> dict[str, dict]:
    """Runs `owl evaluate` unless its results are cached, and returns them by method title."""
    if not (results := cache / name / "results.json").exists():
        options = [f"--{o.replace('_', '-')}={value}" for o in choices for value in choices[o]]
        command = [OWL, "evaluate", cache / f"{features}.npz", "--out", cache / name, *options]
        subprocess.run(command, check=True, stdout=sys.stderr)
    return {method["method"]: method for method in json.loads(results.read_text())["methods"]}


def show(title: str, header: list[str], rows: list[list[str]]) -> None:
    """Prints a Markdown table under a heading."""
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |", flush=True)


def levels(method: dict) -> list[str]:
    """Formats a method's OWM and class count at each level, and then its mean OWM."""
    cells = [f"{owm:.3f} ({method['classes'][level]:.0f})" for level, owm in method["owm"].items()]
    return [*cells, f"{method['mean_owm']:.3f}"]


def brief(method: dict) -> str:
    """Formats a method's OWM and class count as one cell, each a mean over the levels."""
    return f"{method['mean_owm']:.3f} ({np.mean(list(method['classes'].values())):.0f})"


def table_2(cache: Path) -> None:
    """Prints Table II, which compares the learners."""
    methods = evaluate(cache, "learners", "dinov2")
    methods |= evaluate(cache, "rate", "dinov2", learner=TWO_STAGE, true_positive_rate=("0.8",))
    header = ["Method", "U5", "U10", "U25", "U50", "Mean"]
    show("Table II", header, [[title, *levels(method)] for title, method in methods.items()])
    rows = [
        [title, *(f"{run['owm'] - run['owm_lumped']:+.3f}" for run in _runs(method, "U10"))]
        for title, method in methods.items()
        if not method["control"]
    ]
    show("U10, over all unknowns in one lump", ["Method", *(f"Seed {n}" for n in range(5))], rows)


def _runs(method: dict, level: str) -> list[dict]:
    return [run for run in method["runs"] if run["level"] == level]


def table_3(cache: Path) -> None:
    """Prints Table III, which compares the novelty detectors without novelty management."""
    first = {"management": ("first",), "detector": DETECTORS, **ONE_SEED}
    methods = evaluate(cache, "first", "dinov2", learner=(*TWO_STAGE, "fevm"), **first)
    methods |= evaluate(cache, "evm", "dinov2", learner=("lc-evm",), classifier=("evm",), **first)
    methods |= evaluate(
        cache, "second", "dinov2", learner=(*TWO_STAGE, "fevm"), management=("second",), **ONE_SEED
    )

    def cell(name: str, detector: str, partition: str) -> str:
        choice = "" if detector == "softmax" else f", detector {detector}"
        method = methods.get(f"{name}{choice}, unmanaged, {partition} partition")
        return brief(method) if method else ""

    rows = [
        [name, *(cell(name, d, "first") for d in DETECTORS), cell(name, "softmax", "second")]
        for name in (*TWO_STAGE, "lc-evm, classifier evm", "fevm")
    ]
    show("Table III", ["Learner", *DETECTORS, "softmax, second partition"], rows)


def table_4(cache: Path) -> None:
    """Prints Table IV, which compares the features and the gates."""
    columns = {
        features: evaluate(
            cache,
            f"gates-{features}",
            features,
            learner=("fevm",),
            gate=("none", "svm1", "svm5"),
            management=("managed", "labels"),
            **ONE_SEED,
        )
        | evaluate(
            cache,
            f"adaptive-{features}",
            features,
            learner=("adaptive",),
            **(ONE_SEED if features == "fused" else {}),
        )
        for features in (*BACKBONES, "fused")
    }
    titles = [f"fevm{v}" for v in (", no learning", ", gate none", ", gate svm1", "")]
    titles += ["fevm, told the labels", "adaptive", "whitened means, told the labels"]
    rows = [[title, *(brief(column[title]) for column in columns.values())] for title in titles]
    show("Table IV", ["Method", *columns], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("cache", type=Path)
    arguments = parser.parse_args()

    embed(arguments.dataset, arguments.cache)
    for table in (table_2, table_3, table_4):
        table(arguments.cache)


if __name__ == "__main__":
    main()
