"""The Python interface for pictures. Import its names from `owl_ros`."""
