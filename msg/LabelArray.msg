# Everything that one camera saw in one frame.

std_msgs/Header header  # The image's, unchanged
string robot
string camera           # The image's topic
uint32 image_width
uint32 image_height

# As in each label, but also when there is none: the stamp of the frame that the network ran on.
builtin_interfaces/Time computed_at

# Discovered ids mean something only within one state. Empty until a model has come from the manager.
string state_uuid
uint64 model_version

Label[] labels
