import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from owl_ros.cli import checks
from support.command import owl


def details(findings):
    return "\n".join(detail for _, _, detail in findings)


@pytest.mark.parametrize(
    ("environment", "said", "unsaid"),
    [
        ({}, "fastrtps.* this machine only", "subnet"),
        ({"ROS_DISTRO": "humble"}, "whole subnet\n.*export ROS_LOCALHOST_ONLY=1", "only"),
        ({"RMW_IMPLEMENTATION": "rmw_zenoh_cpp"}, "zenoh.*rmw_zenohd", "this machine"),
        (
            {"RMW_IMPLEMENTATION": "rmw_cyclonedds_cpp", "CYCLONEDDS_URI": "peers.xml"},
            "cyclonedds.*as CYCLONEDDS_URI says",
            "only",
        ),
        ({"FASTDDS_DEFAULT_PROFILES_FILE": "a", "LD_LIBRARY_PATH": ""}, "export FASTRTPS", "says"),
    ],
)
def test_it_says_how_far_each_middleware_reaches(monkeypatch, environment, said, unsaid):
    for name in ("ROS_DISTRO", "ROS_LOCALHOST_ONLY", "RMW_IMPLEMENTATION"):
        monkeypatch.delenv(name, raising=False)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)

    assert re.search(said, details(checks.middleware()))
    assert unsaid not in details(checks.middleware())


def install(folder, name, version, installer="pip"):
    (record := folder / f"{name.replace('-', '_')}-{version}.dist-info").mkdir()
    (record / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (record / "INSTALLER").write_text(f"{installer}\n")


def test_it_names_what_pip_has_broken_in_the_systems_python(tmp_path, monkeypatch):
    for name, version in {"numpy": "2.2.6", "setuptools": "77.0.3", "packaging": "21.3"}.items():
        install(tmp_path, name, version)
    (tmp_path / "cv_bridge.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    numpy, setuptools = details(checks.system_python()).splitlines()

    assert "cv_bridge crashes" in numpy and "pip uninstall numpy" in numpy
    assert "packaging 21.3" in setuptools and setuptools.endswith("pip uninstall setuptools")


def test_it_names_old_and_clashing_libraries(tmp_path, monkeypatch):
    install(tmp_path, "typer", "0.12.0")
    install(tmp_path, "onnxruntime-gpu", "1.23.2")
    monkeypatch.syspath_prepend(tmp_path)

    failures = details(finding for finding in checks.libraries() if finding[0] == "FAIL")

    assert "install 'typer>=0.16'" in failures and "uninstall onnxruntime onnx" in failures


def test_it_names_the_library_that_a_gpu_provider_lacks(tmp_path, monkeypatch):
    """The provider is a real library, linked to one that is then deleted."""
    (capi := tmp_path / "capi").mkdir()
    absent, gcc = tmp_path / "libnvinfer.so.99", ["gcc", "-shared", "-Wl,--no-as-needed"]
    subprocess.run([*gcc, f"-Wl,-soname,{absent.name}", "-lc", "-o", absent], check=True)
    subprocess.run([*gcc, absent, "-o", capi / "libonnxruntime_providers_tensorrt.so"], check=True)
    absent.unlink()
    install(tmp_path, "nvidia-cudnn-cu11", "9.0")
    monkeypatch.syspath_prepend(tmp_path)
    runtime = SimpleNamespace(__file__=tmp_path / "__init__.py", cuda_version="12.8")
    runtime.get_available_providers = lambda: ["CUDAExecutionProvider"]
    monkeypatch.setitem(sys.modules, "onnxruntime", runtime)

    cudnn, tensorrt = details(checks.gpu()).splitlines()

    assert "nvidia-cudnn-cu11 is not for ONNX Runtime's CUDA 12" in cudnn
    assert "lacks libnvinfer.so.99" in tensorrt and "install 'tensorrt-cu12-libs" in tensorrt


def test_a_python_without_the_libraries_is_told_how_to_get_them(tmp_path):
    (tmp_path / "typer.py").write_text("raise ImportError('No module named typer')")

    result = owl(
        "doctor", code=2, env=os.environ | {"PYTHONPATH": f"{tmp_path}:{':'.join(sys.path)}"}
    )

    assert "typer" in result.stderr and "make_venv" in result.stderr
