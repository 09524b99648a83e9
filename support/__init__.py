"""Toy networks, ROS probes and network namespaces, which the tests and benchmarks share."""
