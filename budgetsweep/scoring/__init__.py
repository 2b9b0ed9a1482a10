"""Scores, explanations and advice: pure NumPy functions of what the fits stored."""
