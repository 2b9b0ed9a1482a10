"""This package holds items and their labels, pools, and the split into training and test items."""
