"""Runs an ONNX graph on the fastest backend that works, and records why others did not."""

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
from owl_ros.vision.runtime import backends, gpu_libraries
from owl_ros.vision.runtime.backends import PROVIDERS, Backend, candidate_backends

_MAX_THREADS = 8  # By default. One small image cannot keep more threads busy.

# Says what is wrong with the sample's outputs at a precision, or returns ""
Check = Callable[[Arrays, str], str]


def allowed_cores() -> int:
    """The cores that `taskset`, or a container's CPU quota, leaves to this process."""
    cores = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError):  # No cgroup v2, or the quota is "max".
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


class Session:
    """An ONNX Runtime session for a graph whose first input is a batch of rows.

    It tries each backend that `device` and `precision` allow, fastest first. It keeps the first
    that runs the input `sample` and whose outputs pass `check`, or raises `DeviceError`.

    With a `batch`, every run has that many rows, in buffers that stay on the device: a new shape
    would make CUDA search for algorithms again, and TensorRT build another engine. `gpu_batch`
    takes its place on a GPU. `cache` is the folder for engines and fp16 graphs. `int8_graph` is
    a quantized copy of the graph, which a CPU prefers. Only a CPU should be given rows of another
    shape than the sample's.

    With `spins`, the CPU threads do not sleep between operators. That saves a fifth of the time on
    idle cores, and costs as much on cores that have other work.
    OMP_WAIT_POLICY=PASSIVE turns it off.

    A graph may have further inputs, of fixed shapes, which hold for all rows of a run. `shared` has
    a sample of each by name.

    Attributes:
        backend: The backend in use.
        batch: The rows in each run, or 0 if inputs are run as they come.
        threads: The CPU threads. The argument 0 means the allowed cores, up to 8.
        sample_outputs: The outputs for `sample`.
        absent: For each faster device that this machine lacks, the reason.
        rejected: For each faster backend that it has but that failed, the reason.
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
        shared: Arrays | None = None,
        check: Check = lambda *_: "",
        int8_graph: Path | None = None,
        spins: bool = True,
    ) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise DeviceError(
                f"ONNX Runtime cannot be imported: {error}. Install onnxruntime or "
                "onnxruntime-gpu; on a Jetson, NVIDIA's build."
            ) from None
        self._ort = onnxruntime
        self._spins = spins and os.environ.get("OMP_WAIT_POLICY", "").upper() != "PASSIVE"
        self._row_shape = sample.shape[1:]
        self._session: Any = None
        self._binding: Any = None
        self._buffer: Any = None  # With a `batch`, the bound buffer that holds every input
        self._shared_buffers: dict[str, Any] = {}
        # Given a count, ONNX Runtime also stops pinning threads to cores that may not be ours.
        self.threads = threads or min(allowed_cores(), _MAX_THREADS)
        self.absent: dict[str, str] = {}
        self.rejected: dict[Backend, str] = {}
        for self.backend in candidate_backends(device, precision, bool(int8_graph)):
            self.batch = batch if self.device == "cpu" else gpu_batch or batch
            chosen = int8_graph if int8_graph and self.backend.precision == "int8" else graph
            try:
                outputs = self._start(chosen, sample, shared or {}, cache)
            except _DeviceAbsent as error:
                self.absent[self.device] = why = str(error)
                continue
            except Exception as error:  # ONNX Runtime's exceptions share no narrower base.
                why = describe(error)
            else:
                self.sample_outputs = outputs
                if not (why := check(outputs, self.backend.precision)):
                    return
            self.rejected[self.backend] = why
        advice = "" if self.device == "cpu" else " Use the device auto or cpu, or see `owl doctor`."
        raise DeviceError(f"{graph} cannot run on {self.device}: {why}.{advice}")

    @property
    def device(self) -> str:
        return self.backend.device

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each output for the sample."""
        return {name: value.shape for name, value in self.sample_outputs.items()}

    def run(self, rows: Array, shared: Arrays | None = None) -> dict[str, Array]:
        """The graph's outputs by name, for an input with any number of rows."""
        shared = shared or {}
        if not self.batch or rows.shape[1:] != self._row_shape:
            outputs = self._session.run(self._outputs, {self._input: rows, **shared})
        else:
            for name, buffer in self._shared_buffers.items():
                buffer.update_inplace(np.ascontiguousarray(shared[name]))
            starts = range(0, len(rows), self.batch)
            parts = [self._run_bound(rows[first : first + self.batch]) for first in starts]
            outputs = map(np.concatenate, zip(*parts, strict=True))
        return dict(zip(self._outputs, outputs, strict=True))

    def _run_bound(self, rows: Array) -> list[Array]:
        """Runs at most `batch` rows through the bound buffers, padded by repeating the last row."""
        count = len(rows)
        if count < self.batch:
            rows = rows[np.minimum(np.arange(self.batch), count - 1)]
        self._buffer.update_inplace(np.ascontiguousarray(rows))
        self._session.run_with_iobinding(self._binding)
        return [output[:count] for output in self._binding.copy_outputs_to_cpu()]

    def _start(self, graph: Path, sample: Array, shared: Arrays, cache: Path) -> dict[str, Array]:
        """Starts `self.backend`, and returns its outputs for the sample.

        That run is also the warm-up, in which a GPU builds its engine or picks its kernels.
        """
        self._session = self._binding = self._buffer = None  # Frees the previous backend.
        self._shared_buffers = {}
        backend, platform = self.backend, [self._ort.__version__]
        if backend.device != "cpu":
            self._probe()
            platform += backends.gpu_platform() if backend.device == "tensorrt" else []
        if backend.device == "tensorrt" or backend.precision == "fp16":
            cache /= backends.cache_key(graph, backend, (self.batch, *sample.shape[1:]), platform)
            cache.mkdir(parents=True, exist_ok=True)
            try:
                converts = backend.precision == "fp16" and backend.device != "tensorrt"
                return self._open(
                    backends.in_fp16(graph, cache) if converts else graph, sample, shared, cache
                )
            except Exception:
                shutil.rmtree(cache, ignore_errors=True)  # A power cut may have left half a file.
                raise
        return self._open(graph, sample, shared, cache)

    def _probe(self) -> None:
        """Raises `_DeviceAbsent` unless the device starts. A trivial graph makes that quick."""
        ort, provider = self._ort, PROVIDERS[self.device]
        if provider not in ort.get_available_providers():
            raise _DeviceAbsent(f"this build of ONNX Runtime has no {provider}")
        gpu_libraries.preload(ort)
        if missing := gpu_libraries.missing(ort, self.device):
            raise _DeviceAbsent(f"{provider} lacks {', '.join(missing)}")
        # Without a working GPU it may return a CPU session, whatever enable_fallback says.
        with contextlib.suppress(Exception):
            session = ort.InferenceSession(
                backends.trivial_graph(), None, [provider], enable_fallback=0
            )
            if session.get_providers()[0] == provider:
                return
        raise _DeviceAbsent(f"{provider} did not start: no GPU, or its driver or cuDNN is missing")

    def _open(self, graph: Path, sample: Array, shared: Arrays, cache: Path) -> dict[str, Array]:
        """Creates the session, binds its buffers, and returns its outputs for the sample."""
        ort = self._ort
        options = ort.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.add_session_config_entry("session.intra_op.allow_spinning", str(int(self._spins)))
        options.add_session_config_entry("session.force_spinning_stop", "1")  # Never between runs
        # Small blocks of work, so that one thread can take over while another is interrupted
        options.add_session_config_entry("session.dynamic_block_base", "4")
        chosen = backends.providers(self.backend, cache)
        self._session = session = ort.InferenceSession(graph, options, chosen, enable_fallback=0)
        if session.get_providers()[0] != PROVIDERS[self.device]:
            raise DeviceError(f"{PROVIDERS[self.device]} refused its options")
        [feed] = (each for each in session.get_inputs() if each.name not in shared)
        self._input, self._outputs = feed.name, [output.name for output in session.get_outputs()]
        if self.batch:
            self.batch = feed.shape[0] if isinstance(feed.shape[0], int) else self.batch
            location, shape = "cpu" if self.device == "cpu" else "cuda", sample.shape[1:]
            rows = np.zeros((self.batch, *shape), sample.dtype)
            self._buffer = ort.OrtValue.ortvalue_from_numpy(rows, location)
            self._binding = session.io_binding()
            self._binding.bind_ortvalue_input(self._input, self._buffer)
            for name, values in shared.items():
                # A copy, since on the CPU the buffer is the array's own memory.
                buffer = ort.OrtValue.ortvalue_from_numpy(values.copy(), location)
                self._binding.bind_ortvalue_input(name, buffer)
                self._shared_buffers[name] = buffer
            for name in self._outputs:
                self._binding.bind_output(name, location)
        return self.run(sample, shared)


class _DeviceAbsent(Exception):
    """The machine has no such device. Unlike a backend that fails, this needs no warning."""
