"""`owl demo`: runs the real nodes on bundled photos or video clips, and draws the result."""
