"""Runs a plan's processes without `ros2 launch`, for a machine that lacks it."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from typing import Any

from owl_ros.errors import CRASHED
from owl_ros.nodes.launch.plan import Plan, Process, executable_path
from owl_ros.nodes.launch.process import SUPERVISOR
from owl_ros.nodes.launch.restarts import RESTART_DELAY, RestartPolicy
from owl_ros.terminal import fail, warn

_STOP_TIMEOUT = 20.0  # Seconds for a node to finish a round of learning, and save


class Supervisor:
    """Starts the processes, and restarts those that crash. None outlives it, even if it is killed.

    It has no thread, so the caller must call `poll` regularly. `stdout` is as for
    `subprocess.Popen`.
    """

    def __init__(self, plan: Plan, stdout: Any = None) -> None:
        self._plan, self._stdout = plan, stdout
        self._children = {process.executable: self._start(process) for process in plan.processes}
        self._restarts = {name: RestartPolicy() for name in self._children}
        self._restart_at: dict[str, float] = {}  # By crashed process, in monotonic seconds

    @property
    def pids(self) -> dict[str, int]:
        return {name: child.pid for name, child in self._children.items()}

    def poll(self) -> int | None:
        """Restarts crashed processes. Returns the agent's exit code, or None while it runs."""
        for process in self._plan.processes:
            name = process.executable
            if name in self._restart_at:
                if time.monotonic() >= self._restart_at[name]:
                    self._children[name] = self._start(process)
                    del self._restart_at[name]
            elif (code := self._children[name].poll()) is not None and RestartPolicy.is_crash(code):
                restart, message = self._restarts[name].on_crash(name, code)
                (warn if restart else fail)(message)
                if not restart:
                    return CRASHED
                self._restart_at[name] = time.monotonic() + RESTART_DELAY
        codes = [c.returncode for name, c in self._children.items() if name not in self._restart_at]
        return max((code for code in codes if code is not None), default=None)

    def _start(self, process: Process) -> subprocess.Popen:
        command = [sys.executable, executable_path(process.executable), *process.arguments]
        namespace = f"__ns:=/{self._plan.namespace.lstrip('/')}"
        return subprocess.Popen(
            [*command, "--ros-args", "-r", namespace, *process.ros_arguments],
            env={**os.environ, **process.environment, SUPERVISOR: str(os.getpid())},
            stdin=subprocess.DEVNULL,
            stdout=self._stdout,
            # Ctrl-C then reaches only us, so each node gets one signal. Not a session of its own:
            # Linux compares niceness only within one.
            preexec_fn=os.setpgrp,
        )

    def close(self) -> None:
        """Sends SIGTERM to every process, and kills those still running after `_STOP_TIMEOUT`."""
        for child in self._children.values():
            child.terminate()
        deadline = time.monotonic() + _STOP_TIMEOUT
        for name, child in self._children.items():
            try:
                child.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                fail(f"the {name} did not stop within {_STOP_TIMEOUT:.0f} s, and is killed")
                child.kill()
                child.wait()


def run(plan: Plan) -> int:
    """Runs the agent until it ends or a signal comes, and returns the exit code."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respects nohup.
            signal.signal(number, lambda received, _: signals.append(received))
    code = None
    with closing(Supervisor(plan)) as supervisor:
        while not signals and (code := supervisor.poll()) is None:
            time.sleep(0.05)
    return code or 0
