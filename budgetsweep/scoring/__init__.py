"""This package computes scores, explanations and advice from stored predictions, with NumPy."""
