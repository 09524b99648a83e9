"""ONNX Runtime sessions that say where they really run."""

import contextlib
import math
import os
from pathlib import Path

from owl_ros.arrays import Array
from owl_ros.errors import DeviceError, describe

PROVIDERS = {  # Fastest first
    "tensorrt": "TensorrtExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "cpu": "CPUExecutionProvider",
}
_MOST_THREADS = 8  # One small image cannot keep more busy.


def allowed_cores() -> int:
    """The cores that `taskset`, or a container's CPU quota, leaves to this process."""
    cores = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError):  # No cgroup v2, or the quota is "max".
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


class Session:
    """One graph, on the fastest device that is allowed and has really run it on `sample`."""

    def __init__(
        self, graph: Path, sample: Array, device: str, threads: int, engine_cache: Path
    ) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise DeviceError(
                f"ONNX Runtime cannot be imported: {error}. Install onnxruntime or "
                "onnxruntime-gpu; on a Jetson, NVIDIA's build."
            ) from None
        self._ort = onnxruntime
        # Given a count, ONNX Runtime also stops pinning threads to cores that may not be ours.
        self.threads = threads or min(allowed_cores(), _MOST_THREADS)
        self.passed_over: dict[str, str] = {}  # Why each faster device is not in use
        for self.device in PROVIDERS if device == "auto" else [device]:
            try:
                self._open(graph, engine_cache / onnxruntime.__version__)
                self.shapes = {name: value.shape for name, value in self.run(sample).items()}
                return
            except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
                self.passed_over[self.device] = describe(error)
        advice = "" if self.device == "cpu" else " Use the device auto or cpu, or see `owl doctor`."
        raise DeviceError(
            f"{graph} cannot run on {self.device}: {self.passed_over[self.device]}.{advice}"
        )

    def run(self, batch: Array) -> dict[str, Array]:
        outputs = self._session.run(self._outputs, {self._input: batch})
        return dict(zip(self._outputs, outputs, strict=True))

    def _open(self, graph: Path, engine_cache: Path) -> None:
        ort, provider = self._ort, PROVIDERS[self.device]
        if provider not in ort.get_available_providers():
            raise DeviceError(f"this build of ONNX Runtime has no {provider}")
        if self.device != "cpu" and hasattr(ort, "preload_dlls"):
            with contextlib.redirect_stdout(None):  # It prints, and stdout may be carrying JSON.
                ort.preload_dlls()  # Finds CUDA and cuDNN from pip.
        providers: list = [provider]
        if self.device == "tensorrt":
            engine_cache.mkdir(parents=True, exist_ok=True)
            cache = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(engine_cache)}
            providers = [(provider, cache), PROVIDERS["cuda"]]

        options = ort.SessionOptions()
        options.intra_op_num_threads = self.threads
        # Spinning between frames would take the cores from the other nodes.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = ort.InferenceSession(str(graph), options, providers, enable_fallback=0)
        # Without a working GPU it returns a CPU session, whatever enable_fallback says.
        if self._session.get_providers()[0] != provider:
            raise DeviceError(f"{provider} did not start: no GPU, or its libraries are missing")
        self._input = self._session.get_inputs()[0].name
        self._outputs = [output.name for output in self._session.get_outputs()]
