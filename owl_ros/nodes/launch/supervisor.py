"""A plan's processes, for a machine without `ros2 launch`."""

import os
import signal
import subprocess
import sys
import time
from typing import Any

from owl_ros.errors import CRASHED
from owl_ros.nodes.launch.plan import Plan, Process, executable_path
from owl_ros.nodes.launch.process import SUPERVISOR
from owl_ros.nodes.launch.restarts import DELAY, Restarts
from owl_ros.terminal import fail, warn

_GRACE = 20.0  # Seconds for a node to finish a round of learning, and save


class Supervisor:
    """Starts the processes, and restarts them. None outlives it, even if it is killed."""

    def __init__(self, plan: Plan, stdout: Any = None) -> None:
        self._plan, self._stdout = plan, stdout
        self._children = {process.executable: self._start(process) for process in plan.processes}
        self._restarts = {name: Restarts() for name in self._children}
        self._due: dict[str, float] = {}  # When each that has crashed starts again

    @property
    def pids(self) -> dict[str, int]:
        return {name: child.pid for name, child in self._children.items()}

    def poll(self) -> int | None:
        """The agent's exit code, once it has ended."""
        for process in self._plan.processes:
            name = process.executable
            if name in self._due:
                if time.monotonic() >= self._due[name]:
                    self._children[name] = self._start(process)
                    del self._due[name]
            elif (code := self._children[name].poll()) is not None and Restarts.is_crash(code):
                again, why = self._restarts[name].after(name, code)
                (warn if again else fail)(why)
                if not again:
                    return CRASHED
                self._due[name] = time.monotonic() + DELAY
        codes = [
            child.returncode for name, child in self._children.items() if name not in self._due
        ]
        return max((code for code in codes if code is not None), default=None)

    def _start(self, process: Process) -> subprocess.Popen:
        return subprocess.Popen(
            [
                *(sys.executable, executable_path(process.executable), *process.arguments),
                *("--ros-args", "-r", f"__ns:=/{self._plan.namespace.lstrip('/')}"),
                *process.ros_arguments,
            ],
            env={**os.environ, **process.environment, SUPERVISOR: str(os.getpid())},
            stdin=subprocess.DEVNULL,
            stdout=self._stdout,
            start_new_session=True,  # Ctrl-C reaches us alone, so each node is told once.
        )

    def close(self) -> None:
        for child in self._children.values():
            child.terminate()
        deadline = time.monotonic() + _GRACE
        for name, child in self._children.items():
            try:
                child.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                fail(f"the {name} did not stop within {_GRACE:.0f} s, and is killed")
                child.kill()
                child.wait()


def run(plan: Plan) -> int:
    """Until the agent ends, or a signal comes."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # As by nohup
            signal.signal(number, lambda received, _: signals.append(received))
    supervisor, code = Supervisor(plan), None
    try:
        while not signals and (code := supervisor.poll()) is None:
            time.sleep(0.05)
    finally:
        supervisor.close()
    return code or 0
