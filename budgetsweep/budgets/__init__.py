"""Rules for spending labels, and what they would have bought from a pilot."""
