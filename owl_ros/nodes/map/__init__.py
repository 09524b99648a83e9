"""Masks, points and the object map as ROS messages and topics."""
