# Private: manager to classifiers. The learned part of a model: a base, or a patch to one.
# These fields never change, so that a manager of any other version can be refused by name.
uint16 protocol
string fingerprint

uint64 base       # Drawn at random for each base, and repeated by its patches
uint8[] snapshot  # A NumPy .npz archive
