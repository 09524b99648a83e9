"""Benchmarks of the trained detector, after "Objects in Semantic Topology" (Yang et al.)."""
