# Private: classifier to manager. What may be learned from one frame. Sent in an InternalParcel.
uint16 protocol
string fingerprint

std_msgs/Header header
string robot
string camera

uint32 labelled  # The regions labelled since the last evidence, known and withheld ones included

# One row for each sighting
uint32[] track_ids
float32[] embeddings  # (n, d), row-major
sensor_msgs/CompressedImage[] thumbnails

InternalObservations[<=1] observations  # Only with a map

# Only with keep_frames
uint8[] whole_frame  # A JPEG
float32[] boxes  # (n, 4): x, y, width and height, as fractions of the frame's sides

# Only in the answer to an InternalWanted
uint32 request  # That message's number
string refusal  # Why there are no views
int32[] nearby_class_ids  # The last rows are views of other tracks, which have these classes
