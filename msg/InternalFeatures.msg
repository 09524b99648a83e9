# Private: extractor to classifier. One frame's regions, as parallel row-major arrays.
uint16 protocol
string fingerprint
uint64 instance  # Identifies the extractor's process, since its track ids restart from 1

std_msgs/Header header
builtin_interfaces/Time computed_at  # The stamp of the key frame that the networks ran on
bool late  # The frame has had propagated labels already, so this result is only evidence
string robot
string camera
uint32 image_width
uint32 image_height
InternalQueries queries  # What the detector was asked to find in this frame

uint32[] track_ids
float32[] boxes  # (n, 4): x, y, width and height in pixels
float32[] places  # (n, 6): position and extent in metres, or NaNs
float32[] objectness  # From 0 to 1
uint8[] clear  # 0 where a region is too dark, bright or blurred to learn from
uint8[] is_private  # 1 where it lies mostly inside a never_learn region
uint8[] is_weak  # 1 where only the map can confirm it
float32[] embeddings  # (n, d)
float32[] known_scores  # (n, known classes). Empty unless the network has a head of its own
string[] suggested_names
sensor_msgs/CompressedImage[] thumbnails
uint8[] whole_frame  # With keep_frames: a JPEG in which never_learn regions are blank

bool has_masks
uint32[] mask_shapes  # (n, 2): rows and columns
uint8[] masks  # The cells of all masks, end to end, as bits
bool has_cloud  # Only while somebody subscribes to `points`
uint8[] cloud  # Rows of CLOUD_POINT, in vision/masks/points.py

InternalViewpoint[<=1] viewpoint  # Only for a key frame with depth and a pose in a map
float32[] points  # With a viewpoint, (n, 64, 3): some of each object's points, or NaNs

uint8[] picture  # The frame as a JPEG, while somebody subscribes to `annotated`
