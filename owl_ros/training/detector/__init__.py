"""A two-stage open-world detector, after "Objects in Semantic Topology" (Yang et al.).

A backbone turns a picture into a grid of features. The proposer finds boxes of any class in it. The
head classifies and refines each such region of interest (RoI), and is trained to put its features
near the class's semantic anchor: a fixed embedding of the class's name.

Section, equation and table numbers in this package are that paper's. `fit` is the entry point.
"""
