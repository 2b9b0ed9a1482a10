"""This package runs a sweep: it plans the fits, has them trained, and draws conclusions."""
