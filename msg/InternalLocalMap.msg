# Private: manager to one robot's classifier. The mapped objects around one of its cameras.
uint16 protocol
string fingerprint

uint64 number  # Counts from 1 in each run of the manager
string camera
string map_frame
string map_id
float64 pose_noise  # Metres
uint8[] landmarks  # Rows of landmark_type, in mapping/landmarks.py
