"""Running a sweep through Ray's Jobs API, from a machine that is not part of the cluster."""
