# A change to the object map. It is on disk before it is published.

uint8 APPEARED=0  # It is new to the map, or back at its place
uint8 MOVED=1
uint8 GONE=2
uint8 MERGED=3    # Two entries have turned out to be one object, which has not moved

std_msgs/Header header  # The stamp of the frame that caused the change, and the map_frame
string state_uuid
string map_id
uint64 sequence  # Counts from 1 within a state. After a gap, read `objects`

uint8 type
MappedObject object  # After the change
geometry_msgs/Point previous_position

# If not 0, the entry with this id was the same object, and has left the map. A moved object has
# such an entry if its new place is seen before its old one.
uint64 replaced_id

string robot  # The robot and the camera that saw the change
string camera
sensor_msgs/CompressedImage picture  # A JPEG, or empty
