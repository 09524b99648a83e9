"""Benchmarks of objects mode on photos and on videos from a fixed camera."""
