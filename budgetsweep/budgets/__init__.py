"""This package holds the rules for spending labels, and replays them against a pilot."""
