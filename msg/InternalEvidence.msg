# Private: classifier to manager. What may be learned from one frame. It travels in a parcel.
uint16 protocol
string fingerprint

std_msgs/Header header
string robot
string camera

uint32 labelled  # All regions of the frame. The arrays leave out known and withheld ones
uint32[] track_ids
float32[] embeddings
sensor_msgs/CompressedImage[] thumbnails

# Only with keep_frames
uint8[] whole_frame
float32[] boxes  # In shares of its sides

# Only in the answer to an InternalWanted
uint32 request
string refusal  # Why there are no views
