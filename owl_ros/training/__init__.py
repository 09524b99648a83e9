"""Exports networks to ONNX, and fits profiles.

Only this package imports torch, timm and transformers, and only when they are needed.
"""
