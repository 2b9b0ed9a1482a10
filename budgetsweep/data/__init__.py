"""Annotations, and the ways to get them: files, named datasets and splits."""
