# Private: classifier to console. A picture of a track that has a known class. It is never stored.
int32 class_id
uint32 track_id
sensor_msgs/CompressedImage thumbnail
