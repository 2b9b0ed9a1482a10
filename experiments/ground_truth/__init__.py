"""Advice from a pilot, checked against the purchases that it advises. See docs/results.md."""
