"""Detectors, which find the boxes in a frame."""
