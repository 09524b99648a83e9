"""Loads the NVIDIA libraries that ONNX Runtime needs on a GPU, and names any that is missing."""

import ctypes
import re
import subprocess
from contextlib import redirect_stdout, suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import Any


def cuda_major(ort: Any) -> str:
    """The major version of CUDA that this ONNX Runtime was built for, or ""."""
    return str(getattr(ort, "cuda_version", "")).partition(".")[0]


def foreign_cudnn(ort: Any) -> str:
    """The name of a cuDNN package for another CUDA, as PyTorch may bring, or "".

    All have the same file names, so ONNX Runtime would load it in the place of the right one.
    """
    for major in sorted({"11", "12", "13", "14"} - {cuda_major(ort)}) if cuda_major(ort) else ():
        with suppress(metadata.PackageNotFoundError):
            return metadata.distribution(f"nvidia-cudnn-cu{major}").name
    return ""


def preload(ort: Any) -> None:
    """Loads CUDA, cuDNN and TensorRT from pip's packages, which are not on the loader's path."""
    with redirect_stdout(None):  # It prints, and stdout may be carrying JSON.
        if hasattr(ort, "preload_dlls"):
            ort.preload_dlls(cudnn=not foreign_cudnn(ort))
    with suppress(ImportError, OSError):
        import_module("tensorrt_libs")


def missing(ort: Any, device: str) -> list[str]:
    """The libraries that the provider for `cuda` or `tensorrt` lacks. Call `preload` first."""
    library = Path(ort.__file__).with_name("capi") / f"libonnxruntime_providers_{device}.so"
    try:
        listing = subprocess.run(["ldd", library], capture_output=True, text=True).stdout
    except OSError:
        return []
    unfound = dict.fromkeys(re.findall(r"(\S+) => not found", listing))
    return [name for name in unfound if not _loads(name)]


def _loads(library: str) -> bool:
    try:
        return bool(ctypes.CDLL(library))
    except OSError:
        return False
