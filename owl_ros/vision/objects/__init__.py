"""`objects` mode: a region for each object in the frame."""
