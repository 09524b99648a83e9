"""Runs ONNX networks: their preprocessing, the choice of device, and a check of the results."""
