"""The object map: one entry for each physical object, at its place in a TF frame."""
