"""`owl doctor`: checks the installation, and times the network."""

import time
from collections.abc import Iterator
from itertools import chain
from statistics import median
from typing import TYPE_CHECKING

from typer import Exit

from owl_ros.cli.options import Device, ProfileName
from owl_ros.errors import REFUSED, OwlError
from owl_ros.settings import ExtractorSettings
from owl_ros.terminal import console

if TYPE_CHECKING:
    from owl_ros.cli.checks import Finding

_STYLES = {"ok": "green", "note": "yellow", "FAIL": "red"}
_TRIALS = 15  # Passes of the network that are timed


def doctor(profile: ProfileName = "", device: Device = "auto") -> None:
    """Check the installation, and show on which device the network runs and how fast."""
    from owl_ros.cli import checks

    settings = ExtractorSettings.parse({"profile": profile, "device": device})
    failed = False
    installation = chain(checks.libraries(), checks.system_python(), checks.middleware())
    for findings in (installation, chain(checks.gpu(), _inference(settings))):
        for status, subject, detail in findings:
            console().print(f"{status:5}", style=_STYLES[status], end="")
            console().print(f"{subject:12} {detail}")
            failed |= status == "FAIL"
        if failed:
            raise Exit(REFUSED)


def _inference(settings: ExtractorSettings) -> Iterator["Finding"]:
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
