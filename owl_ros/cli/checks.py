"""The checks of `owl doctor` that need no profile. Each fault comes with its cure."""

import os
import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from shutil import which

from owl_ros.errors import describe
from owl_ros.nodes.launch import dds
from owl_ros.vision.runtime import gpu_libraries

Finding = tuple[str, str, str]  # Status (ok, note or FAIL), subject and detail

PIP = f"{shlex.quote(sys.executable)} -m pip"
_REINSTALL = "Run owl_ros's scripts/make_venv, or outside a colcon workspace `make install`"
_NEEDED = ("rclpy", "owl_ros.msg", "numpy", "cv2", "sklearn", "rosbags", "onnxruntime")
_OPTIONAL = {  # With what follows if each is missing
    "launch_ros": "use `owl run` in place of `ros2 launch`",
    "vision_msgs": "its topics are left out",
    "torch": "profiles can be used here, but not built",
    "timm": "profiles can be used here, but not built",
}
_OLDEST = {"numpy": "1.24", "pydantic": "2.9", "rosbags": "0.11", "typer": "0.16"}
# Prints three versions, each with whether pip installed it, and whether cv_bridge is there
_SYSTEM_PROBE = """
from importlib import metadata, util
for name in ("numpy", "setuptools", "packaging"):
    found = next(iter(metadata.distributions(name=name)), None)
    print(found.version if found else 0, found and found.read_text("INSTALLER") == "pip\\n")
print(bool(util.find_spec("cv_bridge")))
"""


def libraries() -> Iterator[Finding]:
    yield "ok", "Python", f"{platform.python_version()} on {platform.machine()}, {sys.executable}"
    for name in _NEEDED:
        try:
            yield "ok", name, getattr(import_module(name), "__version__", "installed")
        except Exception as error:  # A clash of binaries raises anything.
            yield "FAIL", name, f"{describe(error)}. {_cure(name)}"
    installed = {(d.name or "").lower(): d.version for d in [*metadata.distributions()][::-1]}
    for name, oldest in _OLDEST.items():
        if _numbers(installed.get(name, oldest)) < _numbers(oldest):
            yield "FAIL", name, f"{installed[name]} is too old: {PIP} install '{name}>={oldest}'"
    if {"onnxruntime", "onnxruntime-gpu"} <= installed.keys():
        cure = f"{PIP} uninstall onnxruntime onnxruntime-gpu, and then install one of them"
        yield "FAIL", "onnxruntime", f"it overwrites onnxruntime-gpu: {cure}"
    for name, consequence in _OPTIONAL.items():
        if find_spec(name):
            yield "ok", name, "installed"
        else:
            yield "note", name, f"missing: {consequence}"


def _cure(module: str) -> str:
    """What to do about a module that cannot be imported."""
    if module in ("rclpy", "owl_ros.msg"):
        return "Build the workspace, and source its install/setup.bash"
    numpy = sys.modules.get("numpy")
    if numpy and _numbers(numpy.__version__) >= (2,) and find_spec(module):
        return f"If it was built for NumPy 1, as on a Jetson: {PIP} install 'numpy<2'"
    return _REINSTALL


def system_python() -> Iterator[Finding]:
    """Checks the Python on the PATH, which runs `ros2`, colcon and the robot's other nodes."""
    if not (python := which("python3")):
        return
    words = subprocess.run([python, "-c", _SYSTEM_PROBE], capture_output=True, text=True).stdout
    if len(found := words.split()) != 7:
        return
    numpy, setuptools, packaging = map(_numbers, found[0:6:2])
    uninstall = f"{shlex.quote(python)} -m pip uninstall"
    if numpy >= (2,) and found[1] == found[6] == "True":
        clash = f"pip has put NumPy {found[0]} into {python}, beside which cv_bridge crashes"
        yield "note", "system", f"{clash}: {uninstall} numpy opencv-python-headless"
    if setuptools >= (71,) and (0,) < packaging < (22,):
        clash = f"setuptools {found[2]} cannot build interfaces beside packaging {found[4]}"
        yield "note", "system", f"{clash}: {uninstall} setuptools"


def gpu() -> Iterator[Finding]:
    """Says which library keeps ONNX Runtime off a GPU that the machine has."""
    ort = import_module("onnxruntime")
    is_jetson = Path("/etc/nv_tegra_release").exists()
    if "CUDAExecutionProvider" not in ort.get_available_providers():
        if is_jetson or which("nvidia-smi"):
            yield "note", "cuda", f"this ONNX Runtime is for CPUs only. {_REINSTALL}"
        return
    gpu_libraries.preload(ort)
    cuda = gpu_libraries.cuda_major(ort) or "12"
    if other := gpu_libraries.foreign_cudnn(ort):
        torch = f"{PIP} install 'torch<2.10'" if cuda == "12" else f"{PIP} install --upgrade torch"
        clash = f"{other} is not for ONNX Runtime's CUDA {cuda}, and is not used"
        yield "note", "cuda", f"{clash}: {PIP} uninstall {other} && {torch}"
    cures = {
        "cuda": f"{PIP} install 'onnxruntime-gpu[cuda,cudnn]'",
        "tensorrt": f"{PIP} install 'tensorrt-cu{cuda}-libs==10.*'",
    }
    named: set[str] = set()
    for device, cure in cures.items():
        if names := [name for name in gpu_libraries.missing(ort, device) if name not in named]:
            named.update(names)
            if is_jetson:
                cure = "sudo apt install nvidia-jetpack"
            elif "libcuda.so.1" in names:
                cure = f"install NVIDIA's driver (sudo ubuntu-drivers install), and {cure}"
            yield "note", device, f"it lacks {', '.join(names)}: {cure}"


def middleware() -> Iterator[Finding]:
    """Says how far discovery reaches, as far as the environment shows it."""
    name, environment = dds.middleware(), os.environ
    domain = f"{name}, domain {environment.get('ROS_DOMAIN_ID') or 0}"
    if name == "zenoh":
        reach = "Its own configuration decides how far it reaches, and no discovery range does"
        yield (
            "note",
            "middleware",
            f"{domain}. {reach}. It needs `ros2 run rmw_zenoh_cpp rmw_zenohd`",
        )
        return
    is_humble = environment.get("ROS_DISTRO") == "humble"
    has_range = environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
    is_local = environment.get("ROS_LOCALHOST_ONLY") == "1" or (has_range and not is_humble)
    own = ["CYCLONEDDS_URI"] if name == "cyclonedds" else ["ROS_DISCOVERY_SERVER", dds.variable()]
    others = [v for v in ["ROS_STATIC_PEERS"] * (not is_humble) + own if environment.get(v)]
    scope = "this machine only" if is_local else "the whole subnet"
    if name not in ("fastrtps", "cyclonedds"):
        scope = "as it is configured"
    elif others:
        scope = f"{scope.removesuffix(' only')}, and as {' and '.join(others)} says"
    yield "ok", "middleware", f"{domain}, discovering {scope}"
    if has_range and not is_local:
        yield "note", "middleware", "Humble ignores the range: export ROS_LOCALHOST_ONLY=1"
    stray = [v for v in dds.VARIABLES.values() if v != dds.variable() and environment.get(v)]
    if name == "fastrtps" and stray:
        cure = f"export {dds.variable()}=${stray[0]}; unset {stray[0]}"
        yield "note", "middleware", f"{stray[0]} is for another version of Fast DDS: {cure}"


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))
