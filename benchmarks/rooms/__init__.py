"""Benchmarks of objects mode with a moving camera: simulated patrols and two real walks."""
