"""This package chooses an encoder, checks labels against it, and exports and applies a model."""
