# Private: manager to classifiers. The learned part of a model: a whole one (a base),
# or its difference from the last base (a patch).
# These fields never change, so that a manager of any other version can be refused by name.
uint16 protocol
string fingerprint

uint64 base       # Drawn at random for each base, and repeated by its patches
uint8[] snapshot  # A NumPy .npz archive
