"""Runs every method on the same streams of embeddings, and collects the scores."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from owl_ros.arrays import Array
from owl_ros.evaluation.controls import whitened_means
from owl_ros.evaluation.methods import Method
from owl_ros.evaluation.protocol import BATCH, HALF, draw_stream
from owl_ros.evaluation.scores import Scores, score
from owl_ros.evaluation.splits import Splits
from owl_ros.learning.known.examples import Labelled
from owl_ros.learning.known.fitting import Fitting
from owl_ros.learning.known.variant import Variant
from owl_ros.learning.learners import Learner, learner_type
from owl_ros.sources.frame import Warn
from owl_ros.terminal import progress

# The level without unknown classes. It is not in the paper. Any class that forms on it is false.
KNOWN_ONLY = "U0"
REFERENCE = "whitened means, told the labels"

Runner = Callable[[Sequence[Labelled]], Array]


@dataclass(frozen=True, eq=False)
class Stream:
    """A sequence of test rows that each method labels and learns from.

    Attributes:
        level: "U" and the number of unknown classes that was asked for, such as "U10".
        seed: The seed that it was drawn with.
        rows: (n,) indices into the test split, in the stream's order.
        unknown_classes: The number that it has, which is lower if the data set is too small.
    """

    level: str
    seed: int
    rows: Array
    unknown_classes: int


@dataclass(frozen=True, eq=False)
class Run:
    """One method's result on one stream: the predicted class ids, (n,), and their scores."""

    stream: Stream
    class_id: Array
    scores: Scores


@dataclass(frozen=True, eq=False)
class Row:
    """One row of the results table: a method and its runs.

    Attributes:
        title: The method's name in tables and charts.
        is_control: Whether it is a bound for comparison, which never learns or is supervised.
        description: The method's options and calibrated constants, for the JSON output.
        runs: One for each stream.
    """

    title: str
    is_control: bool
    description: dict[str, Any]
    runs: list[Run] = field(default_factory=list)

    def at(self, level: str | None = None) -> list[Run]:
        """The runs at one level, or by default at every level that has unknown classes."""
        if level:
            return [run for run in self.runs if run.stream.level == level]
        return [run for run in self.runs if run.stream.level != KNOWN_ONLY]

    def values(self, name: str, level: str | None = None) -> Array:
        """The field `name` of `Scores`, for each run that `at` selects."""
        return np.array([getattr(run.scores, name) for run in self.at(level)])

    def mean(self, name: str, level: str | None = None) -> float:
        return float(self.values(name, level).mean())

    def as_json(self) -> dict[str, Any]:
        levels = dict.fromkeys(run.stream.level for run in self.at())
        return {
            "method": self.title,
            "control": self.is_control,
            **self.description,
            "mean_owm": self.mean("owm"),
            "owm": {level: self.mean("owm", level) for level in levels},
            "classes": {level: self.mean("classes", level) for level in levels},
            "runs": [
                {
                    "level": run.stream.level,
                    "seed": run.stream.seed,
                    "length": len(run.stream.rows),
                    "unknown_classes": run.stream.unknown_classes,
                    **asdict(run.scores),
                }
                for run in self.runs
            ],
        }


def draw_streams(splits: Splits, levels: Sequence[str], seeds: int, warn: Warn) -> list[Stream]:
    """Draws a stream for each level and each seed from 0 to `seeds` − 1."""
    labels, known = splits.test.y, splits.test.of(splits.examples.names)
    streams = []
    for level in levels:
        for seed in range(seeds):
            if level == KNOWN_ONLY:
                rows = np.random.default_rng(seed).permutation(np.flatnonzero(known))[: 2 * HALF]
            else:
                rows = draw_stream(labels, splits.examples.names, level, seed, warn)
            streams.append(Stream(level, seed, rows, len(np.unique(labels[rows[~known[rows]]]))))
    return streams


def compare(splits: Splits, methods: Sequence[Method], streams: Sequence[Stream]) -> list[Row]:
    """Calibrates the learners, and runs each method and the reference on each stream in parallel.

    The rows come by falling mean OWM, with the controls last. Only the supervised controls see the
    test split's labels.
    """
    examples, fitting = splits.examples, Fitting(splits.examples, seed=0)
    learners: dict[tuple[str, Variant], Learner] = {}
    needed = dict.fromkeys((method.learner, method.variant) for method in methods)
    for name, variant in progress(needed, "Calibrating", len(needed)):
        kind = learner_type(name)
        learners[name, variant] = kind.load(examples, kind.calibrate(fitting, variant))

    runners: dict[Row, Runner] = {}
    for method in methods:
        learner = learners[method.learner, method.variant]
        description = {**asdict(method), "constants": dict(learner.calibration.constants)}
        runners[Row(method.title, method.is_control, description)] = partial(method.run, learner)
    runners[Row(REFERENCE, True, {"learner": None})] = partial(whitened_means, examples)

    jobs = [(row, stream) for row in runners for stream in streams]
    results = Parallel(n_jobs=-1, return_as="generator")(
        delayed(_run)(runners[row], splits.test[s.rows], examples.index(splits.test.y[s.rows]))
        for row, s in jobs
    )
    for (row, stream), result in zip(jobs, progress(results, "Streaming", len(jobs)), strict=True):
        row.runs.append(Run(stream, *result))
    return sorted(runners, key=lambda row: (row.is_control, -row.mean("owm")))


def _run(runner: Runner, rows: Labelled, true_id: Array) -> tuple[Array, Scores]:
    """Feeds one stream to a method in batches, and returns the class ids and their scores."""
    size = min(BATCH, max(1, len(rows) // 10))  # A scaled stream still has ten batches.
    batches = [rows[first : first + size] for first in range(0, len(rows), size)]
    started = time.monotonic()
    with threadpool_limits(1, "blas"):  # As in the nodes: the thread count changes the last bit.
        class_id = runner(batches)
    return class_id, score(rows.y, true_id, class_id, time.monotonic() - started)
