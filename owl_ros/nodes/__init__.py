"""The ROS 2 nodes, which are thin rclpy wrappers of the pipeline, and the code that starts them."""
