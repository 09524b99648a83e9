# Private: extractor to classifier. One frame's regions, as parallel row-major arrays.
uint16 protocol
string fingerprint
uint64 instance  # Of the extractor, whose track ids count from 1 again when it restarts

std_msgs/Header header
builtin_interfaces/Time computed_at
bool late  # The frame has had labels, carried from an earlier one. This is only to learn from
string robot
string camera
uint32 image_width
uint32 image_height
InternalQueries queries  # Those that the regions answer

uint32[] track_ids
float32[] boxes
float32[] places  # Position and extent, or NaNs
float32[] objectness
uint8[] clear  # 0 where a region is too dark, bright or blurred to learn from
uint8[] is_private  # 1 where it lies mostly inside a never_learn region
float32[] embeddings
float32[] known_scores  # Empty unless the network has a head of its own
string[] suggested_names
sensor_msgs/CompressedImage[] thumbnails
uint8[] whole_frame  # With keep_frames: a JPEG in which never_learn regions are blank

uint8[] picture  # The frame as a JPEG, while somebody subscribes to `annotated`
