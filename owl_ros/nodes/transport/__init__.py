"""The internal protocols between a classifier and the manager, which may be on two machines."""
