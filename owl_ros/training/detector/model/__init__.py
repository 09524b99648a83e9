"""The detector's networks in PyTorch."""
