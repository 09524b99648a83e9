"""Evaluation protocols, metrics and reports, after the TOWL and Semantic Topology papers.

`owl evaluate` compares learners on streams of embeddings with `experiment`, and scores a detector
on a data set with boxes with `detection`.
"""
