"""The benchmarks. Run one from the repository's root, as `python -m benchmarks.frames.tour`."""
