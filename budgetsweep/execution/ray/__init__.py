"""This package holds all the code that imports Ray."""
