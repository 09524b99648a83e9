# Private: classifier to manager. Evidence that has not been acknowledged, or none, as a heartbeat.
# These fields never change, so that a robot of any other version can be refused by name.
uint16 protocol
string fingerprint
string robot

uint64 sender    # Drawn at random when the classifier starts
uint64 first     # The number of the first frame. A sender counts from 1
uint32[] sizes   # Of each frame
uint8[] frames   # Serialised InternalEvidence messages, end to end
