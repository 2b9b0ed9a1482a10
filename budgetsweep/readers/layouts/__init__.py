"""This package works out what a table's columns mean, and turns the table into `Annotations`."""
