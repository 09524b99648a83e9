# One physical object in the map. Lengths are metres in the frame of the message that carries it.

uint8 PRESENT=0
uint8 GONE=1  # A camera has seen its place empty. The position is the last that it had

uint64 object_id  # Counts from 1. Within one state_uuid, an id is never reused
uint8 status

# As in Label
uint8 kind
int32 class_id -1
string name
string suggested_name

float32 confidence  # That there is an object at this place, 0 to 1

geometry_msgs/Point position   # Its centre
geometry_msgs/Vector3 extent   # Its size along the frame's axes
geometry_msgs/Point seen_from  # Where a camera was when it had its best view of the object

builtin_interfaces/Time first_seen  # Image stamps
builtin_interfaces/Time last_seen
uint32 sightings  # The key frames that have shown it

ObjectTrack[] tracks  # The tracks that see it now
