"""Runs the measurements of `owl bench`, and reduces the recordings to figures."""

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
from owl_ros.bench.agreement import agreement, own_labels
from owl_ros.bench.harness import BASELINE, Harness, Recording
from owl_ros.bench.many_classes import classify_seconds
from owl_ros.bench.scenes import RATE
from owl_ros.errors import ProfileError
from owl_ros.nodes.conversions import from_time
from owl_ros.nodes.launch.isolation import isolate_dds
from owl_ros.pipeline.profiles import open_extractor, profile_for
from owl_ros.settings import ExtractorSettings
from owl_ros.terminal import note, warn
from owl_ros.training.eager import fetch_weights
from owl_ros.vision.extractor import Extractor
from owl_ros.vision.runtime.backbone import describe_space

_WARM_UP = 3.0  # Seconds
_TURN_SECONDS, _TURN_PASSES = 2.0, 6  # A turn lasts at least this long, and this many passes.
_SETTLING_PASSES = 14  # Passes of the network, after which a still scene has had its key frames
_HEADROOM = 1.25  # How many times faster than the network a camera must be to keep it busy
_MAX_RATE = 300  # Hz
_COMPARED_STEP = 5  # Every fifth frame's labels are compared with the network's own.


def measure(source: Path, values: Mapping[str, Any], seconds: float) -> dict[str, Any]:
    """Runs the whole benchmark, and returns what `owl bench --json` prints.

    First the bare network, the agent without key frames and the baseline take short turns, since
    a machine's speed drifts within a minute. Then the agent runs with key frames, on a moving and
    on a still camera.

    Args:
        source: What the simulated camera looks at.
        values: The agent's settings.
        seconds: The length of each measurement.
    """
    every = {**values, "key_frames": "false"}
    settings = ExtractorSettings.pick(every)
    profile = profile_for(settings)
    moving, still = scenes.moving(source), scenes.still(source)
    extractor = open_extractor(profile, settings)
    session, bare = extractor.sessions[0], partial(_bare_seconds, extractor, moving[0])
    per_pass, stolen = bare(1), _stolen_seconds()
    started, rate = time.monotonic(), float(np.clip(_HEADROOM / per_pass, RATE, _MAX_RATE))
    isolate_dds()
    with ExitStack() as stack:
        note("Timing the bare network, the agent without key frames and the baseline, in turns")
        pids = {"every_frame": stack.enter_context(processes.agent(every))}
        harnesses = {"every_frame": stack.enter_context(closing(Harness(per_pass)))}
        try:
            fetch_weights(profile)  # Raises if there are none for PyTorch.
            name, place = settings.profile_name, (session.device, session.threads)
            pids["baseline"] = stack.enter_context(processes.baseline(name, *place))
            harnesses["baseline"] = stack.enter_context(closing(Harness(per_pass, BASELINE)))
        except ProfileError as error:
            warn(f"there is no baseline: {error}")
        turn = max(_TURN_SECONDS, _TURN_PASSES * per_pass)
        recordings: dict[str, list[Recording]] = {name: [] for name in pids}
        for name, harness in harnesses.items():
            # A warm-up. It also finds each one's pace, since the baseline may be far slower.
            arrivals = harness.record(moving, rate, 0, 3 * turn, pids[name]).arrivals
            harness.network_seconds = float(np.diff(arrivals).mean()) / 1e9
        turn = max(turn, *(_TURN_PASSES * each.network_seconds for each in harnesses.values()))
        passes = []
        for _ in range(math.ceil(seconds / turn)):
            passes.append(bare(turn))
            for name, harness in harnesses.items():
                recordings[name].append(harness.record(moving, rate, 0, turn, pids[name]))
        if "baseline" in pids:
            recording = harnesses["baseline"].record(still, RATE, 0, turn, pids["baseline"])
            recordings["baseline_still"] = [recording]
    per_pass = harmonic_mean(passes)
    note("Timing the agent, with a moving camera and then a still one")
    with closing(Harness(per_pass)) as harness:
        harness.prepare(moving)
        launched = time.time_ns()
        with processes.agent(values) as agent:
            duration, settled = max(seconds, turn), _WARM_UP + _SETTLING_PASSES * max(per_pass, 0.3)
            recordings["moving"] = [live := harness.record(moving, RATE, _WARM_UP, duration, agent)]
            recordings["still"] = [harness.record(still, RATE, settled, seconds, agent)]
            memory = processes.memory_bytes(agent())
    note("Running the network on the moving camera's frames, to compare their labels")
    runs = {name: _figures(own) for name, own in recordings.items()}
    runs["moving"] |= agreement(live, own_labels(moving, values, _COMPARED_STEP), by_class=True)
    return {
        "network": describe_space(profile.at_quality(settings.quality).backbones),
        "device": str(session.backend),
        "threads": session.threads,
        "network_ms": 1000 * per_pass,
        "fast_camera_hz": rate,
        "known_classes": len(profile.examples.names),
        "classify_ms": 1000 * classify_seconds(profile),
        "stolen_cores": (_stolen_seconds() - stolen) / (time.monotonic() - started),
        "first_label_seconds": (live.first_label - launched) / 1e9,
        "memory_mb": memory / 1e6,
        "runs": runs,
    }


def _stolen_seconds() -> float:
    """The CPU seconds since boot that a virtual machine's host has given to other guests."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def _bare_seconds(extractor: Extractor, pixels: Array, seconds: float) -> float:
    """The mean seconds per pass of ONNX Runtime alone, on an input that is already prepared."""
    inputs, passes, started = [extractor.prepare(pixels)], 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        extractor.infer(inputs)
        passes += 1
    return elapsed / passes


def _figures(recordings: Sequence[Recording]) -> dict[str, float]:
    """Summarises the recordings of one run.

    Latency runs from a frame's stamp to its labels' arrival. Age runs from the stamp of the key
    frame to that of the labelled frame. A fresh result is a key frame's. `labelled` and
    `non_empty` are fractions.
    """
    labels = [pair for recording in recordings for pair in recording.labels]
    arrived, stamps, computed = np.array(
        [(at, from_time(m.header.stamp), from_time(m.computed_at)) for at, m in labels]
    ).T
    gaps = np.concatenate([np.diff(recording.arrivals) for recording in recordings])
    rate = 1e9 / float(gaps.mean())
    return {
        "labels_per_second": rate,
        "fresh_per_second": rate * len(np.unique(computed)) / len(computed),
        "labelled": len(labels) / sum(len(recording.sent) for recording in recordings),
        "non_empty": float(np.mean([bool(message.labels) for _, message in labels])),
        "latency_ms": float(np.median(arrived - stamps)) / 1e6,
        "latency_p95_ms": float(np.percentile(arrived - stamps, 95)) / 1e6,
        "age_p99_ms": float(np.percentile(stamps - computed, 99)) / 1e6,
        "oldest_ms": float((stamps - computed).max()) / 1e6,
        "cores": float(np.mean([recording.cores for recording in recordings])),
    }
