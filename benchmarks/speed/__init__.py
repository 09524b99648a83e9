"""Benchmarks of speed and latency, beyond those of `owl bench`."""
