# The verdict on one region: the whole frame, or one object in it.

uint8 UNKNOWN=0     # Belongs to no class yet
uint8 KNOWN=1       # A class of the profile
uint8 DISCOVERED=2  # A class that was formed or taught on the robot
uint8 kind

# -1 for unknown, from 0 for known classes, from 30000 for discovered ones.
# Within one state_uuid, an id is never reused or renumbered.
int32 class_id -1
string name
string suggested_name  # A guess at what an unknown or discovered thing is called. May be empty

float32 score       # Confidence in this verdict, 0 to 1
float32 novelty     # 1 minus the score of the best known class
float32 objectness  # Confidence that the region is an object. 1 for a whole frame

uint32 track_id  # Equal while one camera keeps seeing one thing. Counts from 1

# The stamp of the frame that the network ran on. It is older than the header's
# stamp when a result was carried forward from an earlier frame.
builtin_interfaces/Time computed_at

Box box

# Metres in the header's frame: the middle of the surface that the camera sees, and its size.
# Meaningful only when has_position is true.
bool has_position
geometry_msgs/Point position
geometry_msgs/Vector3 extent
