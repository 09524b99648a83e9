"""Instance masks: which pixels of its box belong to an object."""
