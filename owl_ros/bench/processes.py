"""Starts and stops the processes that are measured, and reads their CPU time and memory.

Each context yields a function that gives their process ids, and raises if one has ended.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from owl_ros.errors import OwlError
from owl_ros.nodes.launch.plan import make_plan
from owl_ros.nodes.launch.supervisor import Supervisor

Pids = Callable[[], list[int]]


@contextmanager
def agent(values: Mapping[str, Any]) -> Iterator[Pids]:
    """Runs the agent as `owl run` does, with a temporary state file."""
    with TemporaryDirectory(prefix="owl-bench-") as folder:
        plan = make_plan({"log_level": "error", **values, "state": f"{folder}/state.db"})
        with closing(Supervisor(plan, stdout=subprocess.DEVNULL)) as supervisor:
            first = supervisor.pids

            def pids() -> list[int]:
                if supervisor.poll() is not None or supervisor.pids != first:
                    raise OwlError("the agent stopped early. Its reason is above.")
                return list(first.values())

            yield pids


@contextmanager
def baseline(profile: str, device: str, threads: int) -> Iterator[Pids]:
    """Runs the node of `owl_ros.bench.baseline`."""
    command = [sys.executable, "-m", "owl_ros.bench.baseline", profile, device, str(threads)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:

        def pids() -> list[int]:
            if process.poll() is not None:
                raise OwlError("the baseline stopped early. Its reason is above.")
            return [process.pid]

        try:
            yield pids
        finally:
            process.kill()


def cpu_seconds(pids: Sequence[int]) -> float:
    """The CPU time that these processes have used since they started."""
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    ticks = sum(int(stat[11]) + int(stat[12]) for stat in fields)  # utime and stime
    return ticks / os.sysconf("SC_CLK_TCK")


def memory_bytes(pids: Sequence[int]) -> int:
    """The sum of these processes' resident memory, in which each counts what it shares in full."""
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
    return pages * os.sysconf("SC_PAGE_SIZE")
