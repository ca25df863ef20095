"""Corpora, mixing, and the training that every method shares."""
