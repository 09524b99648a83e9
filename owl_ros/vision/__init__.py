"""Turns camera images into regions with embeddings. It does not depend on ROS."""
