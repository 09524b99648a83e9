"""Measures the time of an EVM fit and of a stream, and the memory that 1,000 classes need.

    python -m benchmarks.towl.cost FEATURES.npz

It needs the authors' EVM package, which `make test` installs.
"""

import argparse
import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from owl_ros.arrays import unit
from owl_ros.evaluation.protocol import BATCH, draw_stream
from owl_ros.evaluation.splits import Splits, read_splits
from owl_ros.learning import Agent
from owl_ros.learning.known import evm

CLASSES, EXAMPLES = 1000, 100


def timed(work) -> float:
    """Calls `work`, and returns the wall-clock seconds that it took."""
    started = time.perf_counter()
    work()
    return round(time.perf_counter() - started, 3)


def evm_seconds(splits: Splits) -> dict[str, float]:
    """Times an extreme value machine's fit, with owl_ros and with the authors' package."""
    import EVM

    train = splits.examples.train
    points, labels = unit(train.x), splits.examples.index(train.y)
    tail, multiplier = evm.tail_for(len(points)), 0.7
    theirs = EVM.MultipleEVM(
        tail, cover_threshold=evm.C.cover_threshold, distance_multiplier=multiplier
    )
    classes = [points[labels == label].astype(float) for label in np.unique(labels)]
    return {
        "owl_ros": timed(lambda: evm.fit(points, labels, tail, [multiplier])),
        "EVM": timed(lambda: theirs.train(classes)),
    }


def stream_seconds(splits: Splits, level: str) -> float:
    """Times one stream of a level, such as U50, through the default learner."""
    train, val, test = splits.examples.train, splits.examples.val, splits.test
    agent = Agent.from_features(train.x, train.y, val.x, val.y)
    batches = draw_stream(test.y, splits.examples.names, level, 0, print).reshape(-1, BATCH)
    return timed(lambda: [agent.step(test.x[rows]) for rows in batches])


def large_fit(learner: str, width: int) -> dict[str, float]:
    """Measures the time and peak memory of a fit to overlapping Gaussian classes.

    Call it in a new process, because the memory figure is the peak of the whole process.
    """
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(CLASSES), EXAMPLES)
    x = rng.standard_normal((len(labels), width), np.float32)
    x += 0.4 * rng.standard_normal((CLASSES, width), np.float32)[labels]
    seconds = timed(lambda: Agent.from_features(x, labels, learner=learner).step(x[:BATCH]))
    return {"s": seconds, "GB": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", type=Path)
    splits = read_splits(parser.parse_args().features, print)

    for learner in ("adaptive", "fevm"):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            cost = pool.submit(large_fit, learner, splits.test.x.shape[1]).result()
        print(f"from_features, {learner}:", json.dumps(cost), flush=True)
    for level in ("U5", "U50"):
        print(f"{level} stream: {stream_seconds(splits, level)} s", flush=True)
    print("EVM fit, in seconds:", json.dumps(evm_seconds(splits)))


if __name__ == "__main__":
    main()
