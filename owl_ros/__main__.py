"""The start of every executable. It imports nothing slow until Ctrl-C is handled."""

import os
import signal
import sys

_INTERRUPTED = 130


def main(executable: str = "owl") -> None:
    """Runs the `owl` command, the launch file's `supervisor`, or the node of this name."""
    # A KeyboardInterrupt inside an import would come out as a traceback.
    previous = signal.signal(signal.SIGINT, lambda *_: os._exit(_INTERRUPTED))
    try:
        if executable == "owl":
            from owl_ros import cli

            signal.signal(signal.SIGINT, previous)
            cli.main()
        elif executable == "supervisor":
            from owl_ros.nodes.launch import supervisor

            sys.exit(supervisor.main(sys.argv[1:]))
        else:
            from owl_ros.nodes.launch import process

            sys.exit(process.main(executable))
    except ImportError as error:
        print(
            f"error: {sys.executable} lacks a library, or has a broken one: {error}. "
            "In a colcon workspace, run `rosdep install` and owl_ros's scripts/make_venv. "
            "Otherwise, run `make install`.",
            file=sys.stderr,
        )
        sys.exit(2)


if __name__ == "__main__":
    main()
