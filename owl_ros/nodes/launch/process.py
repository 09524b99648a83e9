"""The main function of every node's executable.

ROS and NumPy are imported inside the functions, after the signal handlers and thread limits are
set.
"""

import os
import signal
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from owl_ros.nodes.launch.watchdog import Heartbeat

SUPERVISOR = "OWL_SUPERVISOR"  # Holds the pid of the supervisor, which its nodes must not outlive.
# If set, the end of a replay does not end the agent, whose console then shows the results.
OUTLAST_REPLAY = "OWL_OUTLAST_REPLAY"
REPLAYED = "OWL_REPLAYED"  # If set, the frames come from the agent's own replay node.
_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_CAMERA_RATE_NODES = ("extractor", "classifier")


def main(executable: str) -> int:
    """Runs the node of this name on the main thread, and returns the exit code.

    The executable `agent` runs several nodes on one executor: those that its command line names, or
    else the extractor, classifier and manager.
    """
    # Start-up is mostly imports, and writes only in transactions, so it can end at any point.
    for number in _SIGNALS:
        signal.signal(number, lambda *_: os._exit(0))
    # Leave the cores to the neural network. One thread also makes results match `owl label`'s.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")
    sys.setswitchinterval(0.0005)  # Or the network's result could wait 5 ms for the GIL.

    import rclpy
    from rclpy.signals import SignalHandlerOptions
    from rclpy.utilities import remove_ros_args

    from owl_ros.errors import REFUSED, OwlError
    from owl_ros.settings import NODES

    log_arguments = [] if _can_log() else ["--ros-args", "--disable-external-lib-logs"]
    rclpy.init(args=sys.argv + log_arguments, signal_handler_options=SignalHandlerOptions.NO)
    names = [executable]
    if executable == "agent":
        names = remove_ros_args(sys.argv)[1:] or ["extractor", "classifier", "manager"]
    nodes: list[Any] = []
    executor = _executor(all(name in _CAMERA_RATE_NODES for name in names))
    try:
        for name in names:
            if name not in NODES:
                raise OwlError(f"there is no node called {name!r}. There are: {', '.join(NODES)}")
            nodes.append(getattr(import_module(f"owl_ros.nodes.{name}"), f"{name.title()}Node")())
        return _spin(executor, nodes) if _autostart(nodes) else REFUSED
    except OwlError as error:
        rclpy.logging.get_logger(executable).error(str(error))
        return REFUSED
    finally:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)  # A second Ctrl-C must not cut the last save.
        for node in reversed(nodes):
            node.release()
        while any(node.open_requests for node in nodes):  # Each has been carried out or refused.
            executor.spin_once(timeout_sec=0.05)
        for node in reversed(nodes):
            node.destroy_node()
        rclpy.try_shutdown()


def _can_log() -> bool:
    """Whether ROS's log folder can be written.

    ROS does not start if it cannot open its log file, and a full disk must not stop the labels.
    """
    home = os.environ.get("ROS_HOME") or "~/.ros"
    folder = Path(os.environ.get("ROS_LOG_DIR") or f"{home}/log").expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryFile(buffering=0, dir=folder) as trial:
            return trial.write(b"\n") == 1
    except OSError:
        return False


def _autostart(nodes: list[Any]) -> bool:
    """Configures, then activates the nodes that have `autostart`. Returns whether all did.

    The process does this itself, since a lifecycle request sent this early can miss the node.
    """
    from rclpy.lifecycle import TransitionCallbackReturn

    starting = [node for node in nodes if node.settings.autostart]
    steps = [n.trigger_configure for n in starting] + [n.trigger_activate for n in starting]
    return all(step() == TransitionCallbackReturn.SUCCESS for step in steps)


def _executor(at_camera_rate: bool) -> Any:
    """A single-threaded executor: the events executor for nodes at camera rate, if rclpy has it.

    That one takes a third of the time for each message, but cannot run
    coroutines, which the manager's services are.
    """
    from rclpy.executors import SingleThreadedExecutor

    if at_camera_rate and find_spec("rclpy.experimental"):  # Humble has none.
        return import_module("rclpy.experimental").EventsExecutor()
    return SingleThreadedExecutor()


def _spin(executor: Any, nodes: list[Any]) -> int:
    """Spins until a node sets its exit code, a signal comes, or the supervisor is gone."""
    signals: list[int] = []
    for number in _SIGNALS:
        signal.signal(number, lambda received, _: signals.append(received))
    for node in nodes:
        executor.add_node(node)
    supervisor, heartbeat = os.environ.get(SUPERVISOR), Heartbeat()
    while not signals and supervisor in (None, str(os.getppid())):
        executor.spin_once(timeout_sec=0.25)
        if all(node.is_responsive for node in nodes):
            heartbeat.beat()
        for node in nodes:
            if node.exit_code is not None:
                return node.exit_code
    return 0
