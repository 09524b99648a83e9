# Private: each node to replay. The node's readiness and progress, by which replay paces itself.
uint16 protocol

string node
uint64 instance  # Drawn at random when its process starts
bool ready  # Active, and connected to the nodes before and after it

# The model that the manager has committed, or that the classifier applies.
string state_uuid
uint64 model_version

# The last frame that the manager has learned from.
string camera
builtin_interfaces/Time stamp
uint64 frames  # How many it has learned from since it was configured
