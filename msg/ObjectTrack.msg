# Names the labels of one track: the first two fields are a LabelArray's, and the last a Label's.

string robot
string camera
uint32 track_id
