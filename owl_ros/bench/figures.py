"""Runs each contender in turn, and reduces what came back to figures."""

import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from owl_ros.arrays import Array
from owl_ros.bench import contenders, scenes
from owl_ros.bench.crowd import classify_seconds
from owl_ros.bench.rig import Rig, Take
from owl_ros.errors import ProfileError
from owl_ros.nodes.conversions import from_time
from owl_ros.nodes.isolation import isolate_dds
from owl_ros.pipeline.profiles import open_extractor, profile_for
from owl_ros.settings import ExtractorSettings
from owl_ros.terminal import note, warn
from owl_ros.training.eager import weights_of
from owl_ros.vision.extractor import Extractor

_WARM_UP = 3.0  # Seconds
_SETTLING = 14  # Passes of the network, after which a still scene has had all its key frames
_HEADROOM, _FASTEST = 1.25, 300  # Of a camera that must outrun the network, and its limit in Hz


def measure(source: Path, values: Mapping[str, Any], seconds: float) -> dict[str, Any]:
    """The bare loop runs on both sides of the run that it is compared with, as machines drift."""
    settings = ExtractorSettings.pick(values)
    profile = profile_for(settings)
    moving, still = scenes.film(source), scenes.still(source)
    extractor = open_extractor(profile, settings)
    session = extractor.sessions[0]
    isolate_dds()
    runs: dict[str, dict[str, float]] = {}
    with closing(Rig()) as rig:
        note(f"The bare network, on {session.route}")
        before = _bare_seconds(extractor, moving[0], seconds / 2)
        rate = float(np.clip(_HEADROOM / before, scenes.RATE, _FASTEST))
        note("The agent, with the network on every frame")
        with contenders.agent({**values, "key_frames": "false"}) as pids:
            runs["every_frame"] = _figures(rig.take(moving, rate, _WARM_UP, seconds, pids))
        network = (before + _bare_seconds(extractor, moving[0], seconds / 2)) / 2
        try:
            weights_of(profile)
        except ProfileError as error:
            warn(f"there is no baseline: {error}")
        else:
            note("The baseline")
            with contenders.baseline(
                settings.profile_name, session.device, session.threads
            ) as pids:
                runs["baseline"] = _figures(rig.take(moving, rate, _WARM_UP, seconds, pids))
                runs["baseline_still"] = _figures(rig.take(still, scenes.RATE, 1, seconds, pids))
        note("The agent, with a moving camera and then a still one")
        with contenders.agent(values) as pids:
            runs["moving"] = _figures(rig.take(moving, scenes.RATE, _WARM_UP, seconds, pids))
            settled = _WARM_UP + _SETTLING * max(network, 0.3)
            runs["still"] = _figures(rig.take(still, scenes.RATE, settled, seconds, pids))
    return {
        "network": profile.space,
        "device": str(session.route),
        "threads": session.threads,
        "network_ms": 1000 * network,
        "fast_camera_hz": rate,
        "known_classes": len(profile.examples.names),
        "classify_ms": 1000 * classify_seconds(profile),
        "runs": runs,
    }


def _bare_seconds(extractor: Extractor, pixels: Array, seconds: float) -> float:
    """ONNX Runtime alone, on an input that is ready."""
    inputs, passes, started = [extractor.prepare(pixels)], 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds:
        extractor.infer(inputs)
        passes += 1
    return elapsed / passes


def _figures(take: Take) -> dict[str, float]:
    arrived, stamps, computed = np.array(
        [(at, from_time(m.header.stamp), from_time(m.computed_at)) for at, m in take.labels]
    ).T
    span = (take.arrivals[-1] - take.arrivals[0]) / 1e9
    return {
        "labels_per_second": (len(take.arrivals) - 1) / span,
        "labelled": len(take.labels) / len(take.sent),
        "non_empty": float(np.mean([bool(message.labels) for _, message in take.labels])),
        "latency_ms": float(np.median(arrived - stamps)) / 1e6,
        "latency_p95_ms": float(np.percentile(arrived - stamps, 95)) / 1e6,
        "oldest_ms": float((stamps - computed).max()) / 1e6,
        "cores": take.cores,
    }
