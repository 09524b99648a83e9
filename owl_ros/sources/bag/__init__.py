"""Reads camera frames from ROS 2 bags (mcap, sqlite3) and ROS 1 bags, without ROS."""
