"""Benchmarks of masks and the object map."""
