"""A two-stage open-world detector, after "Objects in Semantic Topology" (Yang et al.)."""
