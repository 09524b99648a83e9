"""Benchmarks of teaching, correcting and ignoring."""
