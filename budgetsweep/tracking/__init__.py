"""This package mirrors a sweep's store to MLflow. No result depends on it."""
