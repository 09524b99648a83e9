# Private: each node to replay. The node's readiness and progress, by which replay paces itself.
uint16 protocol

string node
uint64 instance  # Drawn at random when its process starts
bool ready  # Active, and connected to the nodes before and after it
bool paused  # The extractor has been told to stop all work
string[] silent_cameras  # Its image topics on which frames have stopped coming

# The model that the manager has committed, or that the classifier applies.
string state_uuid
uint64 model_version

# The last frame that the manager has learned from.
string camera
builtin_interfaces/Time stamp
uint64 frames  # How many it has learned from since it was configured

# The number of the local map with which the manager answered that frame, or of the last one that
# the classifier has applied. 0 for none.
uint64 local_map
