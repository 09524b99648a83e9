"""`owl doctor`: checks the installation, and times the network."""

import os
import platform
import time
from collections.abc import Iterator
from importlib import import_module, metadata
from importlib.util import find_spec
from statistics import median

from typer import Exit

from owl_ros.cli.options import Device, ProfileName
from owl_ros.errors import REFUSED, OwlError, describe
from owl_ros.settings import ExtractorSettings
from owl_ros.terminal import console

Finding = tuple[str, str, str]  # Status (a key of _STYLES), subject and detail

_STYLES = {"ok": "green", "note": "yellow", "FAIL": "red"}
_NEEDED = ("rclpy", "owl_ros.msg", "numpy", "cv2", "sklearn", "rosbags", "onnxruntime")
_OPTIONAL = {  # With what follows if each is missing
    "launch_ros": "use `owl run` in place of `ros2 launch`",
    "vision_msgs": "its topics are left out",
    "torch": "profiles can be used here, but not built",
    "timm": "profiles can be used here, but not built",
}
_TRIALS = 15  # Passes of the network that are timed


def doctor(profile: ProfileName = "", device: Device = "auto") -> None:
    """Check the installation, and show on which device the network runs and how fast."""
    settings = ExtractorSettings.parse({"profile": profile, "device": device})
    failed = False
    for checks in (_installation(), _inference(settings)):
        for status, subject, detail in checks:
            console().print(f"{status:5}", style=_STYLES[status], end="")
            console().print(f"{subject:12} {detail}")
            failed |= status == "FAIL"
        if failed:
            raise Exit(REFUSED)


def _installation() -> Iterator[Finding]:
    """Checks the Python packages, and reports how far DDS discovery reaches."""
    yield "ok", "Python", f"{platform.python_version()} on {platform.machine()}"
    for name in _NEEDED:
        try:
            yield "ok", name, getattr(import_module(name), "__version__", "installed")
        except ImportError as error:
            yield "FAIL", name, describe(error)
    if {"onnxruntime", "onnxruntime-gpu"} <= {d.name for d in metadata.distributions()}:
        yield "FAIL", "onnxruntime", "it overwrites onnxruntime-gpu. Remove both, and install one"
    for name, consequence in _OPTIONAL.items():
        if find_spec(name):
            yield "ok", name, "installed"
        else:
            yield "note", name, f"missing: {consequence}"
    local = (
        os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
        or os.environ.get("ROS_LOCALHOST_ONLY") == "1"
    )
    scope = "this machine only" if local else "the whole subnet"
    yield "ok", "DDS", f"domain {os.environ.get('ROS_DOMAIN_ID') or 0}, discovering {scope}"


def _inference(settings: ExtractorSettings) -> Iterator[Finding]:
    """Loads the profile's network, reports any fallback, and times it on a random frame."""
    import numpy as np

    from owl_ros.pipeline.profiles import missing_builds, open_extractor, open_profile
    from owl_ros.storage.built_in import MASKS

    missing = missing_builds(name := settings.profile_name, with_segmenter=True)
    if MASKS in missing:
        yield "note", "masks", f"without depth, masks:=true needs `owl profile build {MASKS}`"
    if name in missing:
        yield "note", "profile", f"nothing is timed before `owl profile build {name}`"
        return
    try:
        profile = open_profile(name)
        yield "ok", "profile", f"{profile.networks}, with {len(profile.examples.names)} classes"
        extractor = open_extractor(profile, settings)
    except OwlError as error:
        yield "FAIL", "network", str(error)
        return
    session = extractor.sessions[0]
    for device, why in session.absent.items():
        yield "note", device, f"not used: {why}"
    for fallback in extractor.fallback_warnings():
        yield "note", "network", fallback
    pixels = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    seconds = []
    for _ in range(_TRIALS):
        started = time.perf_counter()
        extractor.run(pixels)
        seconds.append(time.perf_counter() - started)
    how = f"{session.backend.precision}, threads: {session.threads}"
    yield "ok", extractor.device, f"{1000 * median(seconds):.0f} ms for a 640x480 frame ({how})"
