"""Runs each contender in turn, and reduces what came back to figures."""

import math
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import harmonic_mean
from typing import Any

import numpy as np

from owl_ros.arrays import Array
from owl_ros.bench import processes, scenes
from owl_ros.bench.harness import BASELINE, Harness, Recording
from owl_ros.bench.many_classes import classify_seconds
from owl_ros.errors import ProfileError
from owl_ros.nodes.conversions import from_time
from owl_ros.nodes.launch.isolation import isolate_dds
from owl_ros.pipeline.profiles import open_extractor, profile_for
from owl_ros.settings import ExtractorSettings
from owl_ros.terminal import note, warn
from owl_ros.training.eager import weights_of
from owl_ros.vision.extractor import Extractor
from owl_ros.vision.runtime.backbone import describe_space

_WARM_UP = 3.0  # Seconds
_TURN, _PASSES = 2.0, 6  # The least seconds, and passes of the network, in one contender's turn
_SETTLING = 14  # Passes of the network, after which a still scene has had all its key frames
_HEADROOM, _FASTEST = 1.25, 300  # Of a camera that must outrun the network, and its limit in Hz


def measure(source: Path, values: Mapping[str, Any], seconds: float) -> dict[str, Any]:
    settings = ExtractorSettings.pick(values)
    profile = profile_for(settings)
    moving, still = scenes.film(source), scenes.still(source)
    extractor = open_extractor(profile, settings)
    session, bare = extractor.sessions[0], partial(_bare_seconds, extractor, moving[0])
    network, stolen = bare(1), _stolen_seconds()
    started, rate = time.monotonic(), float(np.clip(_HEADROOM / network, scenes.RATE, _FASTEST))
    isolate_dds()
    with ExitStack() as stack:
        note("The bare network, the agent without key frames and the baseline, in turns")
        every = {**values, "key_frames": "false"}
        racers = {"every_frame": stack.enter_context(processes.agent(every))}
        rigs = {"every_frame": stack.enter_context(closing(Harness(network)))}
        try:
            weights_of(profile)
            name, place = settings.profile_name, (session.device, session.threads)
            racers["baseline"] = stack.enter_context(processes.baseline(name, *place))
            rigs["baseline"] = stack.enter_context(closing(Harness(network, BASELINE)))
        except ProfileError as error:
            warn(f"there is no baseline: {error}")
        turn = max(_TURN, _PASSES * network)
        takes: dict[str, list[Recording]] = {name: [] for name in racers}
        for name, pids in racers.items():
            rigs[name].take(moving, rate, 0, 2 * turn, pids)
        passes = []
        for _ in range(math.ceil(seconds / turn)):  # A machine's speed drifts within a minute.
            passes.append(bare(turn))
            for name, pids in racers.items():
                takes[name].append(rigs[name].take(moving, rate, 0, turn, pids))
        if "baseline" in racers:
            takes["baseline_still"] = [
                rigs["baseline"].take(still, scenes.RATE, 0, turn, racers["baseline"])
            ]
    network = harmonic_mean(passes)
    note("The agent, with a moving camera and then a still one")
    with closing(Harness(network)) as rig, processes.agent(values) as pids:
        takes["moving"] = [rig.take(moving, scenes.RATE, _WARM_UP, max(seconds, turn), pids)]
        settled = _WARM_UP + _SETTLING * max(network, 0.3)
        takes["still"] = [rig.take(still, scenes.RATE, settled, seconds, pids)]
    return {
        "network": describe_space(profile.backbones),
        "device": str(session.backend),
        "threads": session.threads,
        "network_ms": 1000 * network,
        "fast_camera_hz": rate,
        "known_classes": len(profile.examples.names),
        "classify_ms": 1000 * classify_seconds(profile),
        "stolen_cores": (_stolen_seconds() - stolen) / (time.monotonic() - started),
        "runs": {name: _figures(own) for name, own in takes.items()},
    }


def _stolen_seconds() -> float:
    """In which a virtual machine's host gave its cores to others."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def _bare_seconds(extractor: Extractor, pixels: Array, seconds: float) -> float:
    """ONNX Runtime alone, on an input that is ready."""
    inputs, passes, started = [extractor.prepare(pixels)], 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        extractor.infer(inputs)
        passes += 1
    return elapsed / passes


def _figures(takes: Sequence[Recording]) -> dict[str, float]:
    labels = [pair for take in takes for pair in take.labels]
    arrived, stamps, computed = np.array(
        [(at, from_time(m.header.stamp), from_time(m.computed_at)) for at, m in labels]
    ).T
    gaps = np.concatenate([np.diff(take.arrivals) for take in takes])
    return {
        "labels_per_second": 1e9 / float(gaps.mean()),
        "labelled": len(labels) / sum(len(take.sent) for take in takes),
        "non_empty": float(np.mean([bool(message.labels) for _, message in labels])),
        "latency_ms": float(np.median(arrived - stamps)) / 1e6,
        "latency_p95_ms": float(np.percentile(arrived - stamps, 95)) / 1e6,
        "age_p99_ms": float(np.percentile(stamps - computed, 99)) / 1e6,
        "oldest_ms": float((stamps - computed).max()) / 1e6,
        "cores": float(np.mean([take.cores for take in takes])),
    }
