"""The topics that connect the agent to other packages: cameras in, markers and vision_msgs out."""
