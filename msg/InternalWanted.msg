# Private: manager to classifiers. Asks for a track's recent views, from which an operator teaches.
uint16 protocol

uint32 request  # The answer, an InternalEvidence, repeats it
string robot
string camera
uint32 track_id  # 0 for the current view
