"""Runs a plan's processes, for `ros2 launch` and `owl run` alike."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from owl_ros.errors import CRASHED, INTERRUPTED, REFUSED, OwlError
from owl_ros.nodes.launch import watchdog
from owl_ros.nodes.launch.plan import Plan, Process, executable_path, make_plan
from owl_ros.nodes.launch.process import SUPERVISOR
from owl_ros.nodes.launch.restarts import RESTART_DELAY, RestartPolicy
from owl_ros.terminal import fail, warn

_STOP_TIMEOUT = 20.0  # Seconds for a node to finish a round of learning, and save


class Supervisor:
    """Starts the processes, and restarts those that crash or hang. None outlives it.

    It has no thread, so the caller must call `poll` regularly.

    Args:
        stdout: As for `subprocess.Popen`.
        inherited: More ROS arguments for every process, from `--ros-args` on.
    """

    def __init__(self, plan: Plan, stdout: Any = None, inherited: Sequence[str] = ()) -> None:
        self._plan, self._stdout, self._inherited = plan, stdout, inherited
        self._watchdogs: dict[str, watchdog.Watchdog] = {}
        self._children = {process.executable: self._start(process) for process in plan.processes}
        self._restarts = {name: RestartPolicy() for name in self._children}
        self._restart_at: dict[str, float] = {}  # By crashed process, in monotonic seconds

    @property
    def pids(self) -> dict[str, int]:
        return {name: child.pid for name, child in self._children.items()}

    def poll(self) -> int | None:
        """Restarts what has failed. Returns the agent's exit code, or None while it runs."""
        for process in self._plan.processes:
            name, child = process.executable, self._children[process.executable]
            if name in self._restart_at:
                if time.monotonic() >= self._restart_at[name]:
                    self._children[name] = self._start(process)
                    del self._restart_at[name]
            elif (code := child.poll()) is None:
                if self._watchdogs[name].is_hung(child.pid):
                    warn(f"the {name} hangs, and is killed")
                    child.kill()
            elif RestartPolicy.is_crash(code):
                restart, message = self._restarts[name].on_crash(name, code)
                (warn if restart else fail)(message)
                if not restart:
                    return CRASHED
                self._restart_at[name] = time.monotonic() + RESTART_DELAY
        codes = [c.returncode for name, c in self._children.items() if name not in self._restart_at]
        return max((code for code in codes if code is not None), default=None)

    def _start(self, process: Process) -> subprocess.Popen:
        if old := self._watchdogs.get(process.executable):
            old.close()
        self._watchdogs[process.executable] = watch = watchdog.Watchdog()
        command = [sys.executable, executable_path(process.executable), *process.arguments]
        namespace = f"__ns:=/{self._plan.namespace.lstrip('/')}"
        ours = {SUPERVISOR: str(os.getpid()), watchdog.VARIABLE: str(watch.pipe)}
        return subprocess.Popen(
            [*command, "--ros-args", "-r", namespace, *process.ros_arguments, *self._inherited],
            env={**os.environ, **process.environment, **ours},
            stdin=subprocess.DEVNULL,
            stdout=self._stdout,
            pass_fds=[watch.pipe],
            # Ctrl-C then reaches only us, so each node gets one signal. Not a session of its own:
            # Linux compares niceness only within one.
            preexec_fn=os.setpgrp,
        )

    def close(self) -> None:
        """Sends SIGTERM to every process, and kills those still running after `_STOP_TIMEOUT`."""
        for child in self._children.values():
            child.terminate()
            child.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + _STOP_TIMEOUT
        for name, child in self._children.items():
            try:
                child.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                fail(f"the {name} did not stop within {_STOP_TIMEOUT:.0f} s, and is killed")
                child.kill()
                child.wait()
        while self._watchdogs:
            self._watchdogs.popitem()[1].close()


def run(plan: Plan, inherited: Sequence[str] = ()) -> int:
    """Runs the agent until it ends or a signal comes, and returns the exit code."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respects nohup.
            signal.signal(number, lambda received, _: signals.append(received))
    code = None
    with closing(Supervisor(plan, inherited=inherited)) as supervisor:
        while not signals and (code := supervisor.poll()) is None:
            time.sleep(0.05)
    return code or 0


def main(arguments: list[str]) -> int:
    """The launch file's one process. It takes `name:=value` arguments, and then ROS's."""
    split = [*arguments, "--ros-args"].index("--ros-args")
    values = {name: value for name, _, value in (a.partition(":=") for a in arguments[:split])}
    for argument in arguments[split:]:
        if argument.startswith("__ns:="):  # With what an including launch file has put before it
            values["namespace"] = argument.removeprefix("__ns:=")
    try:
        plan = make_plan(values)
        plan.prepare()
    except (OwlError, OSError) as error:
        fail(str(error))
        return REFUSED
    except KeyboardInterrupt:
        return INTERRUPTED
    return run(plan, arguments[split:])
