# Private: what one key frame tells the map, as parallel row-major arrays. Part of InternalEvidence.
InternalViewpoint viewpoint

uint32[] track_ids
float32[] points  # (n, 64, 3) metres in the optical frame
float32[] embeddings  # (n, d)
float32[] objectness
uint8[] is_whole
uint8[] is_clear
int32[] known_ids
sensor_msgs/CompressedImage[] thumbnails
