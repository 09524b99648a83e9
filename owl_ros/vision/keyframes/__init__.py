"""Picks the frames that need the network, and moves its results to the frames in between."""
