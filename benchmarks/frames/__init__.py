"""Benchmarks of frames mode, mostly on COIL's turntable photos."""
