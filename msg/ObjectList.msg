# The object map, by object_id. find_objects gives the objects' pictures.

std_msgs/Header header  # frame_id is the map_frame
string state_uuid
string map_id
uint64 sequence  # Of the last ObjectEvent that this list includes

MappedObject[] objects
