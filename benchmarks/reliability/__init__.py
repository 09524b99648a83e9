"""Benchmarks of fleets, crashes and long runs."""
