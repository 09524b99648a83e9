"""A minimal learner, detector and embedder, each written as CONTRIBUTING.md describes."""
