"""This package runs a sweep through Ray's Jobs API, from a machine outside the cluster."""
