"""Running a sweep: the plan, the store, the cluster, the analysis and MLflow."""
