# Private: manager to classifiers. An operator teaches from what a camera sees.
uint16 protocol

uint32 request  # The answer, an InternalEvidence, repeats it
string robot
string camera
uint32 track_id  # 0 for the current view
