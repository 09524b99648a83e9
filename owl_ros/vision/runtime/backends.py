"""The backends that can run an ONNX graph, and how to configure ONNX Runtime for each."""

import ctypes
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROVIDERS = {
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
_COMPUTE_CAPABILITY = (75, 76)  # CUDA's device attribute ids for its major and minor number


@dataclass(frozen=True)
class Backend:
    """A device, which is a key of `PROVIDERS`, and a precision: `int8`, `fp16` or `fp32`."""

    device: str
    precision: str

    def __str__(self) -> str:
        return self.device if self.precision == "fp32" else f"{self.device} {self.precision}"


def candidate_backends(device: str, precision: str, has_int8: bool = False) -> list[Backend]:
    """The backends to try for these settings, fastest first. Either setting may be `auto`.

    Every device has fp32 as its fallback. `auto` means fp16 on a GPU. A CPU is slower in that, and
    faster in int8, if the network has such a graph.
    """

    def preferred(name: str) -> str:
        if precision != "auto":
            return precision
        return "fp16" if name != "cpu" else "int8" if has_int8 else "fp32"

    return [
        Backend(name, dtype)
        for name in (PROVIDERS if device == "auto" else [device])
        for dtype in dict.fromkeys([preferred(name), "fp32"])
    ]


def cache_key(graph: Path, backend: Backend, shape: tuple[int, ...], platform: list[str]) -> str:
    """The name of the cache folder for a graph's TensorRT engine or fp16 copy.

    TensorRT silently loads a stale engine, so the name covers everything that goes into one.
    """
    digest = hashlib.sha256(json.dumps([shape, platform]).encode())
    with graph.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return f"{backend.device}-{backend.precision}-{digest.hexdigest()[:16]}"


def gpu_platform() -> list[str]:
    """The first GPU's model and compute capability, and the driver's and TensorRT's versions."""
    cuda, name = ctypes.CDLL("libcuda.so.1"), ctypes.create_string_buffer(256)
    major, minor, driver, device = (ctypes.c_int() for _ in range(4))
    if cuda.cuInit(0) or cuda.cuDeviceGet(ctypes.byref(device), 0):
        raise OSError("CUDA finds no GPU")
    cuda.cuDeviceGetName(name, len(name), device)
    for number, attribute in zip((major, minor), _COMPUTE_CAPABILITY, strict=True):
        cuda.cuDeviceGetAttribute(ctypes.byref(number), attribute, device)
    cuda.cuDriverGetVersion(ctypes.byref(driver))
    versions = [f"{major.value}.{minor.value}", str(driver.value), *_tensorrt_versions()]
    return [name.value.decode(), *versions]


def _tensorrt_versions() -> Iterator[str]:
    """The version of every installed TensorRT, since ONNX Runtime does not say which it uses."""
    for major in range(8, 16):
        with suppress(OSError):
            yield str(ctypes.CDLL(f"libnvinfer.so.{major}").getInferLibVersion())


def providers(backend: Backend, cache: Path) -> list[Any]:
    """The `providers` argument of an `InferenceSession` for this backend.

    TensorRT builds its engine in `cache`, for the first input shape. A session uses no other.
    """
    if backend.device != "tensorrt":
        return [PROVIDERS[backend.device]]
    options = {
        "trt_fp16_enable": backend.precision == "fp16",
        # A ViT's squares overflow in fp16. This covers a layer norm that is written out as Pow and
        # ReduceMean. For the operator LayerNormalization, ONNX itself prescribes fp32.
        "trt_layer_norm_fp32_fallback": True,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(cache),
        "trt_timing_cache_enable": True,  # In the same folder
    }
    return [(PROVIDERS["tensorrt"], options), PROVIDERS["cuda"]]  # For what TensorRT cannot run


def in_fp16(graph: Path, cache: Path) -> Path:
    """The path of a cached fp16 copy of the graph, whose inputs and outputs stay fp32.

    The graph must be converted, since the CUDA provider has no option for fp16.
    """
    if not (out := cache / "fp16.onnx").exists():
        import onnx
        from onnxruntime.transformers.onnx_model import OnnxModel

        model = OnnxModel(onnx.load(graph))
        model.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
        model.topological_sort()
        cache.mkdir(parents=True, exist_ok=True)
        onnx.save(model.model, partial := cache / f"fp16.{os.getpid()}.onnx")
        partial.rename(out)
    return out


def trivial_graph() -> bytes:
    """A serialized ONNX graph of one ReLU, to test whether a provider starts."""
    from onnx.parser import parse_model

    text = '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) {y = Relu(x)}'
    return parse_model(text).SerializeToString()
