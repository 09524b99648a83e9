# Private: where a camera was in a map at a key frame, and how far it could see.
string map_frame
string map_id
float64[16] pose  # Row-major, from the optical frame to the map's
float64[4] intrinsics  # fx, fy, cx and cy, in fractions of the frame's sides
float64[] distortion  # The lens, as in vision/image/lens.py
bool is_fisheye
float64[2] origin
uint16 depth_width
uint16[] depth  # Row-major millimetres, or 0
