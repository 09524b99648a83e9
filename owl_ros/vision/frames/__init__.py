"""`frames` mode: the whole frame is the only region."""
