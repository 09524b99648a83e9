"""Starts, configures and restarts the nodes' processes, for `ros2 launch` and `owl run`."""
