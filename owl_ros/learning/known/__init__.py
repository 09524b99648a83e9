"""Classifiers for the known classes, and the labelled examples that they are fitted on."""
