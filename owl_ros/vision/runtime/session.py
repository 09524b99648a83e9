"""ONNX Runtime sessions that say where they really run."""

import contextlib
import math
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from owl_ros.arrays import Array, Arrays
from owl_ros.errors import DeviceError, describe
from owl_ros.vision.runtime.backends import (
    PROVIDERS,
    Backend,
    cache_key,
    candidate_backends,
    gpu_platform,
    in_fp16,
    providers,
    trivial_graph,
)

_MOST_THREADS = 8  # One small image cannot keep more busy.

Check = Callable[[Arrays], str]  # What is wrong with the outputs for the sample, if anything


def allowed_cores() -> int:
    """The cores that `taskset`, or a container's CPU quota, leaves to this process."""
    cores = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError):  # No cgroup v2, or the quota is "max".
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


class Session:
    """One graph, on the fastest route that is allowed, has run `sample`, and passed the `check`.

    With a `batch`, every run has that many rows, in buffers that stay on the device: a new shape
    would make CUDA search for algorithms again, and TensorRT build another engine. `gpu_batch`
    takes its place on a GPU.
    """

    def __init__(
        self,
        graph: Path,
        sample: Array,
        device: str = "cpu",
        threads: int = 0,
        cache: Path = Path(),
        *,
        precision: str = "fp32",
        batch: int = 0,
        gpu_batch: int = 0,
        check: Check = lambda _: "",
    ) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise DeviceError(
                f"ONNX Runtime cannot be imported: {error}. Install onnxruntime or "
                "onnxruntime-gpu; on a Jetson, NVIDIA's build."
            ) from None
        self._ort = onnxruntime
        self._session: Any = None
        self._binding: Any = None
        self._fed: Any = None  # With a `batch`, the one input that the graph is ever given
        # Given a count, ONNX Runtime also stops pinning threads to cores that may not be ours.
        self.threads = threads or min(allowed_cores(), _MOST_THREADS)
        self.absent: dict[str, str] = {}  # Why each faster device does not start
        self.rejected: dict[Backend, str] = {}  # And why each faster route that does is not used
        for self.backend in candidate_backends(device, precision):
            self.batch = batch if self.device == "cpu" else gpu_batch or batch
            try:
                outputs = self._start(graph, sample, cache)
            except _Absent as error:
                self.absent[self.device] = why = str(error)
                continue
            except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
                why = describe(error)
            else:
                self.shapes = {name: value.shape for name, value in outputs.items()}
                if not (why := check(outputs)):
                    return
            self.rejected[self.backend] = why
        advice = "" if self.device == "cpu" else " Use the device auto or cpu, or see `owl doctor`."
        raise DeviceError(f"{graph} cannot run on {self.device}: {why}.{advice}")

    @property
    def device(self) -> str:
        return self.backend.device

    def run(self, rows: Array) -> dict[str, Array]:
        if not self.batch:
            outputs = self._session.run(self._outputs, {self._input: rows})
        else:
            starts = range(0, len(rows), self.batch)
            parts = [self._run_bound(rows[first : first + self.batch]) for first in starts]
            outputs = map(np.concatenate, zip(*parts, strict=True))
        return dict(zip(self._outputs, outputs, strict=True))

    def _run_bound(self, rows: Array) -> list[Array]:
        count = len(rows)
        if count < self.batch:
            rows = rows[np.minimum(np.arange(self.batch), count - 1)]
        self._fed.update_inplace(np.ascontiguousarray(rows))
        self._session.run_with_iobinding(self._binding)
        return [output[:count] for output in self._binding.copy_outputs_to_cpu()]

    def _start(self, graph: Path, sample: Array, cache: Path) -> dict[str, Array]:
        """The first run is the warm-up, in which a GPU builds its engine or picks its kernels."""
        self._session = self._binding = self._fed = None  # Frees the route before this one.
        backend, platform = self.backend, [self._ort.__version__]
        if backend.device != "cpu":
            self._probe()
            platform += gpu_platform() if backend.device == "tensorrt" else []
        if backend.device == "tensorrt" or backend.precision == "fp16":
            cache /= cache_key(graph, backend, (self.batch, *sample.shape[1:]), platform)
            cache.mkdir(parents=True, exist_ok=True)
            try:
                converts = backend.precision == "fp16" and backend.device != "tensorrt"
                return self._open(in_fp16(graph, cache) if converts else graph, sample, cache)
            except Exception:
                shutil.rmtree(cache, ignore_errors=True)  # A power cut may have left half a file.
                raise
        return self._open(graph, sample, cache)

    def _probe(self) -> None:
        """On a graph that does nothing, so that a machine without a GPU finds out at once."""
        ort, provider = self._ort, PROVIDERS[self.device]
        if provider not in ort.get_available_providers():
            raise _Absent(f"this build of ONNX Runtime has no {provider}")
        if hasattr(ort, "preload_dlls"):
            with contextlib.redirect_stdout(None):  # It prints, and stdout may be carrying JSON.
                ort.preload_dlls()  # Finds CUDA and cuDNN from pip.
        # Without a working GPU it may return a CPU session, whatever enable_fallback says.
        with contextlib.suppress(Exception):
            session = ort.InferenceSession(trivial_graph(), None, [provider], enable_fallback=0)
            if session.get_providers()[0] == provider:
                return
        raise _Absent(f"{provider} did not start: no GPU, or its libraries are missing")

    def _open(self, graph: Path, sample: Array, cache: Path) -> dict[str, Array]:
        ort = self._ort
        options = ort.SessionOptions()
        options.intra_op_num_threads = self.threads
        # Spinning between frames would take the cores from the other nodes.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        chosen = providers(self.backend, cache)
        self._session = session = ort.InferenceSession(graph, options, chosen, enable_fallback=0)
        if session.get_providers()[0] != PROVIDERS[self.device]:
            raise DeviceError(f"{PROVIDERS[self.device]} refused its options")
        [fed] = session.get_inputs()
        self._input, self._outputs = fed.name, [output.name for output in session.get_outputs()]
        if self.batch:
            self.batch = fed.shape[0] if isinstance(fed.shape[0], int) else self.batch
            place, shape = "cpu" if self.device == "cpu" else "cuda", sample.shape[1:]
            rows = np.zeros((self.batch, *shape), sample.dtype)
            self._fed = ort.OrtValue.ortvalue_from_numpy(rows, place)
            self._binding = session.io_binding()
            self._binding.bind_ortvalue_input(self._input, self._fed)
            for name in self._outputs:
                self._binding.bind_output(name, place)
        return self.run(sample)


class _Absent(Exception):
    """The machine has no such device, which is no cause for alarm."""
