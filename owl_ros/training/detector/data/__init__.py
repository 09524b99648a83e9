"""The detector's training data: pictures with boxes, and their cached features."""
