"""The memory: all that a robot has learned, and the changes that can be made to it."""
